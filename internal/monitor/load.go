package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pinion/pinion/pkg/orchestrator"
)

// Orchestrates has each scrape ask an orchestrator for its load.
func (m *Monitor) Orchestrates(load func(context.Context) (orchestrator.Load, error)) {
	pool := []string{"pool"}
	m.metrics.registry.MustRegister(&loadCollector{
		load:    load,
		owned:   prometheus.NewDesc("pinion_sessions_owned", "Sessions that this orchestrator runs.", nil, nil),
		unowned: prometheus.NewDesc("pinion_sessions_queued", "Sessions of the deployment that wait for an orchestrator.", nil, nil),
		workers: prometheus.NewDesc("pinion_pool_workers", "Workers of a pool.", pool, nil),
		depth:   prometheus.NewDesc("pinion_pool_queue_depth", "Calls, or sessions, that wait for a worker of a pool. Take the maximum over orchestrators.", pool, nil),
	})
}

type loadCollector struct {
	load                           func(context.Context) (orchestrator.Load, error)
	owned, unowned, workers, depth *prometheus.Desc
}

func (c *loadCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.owned, c.unowned, c.workers, c.depth} {
		out <- desc
	}
}

// Collect leaves out the queues while JetStream does not answer. A zero would have workers stopped.
func (c *loadCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	load, err := c.load(ctx)
	if gauge(c.owned, load.Sessions); err != nil {
		return
	}
	gauge(c.unowned, load.QueuedSessions)
	for name, pool := range deepest(load.Pools) {
		gauge(c.workers, pool.Workers, name)
		gauge(c.depth, pool.Depth, name)
	}
}

// deepest keeps the maxValues pools that most need workers, and sums the rest.
func deepest(pools map[string]orchestrator.PoolLoad) map[string]orchestrator.PoolLoad {
	names := slices.SortedFunc(maps.Keys(pools), func(a, b string) int {
		return cmp.Or(cmp.Compare(pools[b].Depth, pools[a].Depth), cmp.Compare(a, b))
	})
	kept := map[string]orchestrator.PoolLoad{}
	for i, name := range names {
		pool := pools[name]
		if i >= maxValues {
			name = others
		}
		kept[name] = orchestrator.PoolLoad{Workers: kept[name].Workers + pool.Workers, Depth: kept[name].Depth + pool.Depth}
	}
	return kept
}
