package past

import (
	"context"
	"errors"
	"fmt"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/session"
)

// generation is the number of sessions after which a Decoder forgets those that it has not met again.
const generation = 4096

// A Decoder turns records into whole events. Give it those of each session in order, from any of them on.
// It reads what went before the first, and so needs to remember only the latest sessions.
type Decoder struct {
	store   *Store
	damaged func(error)
	// A session is in at most one of these.
	recent, older map[string]*decoded
}

// decoded is a session as of the last record that was given for it.
type decoded struct {
	log    *session.Session
	broken bool
}

// NewDecoder returns a Decoder that tells damaged of each session that it begins to pass over.
func NewDecoder(store session.Store, damaged func(error)) *Decoder {
	return &Decoder{store: &Store{Store: store}, damaged: damaged, recent: map[string]*decoded{}}
}

// Decode returns the events of a record, and whose the session then was. A damaged session has none.
// After an error other than [session.ErrNewerFormat], look for the record again: it may have been deleted.
func (d *Decoder) Decode(ctx context.Context, p *Posting) ([]events.Event, session.Identity, error) {
	s := d.recall(p.Session)
	list, err := d.next(ctx, s, p)
	switch misfit := errors.Is(err, session.ErrDamaged); {
	case misfit && s.broken:
		return nil, session.Identity{}, nil
	case misfit:
		list, err = d.reread(ctx, s, p)
	}
	if errors.Is(err, session.ErrDamaged) && !d.store.Lacks(ctx, p) && ctx.Err() == nil {
		s.log, s.broken = session.New(d.store, p.Session), true
		d.damaged(err)
		return nil, session.Identity{}, nil
	}
	if err != nil {
		delete(d.recent, p.Session)
		return nil, session.Identity{}, err
	}
	s.log, s.broken = d.store.Shrunk(s.log, p.Session), false
	return list, s.log.Identity(), nil
}

func (d *Decoder) recall(id string) *decoded {
	if s := d.recent[id]; s != nil {
		return s
	}
	s := d.older[id]
	if delete(d.older, id); s == nil {
		s = &decoded{log: session.New(d.store, id)}
	}
	if len(d.recent) == generation {
		d.recent, d.older = map[string]*decoded{}, d.recent
	}
	d.recent[id] = s
	return s
}

// next fails with [session.ErrDamaged] unless the record is the one that follows s.
func (d *Decoder) next(ctx context.Context, s *decoded, p *Posting) ([]events.Event, error) {
	record := p.Record
	if record.Data == nil {
		var err error
		if record, err = d.store.fetch(ctx, p); err != nil {
			return nil, err
		}
	}
	d.store.Ends[p.Part], d.store.AtHand = p.Position, &record
	defer func() { d.store.AtHand = nil }()
	return readThrough(ctx, s.log, p)
}

// reread takes the record from the store together with those before it, so any damage that it finds is the log's.
func (d *Decoder) reread(ctx context.Context, s *decoded, p *Posting) ([]events.Event, error) {
	d.store.Ends[p.Part] = p.Position - 1
	s.log = d.store.Nearest(ctx, p.Session)
	d.store.Ends[p.Part] = p.Position
	return readThrough(ctx, s.log, p)
}

func readThrough(ctx context.Context, log *session.Session, p *Posting) ([]events.Event, error) {
	for c, err := range log.ReadCommits(ctx) {
		if log.DropEntries(); err != nil {
			return nil, err
		} else if log.Position == p.Position {
			return c.Events, nil
		}
	}
	return nil, errGone(p)
}

func errGone(p *Posting) error {
	return fmt.Errorf("the store does not return record %d of session %s", p.Position, p.Session)
}
