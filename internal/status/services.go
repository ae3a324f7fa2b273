package status

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/pinion/pinion/internal/wire"
)

// A Service is an orchestrator or a gateway.
type Service struct {
	Kind    string    `json:"kind"`
	Process string    `json:"process"`
	Version string    `json:"version"`
	Started time.Time `json:"started"`
}

// A Pool is one that has workers, or is waited for.
type Pool struct {
	Name    string   `json:"name"`
	Workers []string `json:"workers"`
	// Queued counts the calls that no worker has taken.
	Queued int `json:"queued"`
	// Waiting counts the sessions that have found it without a worker. A run makes no call before it knows its tools.
	Waiting int `json:"waitingSessions"`
}

// A roll is who has answered.
type roll struct {
	services []Service
	// workers are by pool. Only announcements cross from an account of their own, so a worker that answers as a service is inside.
	workers      map[string]map[string]bool
	workerInside bool
	// waiting counts sessions by the pool in which they have found no worker.
	waiting map[string]int
}

func callRoll(ctx context.Context, conn *wire.Conn) (*roll, error) {
	heard, services, wants := make(chan *nats.Msg, 4096), conn.NC.NewInbox(), conn.NC.NewInbox()
	for _, subject := range []string{services, wants, wire.AnnounceSubject("*")} {
		sub, err := conn.NC.ChanSubscribe(subject, heard)
		if err != nil {
			return nil, err
		}
		defer sub.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	}
	everyone, _ := micro.ControlSubject(micro.StatsVerb, "", "") // The verb is valid.
	if err := cmp.Or(conn.NC.PublishRequest(everyone, services, nil), conn.NC.PublishRequest(wire.WantsSubject, wants, nil)); err != nil {
		return nil, err
	}
	r := &roll{workers: map[string]map[string]bool{}, waiting: map[string]int{}}
	for enough := time.After(wire.AnnounceEvery * 5 / 4); ; {
		select {
		case msg := <-heard:
			switch msg.Subject {
			case services:
				r.addService(msg.Data)
			case wants:
				if w, err := wire.Unpack[wire.Wants](ctx, conn, wire.CoreShelf, msg.Data); err == nil {
					r.addWants(w)
				}
			default:
				if a, err := wire.Unpack[wire.Announcement](ctx, conn, wire.ToolShelf, msg.Data); err == nil {
					r.addWorker(strings.TrimPrefix(msg.Subject, wire.AnnounceSubject("")), a)
				}
			}
		case <-enough:
			return r, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (r *roll) addService(answer []byte) {
	var stats micro.Stats
	switch _ = json.Unmarshal(answer, &stats); stats.Name { // Others may share the account.
	case wire.WorkerService:
		r.workerInside = true
	case wire.OrchestratorService, wire.GatewayService:
		r.services = append(r.services, Service{
			Kind: strings.TrimPrefix(stats.Name, "pinion-"), Process: stats.Metadata[wire.ProcessKey], Version: stats.Version, Started: stats.Started,
		})
	}
}

func (r *roll) addWants(w *wire.Wants) {
	for pool, sessions := range w.Sessions {
		r.waiting[pool] += sessions
	}
}

func (r *roll) addWorker(pool string, a *wire.Announcement) {
	if r.workers[pool] == nil {
		r.workers[pool] = map[string]bool{}
	}
	if r.workers[pool][a.Worker] = true; a.Leaving {
		delete(r.workers[pool], a.Worker)
	}
}

func (r *Report) addServices(roll *roll, survey *wire.Survey, opts *Options) {
	r.Services, r.Pools = append([]Service{}, roll.services...), []*Pool{}
	slices.SortFunc(r.Services, func(a, b Service) int { return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Process, b.Process)) })
	names := slices.AppendSeq(slices.Collect(maps.Keys(roll.workers)), maps.Keys(survey.Calls))
	names = slices.AppendSeq(names, maps.Keys(roll.waiting))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		pool := &Pool{Name: name, Workers: append([]string{}, slices.Sorted(maps.Keys(roll.workers[name]))...), Queued: survey.Calls[name]}
		if len(pool.Workers) == 0 {
			pool.Waiting = roll.waiting[name]
		}
		if r.Pools = append(r.Pools, pool); len(pool.Workers) == 0 && (pool.Queued > 0 || pool.Waiting > 0) && !opts.Embedded {
			r.warn("Pool %s has no worker, and runs wait for one; start one with: toolworker --pool %[1]s --workspace DIR, or --workspaces DIR for private ones", name)
		}
	}
	if opts.Embedded {
		return
	}
	for _, kind := range [][2]string{{"orchestrator", "orchestrator"}, {"gateway", "llmgateway"}} {
		if !slices.ContainsFunc(r.Services, func(s Service) bool { return s.Kind == kind[0] }) {
			r.warn("No %s answers, so every run waits; start one with: %s", kind[0], kind[1])
		}
	}
	if len(r.Pools) == 0 {
		r.warn("No worker answers, so every run that may call a tool waits; start one with: toolworker --workspace DIR")
	}
	if roll.workerInside {
		r.warn("Workers share this NATS account, so whoever has their credentials can read and forge sessions; give them their own, as deploy/nats.conf does.")
	}
}
