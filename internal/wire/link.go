package wire

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/effect"
)

// link is the [effect.Link] of a worker or a gateway.
type link struct {
	*Conn
	kind   effect.Kind
	health *Health
}

func (l *link) Tell(report *effect.Report) {
	l.Conn.Tell(ReportSubject(report.Effect.Session, l.kind), Seal(report))
}

func (l *link) Ask(ctx context.Context, report *effect.Report) (effect.Answer, error) {
	data, err := Pack(ctx, l.Conn, ShelfOf(l.kind).For(report.Effect.Session), report)
	if err == nil {
		data, err = l.Request(ctx, ReportSubject(report.Effect.Session, l.kind), data)
	}
	if err != nil && !l.NC.IsConnected() {
		err = errors.Join(err, effect.ErrOffline)
	}
	if err != nil {
		return effect.Answer{}, err
	}
	answer, err := Unpack[effect.Answer](ctx, l.Conn, ShelfOf(l.kind), data)
	if err != nil {
		return effect.Answer{}, err
	}
	return *answer, nil
}

func (l *link) Park(ctx context.Context, report *effect.Report) error {
	return l.park(ctx, l.kind, report)
}

// Reach notices a server that works but is cut off from the owner's, which no other check does.
func (l *link) Reach(ctx context.Context, session string) {
	for began := time.Now(); l.mover.clustered(); {
		if _, err := l.Request(ctx, ReportSubject(session, l.kind), nil); err == nil || !effect.Pause(ctx) {
			return
		}
		if time.Since(began) >= moveAfter {
			l.health.move()
			return
		}
	}
}

// hearSignals passes the signals of all owners to x.
func (c *Conn) hearSignals(x *effect.Executor) (*nats.Subscription, error) {
	return c.NC.Subscribe(SignalSubject("*"), func(msg *nats.Msg) {
		if signal, err := Unpack[effect.Signal](context.Background(), c, ToolShelf, msg.Data); err == nil {
			x.Signal(*signal)
		}
	})
}
