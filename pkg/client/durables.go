package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/session"
)

// A DurableStatus says how far a durable name had got when a reader last stored its place, which each does every second.
type DurableStatus struct {
	Name    string        `json:"name"`
	Types   []events.Type `json:"types,omitempty"`
	Readers int           `json:"readers"`
	// Every event before Cursor is done. It serves as [Durable.From] for another name.
	Cursor Cursor `json:"cursor,omitempty"`
	// Backlog is the most commits that can follow Cursor, whatever their events, and Oldest when the first was stored.
	Backlog uint64    `json:"backlog"`
	Oldest  time.Time `json:"oldest,omitzero"`
	// Problem is why the name cannot be read, if it cannot.
	Problem string `json:"problem,omitempty"`
}

// Durables lists the durable names, in order.
func (c *Client) Durables(ctx context.Context) (list []DurableStatus, _ error) {
	names, err := c.conn.RosterNames(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		switch status, err := c.durable(ctx, name); {
		case err == nil:
			list = append(list, status)
		case errors.Is(err, wire.ErrUnreadable), errors.Is(err, wire.ErrNewer):
			list = append(list, DurableStatus{Name: name, Problem: err.Error()})
		case !errors.Is(err, ErrNotFound):
			return nil, err
		}
	}
	return list, nil
}

func (c *Client) durable(ctx context.Context, name string) (DurableStatus, error) {
	r, stored, err := c.roster(ctx, name)
	if err != nil {
		return DurableStatus{}, err
	}
	log, place := transport{c}, r.earliest()
	status := DurableStatus{Name: name, Types: r.Types, Readers: liveReaders(r, stored), Cursor: Cursor(place.Cursor())}
	for part, after := range place.Past() {
		next, err := log.Following(ctx, part, after)
		if err != nil {
			return status, err
		} else if len(next) == 0 {
			continue
		}
		latest, err := log.Latest(ctx, part)
		if err != nil {
			return status, err
		}
		first := &next[0]
		if status.Backlog == 0 || first.Time.Before(status.Oldest) {
			status.Oldest = first.Time.UTC()
		}
		status.Backlog += uint64(max(latest.Position, first.Position) - first.Position + 1)
	}
	return status, nil
}

// liveReaders allows for the last readers of a name, whom nobody is left to find dead.
func liveReaders(r *roster, stored *wire.Logged) int {
	if time.Since(stored.Time) > deadAfter {
		return 0
	}
	return len(r.Beats)
}

// RemoveDurable forgets a durable name and its place. It fails with [ErrNotFound] if there is no such name,
// and refuses one that has readers, since those would be started again and begin it anew.
func (c *Client) RemoveDurable(ctx context.Context, name string) error {
	if err := session.CheckName("durable", name); err != nil {
		return err
	}
	switch r, stored, err := c.roster(ctx, name); {
	case errors.Is(err, wire.ErrNoStream):
		return noDurable(name)
	case stored == nil:
		return err
	case err == nil && liveReaders(r, stored) > 0:
		return fmt.Errorf("the durable name %s has readers; stop them first, and allow %v for one that was killed", name, deadAfter)
	}
	return c.conn.DropRoster(ctx, name)
}
