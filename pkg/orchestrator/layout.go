package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// repairEvery bounds how often failures lead to a look at all the streams.
	repairEvery = time.Second
	// repairTimeout is short, because a session or a queue waits for the repair that it asked for.
	repairTimeout = 3 * time.Second
	// poolTrust is how long a pool's queue is assumed to go on existing.
	poolTrust = 10 * time.Second
)

// A layout keeps the streams and consumers in place. Those in memory go whenever a lone server stops.
type layout struct {
	conn     *wire.Conn
	log      *slog.Logger
	replicas int
	lease    time.Duration

	// firstWake is where the stream of wakes began. wakesLost is told if the sessions are older than that.
	firstWake atomic.Uint64
	wakesLost chan struct{}

	repairing sync.Mutex
	repaired  time.Time
	problem   string

	mu         sync.Mutex
	pools      map[string]time.Time
	reconnects uint64
}

func (l *layout) await(ctx context.Context) error {
	for {
		err := l.create(ctx)
		if err == nil {
			return nil
		}
		if errors.Is(err, session.ErrNewerFormat) || errors.Is(err, wire.ErrLayout) || l.conn.NC.IsClosed() || !effect.Pause(ctx) {
			return fmt.Errorf("start the orchestrator: %w", errors.Join(ctx.Err(), err))
		}
	}
}

func (l *layout) create(ctx context.Context) error {
	err := l.conn.SetUp(ctx, l.replicas)
	if err == nil {
		err = l.lookAtWakes(ctx)
	}
	if err == nil {
		err = errors.Join(
			l.conn.OpenQueue(ctx, wire.Wakes, l.lease),
			l.conn.OpenQueue(ctx, wire.ParkedResults(effect.Tool), 2*courierTimeout),
			l.conn.OpenQueue(ctx, wire.ParkedResults(effect.Model), 2*courierTimeout),
			l.conn.OpenQueue(ctx, wire.Timers, 2*courierTimeout),
		)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, session.ErrNewerFormat) && err.Error() != l.problem {
		l.problem = err.Error()
		l.log.Warn("waiting for JetStream", "error", err)
	}
	return err
}

func (l *layout) lookAtWakes(ctx context.Context) error {
	first, lost, err := l.conn.FirstWake(ctx)
	if err == nil {
		l.firstWake.Store(first)
	}
	if lost {
		select {
		case l.wakesLost <- struct{}{}:
		default:
		}
	}
	return err
}

// repair creates what is missing, unless that is being done or was just done.
func (l *layout) repair(ctx context.Context) {
	if !l.repairing.TryLock() {
		return
	}
	defer l.repairing.Unlock()
	if time.Since(l.repaired) >= repairEvery && l.conn.NC.IsConnected() {
		l.repaired = time.Now()
		ctx, cancel := context.WithTimeout(ctx, repairTimeout)
		defer cancel()
		_ = l.create(ctx) // It is logged, and the next failure brings another try.
	}
}

// openPool makes sure of a pool's queue. If it fails, the owner's next dispatch tries again.
func (l *layout) openPool(ctx context.Context, pool string) {
	reconnects := l.conn.NC.Stats().Reconnects
	l.mu.Lock()
	if l.pools == nil || reconnects != l.reconnects {
		l.pools, l.reconnects = map[string]time.Time{}, reconnects
	}
	trusted := time.Since(l.pools[pool]) < poolTrust
	l.mu.Unlock()
	if trusted {
		return
	}
	err := l.conn.OpenQueue(ctx, wire.Calls(pool), wire.CallAckWait)
	if errors.Is(err, wire.ErrNoStream) {
		l.repair(ctx)
		err = l.conn.OpenQueue(ctx, wire.Calls(pool), wire.CallAckWait)
	}
	if err != nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.pools, func(_ string, opened time.Time) bool { return time.Since(opened) >= poolTrust })
	l.pools[pool] = time.Now()
}
