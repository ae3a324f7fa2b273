// Package monitor turns what the library reports into OpenTelemetry traces, Prometheus
// metrics and log lines, and says whether a service is alive and ready.
package monitor

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/telemetry"
)

// askTimeout bounds what a probe or a scrape asks of JetStream. Kubernetes waits a second by default.
const askTimeout = 800 * time.Millisecond

var (
	errStarting  = errors.New("the service is starting")
	errDraining  = errors.New("the service is draining")
	errNoNATS    = errors.New("there is no connection to NATS")
	errJetStream = errors.New("JetStream does not answer")
)

// A Monitor is the [telemetry.Reporter] of a service. It is safe for concurrent use.
type Monitor struct {
	Log *slog.Logger

	metrics *metrics
	// traces is nil unless the environment asks for them, and web until Serve.
	traces *Traces
	web    *http.Server

	conn              atomic.Pointer[wire.Conn]
	started, draining atomic.Bool
}

// New returns the Monitor of the named service. It listens nowhere until [Monitor.Serve].
func New(service string, log *slog.Logger) *Monitor {
	m := &Monitor{Log: log, metrics: newMetrics(), traces: OpenTraces(service, log)}
	m.metrics.gauge("pinion_nats_connected", "1 while the process has a connection to NATS.", func() float64 {
		if m.connection() == nil {
			return 0
		}
		return 1
	})
	if m.traces != nil {
		m.metrics.counter("pinion_spans_recorded_total", "Spans that were meant for the collector.", &m.traces.recorded)
		m.metrics.counter("pinion_spans_exported_total", "Spans that the collector has taken.", &m.traces.exporter.exported)
	}
	return m
}

// Start implements [telemetry.Reporter].
func (m *Monitor) Start(ctx context.Context, span telemetry.Span) (context.Context, func(telemetry.Ending)) {
	m.metrics.addRunning(span.Kind, 1)
	return ctx, func(ending telemetry.Ending) {
		w := finish(span, ending)
		m.metrics.addRunning(span.Kind, -1)
		m.metrics.record(w)
		m.traces.record(w)
		w.log(m.Log)
	}
}

// Connected names the connection without which the service is not ready.
func (m *Monitor) Connected(nc *nats.Conn) { m.conn.Store(wire.New(nc)) }

// Started says that the service takes work, and Draining that it has stopped doing so.
func (m *Monitor) Started()  { m.started.Store(true) }
func (m *Monitor) Draining() { m.draining.Store(true) }

func (m *Monitor) connection() *wire.Conn {
	if c := m.conn.Load(); c != nil && c.NC.IsConnected() {
		return c
	}
	return nil
}

// Ready says why the service cannot take work, if it cannot.
func (m *Monitor) Ready(ctx context.Context) error {
	c := m.connection()
	switch {
	case m.draining.Load():
		return errDraining
	case c == nil:
		return errNoNATS
	case !m.started.Load():
		return errStarting
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if _, err := c.JS.AccountInfo(ctx); err != nil {
		return errJetStream
	}
	return nil
}

// ServeHealth answers for as long as the process lives. A restart would not bring NATS back, and would cut work short.
func (m *Monitor) ServeHealth(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, "ok\n") // The prober may have left.
}

// ServeReady answers 503, with the reason, unless the service is ready.
func (m *Monitor) ServeReady(w http.ResponseWriter, r *http.Request) {
	if err := m.Ready(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else {
		m.ServeHealth(w, r)
	}
}

// ServeMetrics answers a scrape.
func (m *Monitor) ServeMetrics(w http.ResponseWriter, r *http.Request) {
	promhttp.HandlerFor(m.metrics.registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

// Serve offers the three routes until [Monitor.Close].
func (m *Monitor) Serve(listener net.Listener) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", m.ServeHealth)
	routes.HandleFunc("GET /readyz", m.ServeReady)
	routes.HandleFunc("GET /metrics", m.ServeMetrics)
	m.web = &http.Server{Handler: routes, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute}
	go m.web.Serve(listener) //nolint:errcheck // It ends when it is closed.
	m.Log.Info("serving metrics", "address", listener.Addr().String())
}

// Close sends the last spans, and stops serving.
func (m *Monitor) Close() {
	if m.traces.Close(); m.web != nil {
		_ = m.web.Close() // Nothing is left to do about it.
	}
}
