// Package status looks at a deployment as one of its clients, and says what is there and what is unsafe.
package status

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/wire"
)

// patience bounds each question to a server. A deployment in trouble is when a report is wanted most.
const patience = 3 * time.Second

// Options give further ways to the servers' own settings, which a client cannot see.
type Options struct {
	// Embedded says that the server is Pinion's own, which syncs every write and has services only while a command runs.
	Embedded bool
	// Monitors are the URLs of servers' monitoring ports, and System is a connection to their system account.
	Monitors []string
	System   *nats.Conn
}

// A Report is a deployment at one moment.
type Report struct {
	Servers  []*Server `json:"servers"`
	Services []Service `json:"services"`
	Pools    []*Pool   `json:"pools"`
	Queues   Queues    `json:"queues"`
	Streams  []Stream  `json:"streams"`
	// Stored is what the account has on disk, in all replicas, and Limit what it may have, if it has a limit of its own.
	Stored uint64 `json:"storedBytes"`
	Limit  int64  `json:"limitBytes,omitempty"`

	// Each warning is a sentence with its cure, and so is each thing that was not checked.
	Warnings   []string `json:"warnings"`
	NotChecked []string `json:"notChecked"`
}

// Queues count what waits for an orchestrator, or is in its hands.
type Queues struct {
	// Awake sessions have an owner or need one.
	Awake  uint64 `json:"awakeSessions"`
	Parked uint64 `json:"parkedResults"`
	Timers uint64 `json:"timers"`
}

// A Stream is one of the deployment's.
type Stream struct {
	Name     string `json:"name"`
	Messages uint64 `json:"messages"`
	Bytes    uint64 `json:"bytes"`
	Memory   bool   `json:"memory"`
	Replicas int    `json:"replicas"`
	Leader   string `json:"leader,omitempty"`
}

// Look takes a little over a second, which is how long a worker may take to announce itself. It changes nothing.
func Look(ctx context.Context, nc *nats.Conn, opts Options) (*Report, error) {
	conn := wire.New(nc)
	r := &Report{Streams: []Stream{}, Warnings: []string{}, NotChecked: []string{}}
	var (
		asking              sync.WaitGroup
		roll                *roll
		rollErr, streamsErr error
		survey              *wire.Survey
	)
	asking.Go(func() { roll, rollErr = callRoll(ctx, conn) })
	asking.Go(func() { survey, streamsErr = r.lookAtStreams(ctx, conn) })
	settings, settingsErr := askServers(ctx, &opts)
	asking.Wait()
	// A user who may not ask would hear nobody, and report them all missing.
	if err := cmp.Or(ctx.Err(), rollErr, wire.Forbidden(nc)); err != nil {
		return nil, err
	}

	switch {
	case errors.Is(streamsErr, jetstream.ErrJetStreamNotEnabled), errors.Is(streamsErr, jetstream.ErrJetStreamNotEnabledForAccount),
		errors.Is(streamsErr, nats.ErrNoResponders): // As in the workers' account, which imports only a little of it.
		return nil, wire.ErrNoJetStream
	case streamsErr != nil:
		survey = new(wire.Survey)
		r.warn("JetStream does not answer (%v), so streams and queues are unknown; see that most of the servers are up.", streamsErr)
	}
	if settingsErr != nil {
		r.warn("Not every server's settings could be read: %v.", settingsErr)
	}
	r.addServers(nc, survey, settings, &opts)
	r.addServices(roll, survey, &opts)
	r.checkConnection(nc)
	r.checkStreams(survey, nc.ConnectedClusterName() != "", &opts)
	return r, nil
}

func (r *Report) lookAtStreams(ctx context.Context, conn *wire.Conn) (*wire.Survey, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	account, err := conn.JS.AccountInfo(ctx)
	if err != nil {
		return nil, err
	}
	r.Stored, r.Limit = account.Store, max(account.Limits.MaxStore, 0)
	survey, err := conn.Survey(ctx)
	if err != nil {
		return nil, err
	}
	r.Queues = Queues{Awake: survey.Awake, Parked: survey.Parked, Timers: survey.Timers}
	for _, s := range survey.Streams {
		if info := s.Info; info != nil {
			r.Streams = append(r.Streams, Stream{
				Name: info.Config.Name, Messages: info.State.Msgs, Bytes: info.State.Bytes, Replicas: info.Config.Replicas,
				Memory: info.Config.Storage == jetstream.MemoryStorage, Leader: cmp.Or(info.Cluster, new(jetstream.ClusterInfo)).Leader,
			})
		}
	}
	slices.SortFunc(r.Streams, func(a, b Stream) int { return cmp.Compare(a.Name, b.Name) })
	return survey, nil
}
