package harness

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/pinion/pinion/internal/past"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/session"
)

// maxIdle bounds the idle sessions that an overseer remembers. It reads the others again when they stir.
const maxIdle = 1 << 14

// overseen is a session as of an overseer's place in the log.
type overseen struct {
	viewpoint
	log *session.Session
	// stirred is when it last had an event.
	stirred time.Time
	// broken says that its last record could not be read.
	broken bool
}

// fellSilent reports whether the session has had no event for a while, and no glance since.
func (s *overseen) fellSilent() bool {
	due := s.stirred.Add(lookEvery)
	return s.glanced.Before(due) && time.Now().After(due)
}

// open reads a session that is new to o, since its events may repeat messages of earlier commits.
func (o *overseer) open(ctx context.Context, id string) (*overseen, error) {
	if s := o.sessions[id]; s != nil {
		return s, nil
	}
	log := o.past.Nearest(ctx, id)
	for _, err := range log.ReadCommits(ctx) {
		if log.DropEntries(); err != nil && !errors.Is(err, session.ErrDamaged) { // Its next record will show the damage.
			return nil, err
		}
	}
	s := &overseen{viewpoint: viewpoint{id: id, at: place{sequence: log.Sequence}, doubt: true}, log: log}
	o.shrink(s)
	o.sessions[id] = s
	return s, nil
}

// eventsOf moves a session, and the overseer's store, behind a record.
func (o *overseer) eventsOf(ctx context.Context, s *overseen, p *past.Posting) (list []events.Event, err error) {
	before := o.past.Ends[p.Part]
	o.past.Ends[p.Part], o.past.AtHand = p.Position, &p.Record
	for c, failure := range s.log.ReadCommits(ctx) {
		if err = failure; err == nil {
			list = c.Events
		}
	}
	switch o.past.AtHand = nil; {
	case err == nil:
		s.broken = false
		o.shrink(s)
	case !errors.Is(err, session.ErrDamaged):
		o.past.Ends[p.Part] = before
		return nil, err
	case !s.broken:
		// This comes first, since a deletion also leaves a sound log, but without the record.
		stale := rolledBack(ctx, o.past.Store, s.id)
		if s.broken = true; o.past.Lacks(ctx, p) {
			break
		}
		if stale != nil {
			return nil, stale
		}
		o.damaged(err)
	}
	return list, nil
}

func (o *overseer) shrink(s *overseen) {
	if s.log = o.past.Shrunk(s.log, s.id); past.Idle(s.log) {
		s.at.ends = nil
	}
}

func (o *overseer) forgetIdle() {
	if len(o.sessions) > o.crowd {
		maps.DeleteFunc(o.sessions, func(_ string, s *overseen) bool { return past.Idle(s.log) })
		o.crowd = len(o.sessions) + maxIdle
	}
}
