package client

import (
	"context"
	"errors"

	"github.com/pinion/pinion/pkg/session"
)

// Usage gives visit the ledger of all of a session's lanes, oldest row first, failed attempts and tools included.
// After an error, visit has had the rows that could be read.
func (c *Client) Usage(ctx context.Context, id string, visit func(session.Booking)) error {
	// A log that cannot be read to its end may still have rows.
	if _, err := c.Session(id).Lanes(ctx); err != nil && !errors.Is(err, session.ErrDamaged) && !errors.Is(err, session.ErrNewerFormat) {
		return err
	}
	return session.ReadUsage(ctx, c.store, id, visit)
}
