package orchestrator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/harness"
)

const (
	// retryAfter is the pause before a session that could not be run is tried again.
	retryAfter = time.Second
	// ackTimeout bounds the wait for an acknowledgement. A lost one costs a needless takeover.
	ackTimeout = time.Second
)

// leases are the wakes that this process holds, by sequence.
type leases struct{ held sync.Map }

func (l *leases) renew(ctx context.Context, nc *nats.Conn, lease time.Duration) {
	ticker := time.NewTicker(min(time.Second, lease/3))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		l.held.Range(func(_, msg any) bool {
			return nc.IsConnected() && msg.(jetstream.Msg).InProgress() == nil
		})
	}
}

// own runs the session that msg wakes. Whatever fails here, the wake is delivered again.
func (o *Orchestrator) own(msg jetstream.Msg) {
	id, sequence, err := wire.WakeOf(msg)
	if err != nil {
		o.log.Warn("wake dropped", "error", err)
		_ = msg.Term()
		return
	}
	// An election makes every lease look expired, ours included.
	if _, held := o.leases.held.LoadOrStore(sequence, msg); held {
		return
	}
	wake := harness.Wake{Session: id, Number: sequence, First: o.layout.firstWake.Load()}
	if body, err := wire.Unpack[wire.Wake](o.running, o.conn, wire.CoreShelf, msg.Data()); err == nil {
		wake.Takeover = body.Takeover
	}
	cfg := o.owners
	cfg.Fleet = o.fleet.of(id)
	ending, err := harness.Own(o.running, &cfg, wake)
	defer o.leases.held.Delete(sequence)
	if o.running.Err() != nil {
		return
	}
	switch {
	case err == nil:
	case ending == harness.Release:
		o.log.Error("session set aside", "session", id, "error", err)
	default:
		o.log.Warn("session will be tried again", "session", id, "error", err)
	}

	switch ending {
	case harness.Replace:
		if o.replace(wake) {
			o.release(msg)
		}
	case harness.Release:
		o.release(msg)
	case harness.Retry:
		o.leases.held.Delete(sequence) // A renewal would put the retry off.
		_ = msg.NakWithDelay(retryAfter)
	case harness.Abandon:
	}
}

// replace reports whether the wake is certainly gone. It tries for longer than
// an election takes, since to wait for the next delivery would add a whole lease.
func (o *Orchestrator) replace(wake harness.Wake) bool {
	for began := time.Now(); time.Since(began) < 10*time.Second; {
		if err := o.conn.Wake(o.running, wake.Session, wake.Number); err == nil || errors.Is(err, wire.ErrConflict) {
			return true
		}
		if !effect.Pause(o.running) {
			break
		}
	}
	return false
}

func (o *Orchestrator) release(msg jetstream.Msg) {
	ctx, cancel := context.WithTimeout(o.running, ackTimeout)
	defer cancel()
	_ = msg.DoubleAck(ctx)
}
