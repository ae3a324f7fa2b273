package wire

import (
	"context"
	"time"
)

// A StandingWake is a wake that no owner has released.
type StandingWake struct {
	Sequence uint64    `json:"seq"`
	Time     time.Time `json:"time"`
	Data     []byte    `json:"data"`
}

// Woken returns the wake of a session that has an owner or needs one, and otherwise nil.
func (c *Conn) Woken(ctx context.Context, session string) (*StandingWake, error) {
	return askLeader[StandingWake](ctx, c, wakesStream, map[string]any{"last_by_subj": wakeSubject(session)})
}
