package orchestrator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// retryAfter is the pause before a session that could not be run is tried again.
	retryAfter = time.Second
	// ackTimeout bounds the wait for an acknowledgement. A lost one costs a needless takeover.
	ackTimeout = time.Second
)

// A lease is a wake that this process holds.
type lease struct {
	jetstream.Msg
	session string
	// waits are the session's now, and posted those that it had when it was taken.
	waits  atomic.Pointer[[]harness.Wait]
	posted []harness.Wait
}

func (l *lease) show(waits []harness.Wait) {
	if l.waits.Swap(&waits) == nil {
		l.posted = waits
	}
}

// leases are the wakes that this process holds, by sequence.
type leases struct{ held sync.Map }

func (l *leases) renew(ctx context.Context, nc *nats.Conn, life time.Duration) {
	ticker := time.NewTicker(min(time.Second, life/3))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		l.held.Range(func(_, held any) bool {
			connected := nc.IsConnected() // Renewals would only pile up in the buffer.
			if connected {
				_ = held.(*lease).InProgress() // It fails for one that has just been released, and the others still need theirs.
			}
			return connected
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
	if o.setbacks.passes(id) {
		wire.HandBack(msg)
		return
	}
	// An election makes every lease look expired, ours included.
	l := &lease{Msg: msg, session: id}
	if _, held := o.leases.held.LoadOrStore(sequence, l); held {
		return
	}
	wake := harness.Wake{Session: id, Number: sequence, First: o.layout.firstWake.Load()}
	if body, err := wire.Unpack[wire.Wake](o.running, o.conn, wire.CoreShelf, msg.Data()); err == nil {
		wake.Takeover = body.Takeover
	}
	cfg := o.owners
	cfg.Fleet, cfg.Waiting = o.fleet.of(id), l.show
	ending, err := harness.Own(o.running, &cfg, wake)
	defer o.leases.held.CompareAndDelete(sequence, l) // After a retry, the next delivery may hold it by then.
	if o.running.Err() != nil {
		return
	}
	newer := errors.Is(err, session.ErrNewerFormat) || errors.Is(err, harness.ErrNewerMessage)
	switch {
	case err == nil:
	case newer:
		o.log.Warn("session handed back", "session", id, "error", err)
	case errors.Is(err, session.ErrUnfinished): // A command has met a prune or an import, and has been told so.
		o.log.Warn("session not run", "session", id, "error", err)
	case ending == harness.Release:
		o.log.Error("session set aside", "session", id, "error", err)
	default:
		o.log.Warn("session will be tried again", "session", id, "error", err)
	}
	if newer || ending == harness.Retry {
		o.setbacks.note(id, newer, func() time.Time { return o.ownerlessSince(l) })
	} else if ending == harness.Release {
		o.setbacks.forget(id)
	}
	waits := *cmp.Or(l.waits.Load(), new([]harness.Wait))
	if ending == harness.Release && !o.post(id, waits, err) {
		ending = harness.Retry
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
		if newer {
			wire.HandBack(msg)
		} else {
			_ = msg.NakWithDelay(retryAfter)
		}
	case harness.Abandon:
		return
	}
	for _, w := range l.posted {
		if ending != harness.Retry && !slices.Contains(waits, w) {
			o.board.remove(o.running, noticeOf(id, w))
		}
	}
}

// post reports whether a session may be left without an owner, as it may once the board says why it is unfinished.
func (o *Orchestrator) post(id string, waits []harness.Wait, cause error) bool {
	var err error
	if errors.Is(cause, session.ErrDamaged) {
		err = o.board.setAside(o.running, id)
	} else {
		err = o.board.post(o.running, id, waits)
	}
	if errors.Is(err, wire.ErrNoStream) {
		o.layout.repair(o.running)
	}
	if err != nil {
		o.log.Warn("the metrics lack a session's wait", "session", id, "error", err)
	}
	return err == nil || errors.Is(err, session.ErrFull) // A metric is not worth a takeover each second.
}

// ownerlessSince goes by stored times, so that every orchestrator comes to the same.
func (o *Orchestrator) ownerlessSince(l *lease) time.Time {
	meta, err := l.Metadata()
	last, readErr := o.conn.LastCommit(o.running, l.session)
	switch {
	case err != nil || readErr != nil:
		return time.Now()
	case last != nil && last.Time.After(meta.Timestamp):
		return last.Time
	}
	return meta.Timestamp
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
