package client

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/pinion/pinion/internal/past"
	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/events"
)

// A roster is all that is stored of a durable name. Its readers replace it whole, under the same condition as a commit.
type roster struct {
	Types []events.Type `json:"types"`
	// Beats count, for each reader, the times that it has written the roster.
	Beats  map[string]uint64 `json:"beats"`
	Shards []progress        `json:"shards"`
}

// A progress is that of a shard of the log. Its events are done up to Mark, and only its Reader, if it has one, handles more.
type progress struct {
	Reader string    `json:"reader"`
	Mark   past.Mark `json:"mark"`
}

func newRoster(types []events.Type, from past.Place) *roster {
	r := &roster{Types: types, Beats: map[string]uint64{}}
	for n := range shard.Count {
		r.Shards = append(r.Shards, progress{Mark: from[shard.Part(n)]})
	}
	return r
}

// roster fails with [ErrNotFound] if there is no such name. It returns the message even if that cannot be read.
func (c *Client) roster(ctx context.Context, name string) (*roster, *wire.Logged, error) {
	stored, err := c.conn.Roster(ctx, name)
	if err != nil {
		return nil, nil, err
	} else if stored == nil {
		return nil, nil, noDurable(name)
	}
	r, err := wire.Unpack[roster](ctx, c.conn, wire.CoreShelf, stored.Data)
	if err == nil && len(r.Shards) != shard.Count {
		err = wire.ErrUnreadable
	}
	if err != nil {
		return nil, stored, fmt.Errorf("read the place of %s: %w", name, err)
	}
	if r.Beats == nil {
		r.Beats = map[string]uint64{}
	}
	return r, stored, nil
}

// noDurable is an [ErrNotFound] that does not speak of sessions.
type noDurable string

func (n noDurable) Error() string { return "there is no durable name " + string(n) }
func (noDurable) Unwrap() error   { return ErrNotFound }

func (r *roster) drop(reader string) {
	delete(r.Beats, reader)
	for i := range r.Shards {
		if r.Shards[i].Reader == reader {
			r.Shards[i].Reader = ""
		}
	}
}

// balance gives up a reader's shards, or takes free ones, until it has its share. It keeps the shard inHand.
func (r *roster) balance(reader string, inHand int) (changed bool) {
	readers := slices.Sorted(maps.Keys(r.Beats))
	rank, _ := slices.BinarySearch(readers, reader)
	// The shares of all readers add up to the number of shards.
	lacking := (len(r.Shards) + rank) / len(readers)
	for _, s := range r.Shards {
		if s.Reader == reader {
			lacking--
		}
	}
	for i := range r.Shards {
		switch s := &r.Shards[i]; {
		case lacking > 0 && s.Reader == "":
			s.Reader, lacking, changed = reader, lacking-1, true
		case lacking < 0 && s.Reader == reader && i != inHand:
			s.Reader, lacking, changed = "", lacking+1, true
		}
	}
	return changed
}

// earliest returns the place before which every event is done.
func (r *roster) earliest() (place past.Place) {
	var seen [shard.Parts]bool
	for n, s := range r.Shards {
		if part := shard.Part(n); !seen[part] || s.Mark.Before(place[part]) {
			place[part], seen[part] = s.Mark, true
		}
	}
	return place
}
