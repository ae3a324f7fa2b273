package wire

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/effect"
)

// CallAckWait is how long a call stays with a worker that has not decided about it.
const CallAckWait = 2 * time.Second

// Calls returns the queue of a pool's calls.
func Calls(pool string) Queue {
	return Queue{stream: callsStream, consumer: pool, filter: callSubject(pool, "*"), opened: RollCallSubject(pool)}
}

// poolOfOne stands between a pool and a worker, and in no name.
const poolOfOne = "~"

// PoolOf returns the pool of one that a worker also is, for the calls that need its disk.
func PoolOf(pool, worker string) string { return pool + poolOfOne + worker }

// Destination returns the pool in whose queue a call belongs.
func Destination(call *effect.Call) string {
	if call.Stay != nil {
		return PoolOf(call.Pool, call.Stay.Worker)
	}
	return call.Pool
}

// poolOfCall returns the pool that a queued call counts for.
func poolOfCall(subject string) string {
	pool, _, _ := strings.Cut(strings.Split(subject, ".")[2], poolOfOne)
	return pool
}

// Dispatch queues a call, unless it was queued a short while ago.
func (c *Conn) Dispatch(ctx context.Context, call *effect.Call) error {
	addressed := *call
	addressed.ClaimSubject, addressed.ClaimStream = claimSubject(call.Effect), ClaimsStreamOf(call.Effect.Session)
	data, err := Pack(ctx, c, ToolShelf.For(call.Effect.Session), &addressed)
	if err == nil {
		id := jetstream.WithMsgID(call.Effect.Session + "." + string(call.Effect.ID))
		_, err = c.store(ctx, &nats.Msg{Subject: callSubject(Destination(call), call.Tool), Data: data}, id)
	}
	return err
}

// Claim stores claim unless the call has one, and returns the one that it has.
func (c *Conn) Claim(ctx context.Context, call effect.Ref, claim effect.Claim) (effect.Claim, error) {
	_, err := c.Append(ctx, &nats.Msg{Subject: claimSubject(call), Data: Seal(&claim)}, 0)
	if !errors.Is(err, ErrConflict) {
		return claim, err
	}
	standing, err := c.Claimed(ctx, call)
	if standing == nil {
		return claim, errors.Join(fmt.Errorf("the claim on %s cannot be read yet", call.ID), err)
	}
	return *standing, nil
}

// Claimed returns a call's claim, or nil.
func (c *Conn) Claimed(ctx context.Context, call effect.Ref) (*effect.Claim, error) {
	stored, err := c.Last(ctx, ClaimsStreamOf(call.Session), claimSubject(call))
	if stored == nil {
		return nil, err
	}
	claim, err := Unpack[effect.Claim](ctx, c, ToolShelf, stored.Data)
	if errors.Is(err, ErrNewer) || errors.Is(err, ErrUnreadable) {
		return &effect.Claim{Executor: "unknown"}, nil // The call may have started, and must not start again.
	}
	return claim, err
}
