package orchestrator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// couriers bounds the messages of one queue that are being delivered.
	couriers = 32
	// courierTimeout is how long one try at a delivery lasts.
	courierTimeout = 5 * time.Second
	// maxCourierDelay bounds the pause between tries, which grows with each.
	maxCourierDelay = 10 * time.Minute
)

// An early timer is due after this long.
type early time.Duration

func (e early) Error() string { return fmt.Sprint("the timer is due in ", time.Duration(e)) }

// courier brings a queue's messages to their sessions, which may have gone idle long ago.
// A message stays queued until an owner has answered, so an owner that looks for a
// parked result can never miss it.
func (o *Orchestrator) courier(bring func(data []byte) error) func(jetstream.Msg) {
	return func(msg jetstream.Msg) {
		err := bring(msg.Data())
		switch wait, tooEarly := errors.AsType[early](err); {
		case err == nil:
			o.release(msg)
		case tooEarly:
			_ = msg.NakWithDelay(time.Duration(wait)) // If that is lost, the timer comes again too early.
		case errors.Is(err, wire.ErrNewer):
			wire.HandBack(msg)
		case errors.Is(err, wire.ErrUnreadable):
			o.log.Warn("queued message dropped", "subject", msg.Subject(), "error", err)
			_ = msg.Term()
		default:
			wire.Defer(msg, retryAfter, maxCourierDelay)
		}
	}
}

func (o *Orchestrator) carry(kind effect.Kind, data []byte) error {
	ctx := o.taking // A large result may take any time to fetch.
	report, err := wire.Unpack[effect.Report](ctx, o.conn, wire.ShelfOf(kind), data)
	if err != nil {
		return err
	}
	if report.Result == nil || report.Take != nil || report.Effect.Validate() != nil {
		return fmt.Errorf("%w: it is not the result of an effect", wire.ErrUnreadable)
	}
	return o.deliver(report.Effect.Session, wire.ReportSubject(report.Effect.Session, kind), data)
}

func (o *Orchestrator) ring(data []byte) error {
	timer, err := wire.Unpack[wire.Timer](o.taking, o.conn, wire.CoreShelf, data)
	if err != nil {
		return err
	}
	if err := session.CheckName("session", timer.Session); err != nil {
		return fmt.Errorf("%w: %w", wire.ErrUnreadable, err)
	}
	if wait := time.Until(time.UnixMilli(timer.Due)); wait > 0 {
		return early(wait)
	}
	return o.deliver(timer.Session, wire.CommandSubject(timer.Session), wire.Seal(&harness.Command{Kind: harness.Ring}))
}

func (o *Orchestrator) deliver(id, subject string, data []byte) error {
	ctx := o.taking
	// To wake a session that does not exist would create it.
	if last, err := o.conn.Expected(ctx, wire.LogStreamOf(id), wire.LogSubject(id)); err != nil {
		return err
	} else if last == nil {
		return fmt.Errorf("%w: there is no session %s", wire.ErrUnreadable, id)
	}
	ctx, cancel := context.WithTimeout(ctx, courierTimeout)
	defer cancel()
	_, err := o.conn.Deliver(ctx, id, subject, data, nil)
	return err
}
