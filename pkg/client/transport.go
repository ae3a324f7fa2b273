package client

import (
	"cmp"
	"context"
	"errors"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

// transport is the [harness.Transport] on NATS.
type transport struct{ *Client }

func (t transport) Exists(ctx context.Context, id string) (bool, error) {
	last, err := t.conn.Expected(ctx, wire.LogStreamOf(id), wire.LogSubject(id))
	if errors.Is(err, wire.ErrNoStream) {
		err = nil
	}
	return last != nil, err
}

func (t transport) Deliver(ctx context.Context, id string, cmd *Command) (harness.Reply, error) {
	wait, signed := t.newWait(id), *cmd
	signed.Sender = cmp.Or(cmd.Sender, t.Sender)
	data, err := t.pack(ctx, id, &signed, wait)
	if err == nil {
		data, err = t.conn.Deliver(ctx, id, wire.CommandSubject(id), data, func(error) { wait.explain(ctx) })
	}
	var receipt *harness.Reply
	if err == nil {
		receipt, err = wire.Unpack[harness.Reply](ctx, t.conn, wire.CoreShelf, data)
	}
	if err != nil {
		return harness.Reply{}, err
	}
	return *receipt, nil
}

func (t transport) Glance(ctx context.Context, id string, glance *effect.Glance) (*effect.Sight, error) {
	return t.conn.Glance(ctx, id, glance)
}

// pack waits for the stream that a large command needs.
func (t transport) pack(ctx context.Context, id string, cmd *Command, wait *wait) ([]byte, error) {
	whole := wire.Seal(cmd)
	if len(whole) > harness.MaxCommand {
		return nil, harness.ErrTooLarge
	}
	for {
		data, err := t.conn.Shrink(ctx, wire.CoreShelf.For(id), whole)
		if err == nil || errors.Is(err, session.ErrFull) || t.conn.NC.IsClosed() {
			return data, err
		}
		if wait.explain(ctx); !effect.Pause(ctx) {
			return nil, ctx.Err()
		}
	}
}
