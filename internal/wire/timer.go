package wire

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/nats-io/nats.go"
)

// Timers is the queue of the sessions that need an owner later. One that is not due is delayed.
var Timers = Queue{stream: timersStream, consumer: "couriers"}

// A Timer is the body of a message in [Timers].
type Timer struct {
	Session string `json:"session"`
	// Due is in Unix milliseconds.
	Due int64 `json:"due"`
}

// SetTimer stores a timer. It is a new one even if there is one for the same time,
// since that may have rung already, and be about to be deleted.
func (c *Conn) SetTimer(ctx context.Context, session string, due time.Time) error {
	subject := timerSubject(session, rand.Text())
	_, err := c.Append(ctx, &nats.Msg{Subject: subject, Data: Seal(&Timer{Session: session, Due: due.UnixMilli()})}, 0)
	return err
}
