package wire

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/effect"
)

func parkedStream(kind effect.Kind) string { return "PINION_PARKED_" + strings.ToUpper(string(kind)) }

// ParkedResults returns the queue of the results that no owner has confirmed.
func ParkedResults(kind effect.Kind) Queue {
	return Queue{stream: parkedStream(kind), consumer: "couriers"}
}

func (c *Conn) park(ctx context.Context, kind effect.Kind, report *effect.Report) error {
	data, err := Pack(ctx, c, ShelfOf(kind).For(report.Effect.Session), report)
	if err == nil {
		_, err = c.Append(ctx, &nats.Msg{Subject: parkedSubject(kind, report.Effect), Data: data}, 0)
	}
	if errors.Is(err, ErrConflict) {
		return nil // An earlier try was stored after all.
	}
	return err
}

// Parked returns an effect's parked result, or nil.
func (c *Conn) Parked(ctx context.Context, kind effect.Kind, ref effect.Ref) (*effect.Result, error) {
	stored, err := c.Last(ctx, parkedStream(kind), parkedSubject(kind, ref))
	if stored == nil {
		return nil, err
	}
	switch report, err := Unpack[effect.Report](ctx, c, ShelfOf(kind), stored.Data); {
	case errors.Is(err, ErrUnreadable):
		return nil, nil
	case err != nil:
		return nil, err
	default:
		return report.Result, nil
	}
}
