package harness

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/past"
	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/session"
)

// WatchAll is [Watch] for every session. It passes over a damaged one, and gives damaged the reason.
//
// Wiring for package client.
func WatchAll(ctx context.Context, transport WideTransport, from Cursor, damaged func(error)) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		live, err := transport.SubscribeAll()
		if err == nil {
			defer live.Close()
			o := &overseer{transport: transport, live: live, damaged: damaged, yield: yield, sessions: map[string]*overseen{}, crowd: maxIdle}
			if err = o.join(ctx, from); err == nil {
				err = o.run(ctx)
			}
		}
		if !errors.Is(err, errLeft) {
			yield(Update{}, fmt.Errorf("watch all sessions: %w", err))
		}
	}
}

var errLeft = errors.New("the watcher has left")

// An overseer takes every durable event from the log, since only a place in that covers every session.
// What is published tells it when to read, and where the transient events belong.
type overseer struct {
	transport WideTransport
	live      Feed
	damaged   func(error)
	yield     func(Update, error) bool

	at past.Place
	// past ends with the last records of which no event is left.
	past     *past.Store
	sessions map[string]*overseen
	// crowd is the number of sessions at which the idle ones are forgotten.
	crowd int

	// These wait their turn: an event that was published, records, and sessions that need a glance.
	heard    *events.Event
	postings []past.Posting
	doubted  []*overseen
	// looked is when the log was last read to its end unprompted.
	looked time.Time
}

func (o *overseer) emit(u Update) error {
	if !o.yield(u, nil) {
		return errLeft
	}
	return nil
}

func (o *overseer) join(ctx context.Context, from Cursor) (err error) {
	if o.at, err = past.FindPlace(ctx, o.transport, string(from)); err != nil {
		return err
	}
	o.past = &past.Store{Store: o.transport.Store(), Ends: o.at.Past()}
	if from == FromSnapshot {
		return o.snapshots(ctx)
	}
	return nil
}

// snapshots holds each back until it knows whether that is the last.
func (o *overseer) snapshots(ctx context.Context) error {
	ids, err := o.past.Sessions(ctx)
	if err != nil {
		return err
	}
	slices.Sort(ids)
	var held Update
	for _, id := range ids {
		u, err := snapshot(ctx, o.past, id)
		if errors.Is(err, session.ErrDamaged) {
			o.damaged(err)
			continue
		} else if err == nil && len(u.Snapshot.Lanes) == 0 {
			continue
		}
		if err == nil && slices.ContainsFunc(u.Snapshot.Lanes, func(l LaneStatus) bool { return len(l.Attempts) > 0 }) {
			_, err = o.open(ctx, id)
		}
		if err == nil && held.Snapshot != nil {
			err = o.emit(held)
		}
		if err != nil {
			return err
		}
		u.Cursor = FromSnapshot
		held = u
	}
	if held.Cursor = Cursor(o.at.Cursor()); held.Snapshot == nil {
		return nil
	}
	return o.emit(held)
}

func (o *overseer) run(ctx context.Context) error {
	for {
		var err error
		switch o.forgetIdle(); {
		case o.heard != nil:
			err = o.placeHeard(ctx)
		case len(o.postings) > 0 && !o.live.Pending(): // What was published goes first, since it has the transient events.
			err = o.takePosting(ctx)
		case time.Since(o.looked) >= lookEvery && !o.live.Pending():
			err = o.look(ctx)
		case len(o.doubted) > 0 && !o.live.Pending():
			s := o.doubted[0]
			o.doubted = o.doubted[1:]
			err = o.glance(ctx, s)
		default:
			if err := o.listen(ctx); err != nil {
				return err
			}
		}
		switch {
		case errors.Is(err, errLeft), errors.Is(err, session.ErrNewerFormat), errors.Is(err, ErrBadCursor):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil: // The next event or silence brings another try.
			o.heard, o.postings, o.looked = nil, nil, time.Now()
		}
	}
}

func (o *overseer) listen(ctx context.Context) error {
	quiet, cancel := context.WithTimeout(ctx, max(lookEvery-time.Since(o.looked), glanceEvery))
	defer cancel()
	e, err := o.live.Next(quiet)
	if err == nil && session.CheckName("session", e.Session) == nil {
		o.heard = &e
	} else if quiet.Err() != nil {
		return ctx.Err()
	}
	return err
}

// look finds the events that were lost or never published, and then the sessions of which text may have been.
func (o *overseer) look(ctx context.Context) (err error) {
	if o.postings, err = past.Following(ctx, o.transport, o.past.Ends); err != nil || len(o.postings) > 0 {
		return err
	}
	o.looked, o.doubted = time.Now(), nil
	for _, s := range o.sessions {
		if (s.doubt || s.fellSilent()) && attempting(s.log.Registers) {
			o.doubted = append(o.doubted, s)
		}
	}
	return nil
}

// placeHeard takes one step towards the place of the event that was heard.
func (o *overseer) placeHeard(ctx context.Context) error {
	e := o.heard
	s, err := o.open(ctx, e.Session)
	switch {
	case err != nil:
		return err
	case s.broken:
	case s.at.sequence < max(e.Sequence, e.After) && len(o.postings) > 0:
		return o.takePosting(ctx)
	case s.at.sequence < max(e.Sequence, e.After):
		if o.postings, err = o.towards(ctx, e.Session); len(o.postings) > 0 {
			return err
		}
	case e.Sequence > 0:
	case e.After == s.at.sequence && s.mayGlance():
		return o.glance(ctx, s) // Earlier blocks come first.
	case s.admit(e):
		s.stirred, err = time.Now(), o.emit(Update{Event: *e, Cursor: Cursor(o.at.Cursor())})
	}
	o.heard = nil
	return err
}

// towards reads on in a session's part, and in the others unless they were at their ends a moment ago.
func (o *overseer) towards(ctx context.Context, id string) ([]past.Posting, error) {
	if part := shard.PartOf(id); time.Since(o.looked) < lookEvery {
		return o.transport.Following(ctx, part, o.past.Ends[part])
	}
	return past.Following(ctx, o.transport, o.past.Ends)
}

func (o *overseer) takePosting(ctx context.Context) error {
	p := o.postings[0]
	o.postings[0], o.postings = past.Posting{}, o.postings[1:]
	s, err := o.open(ctx, p.Session)
	if err != nil {
		return err
	}
	list, err := o.eventsOf(ctx, s, &p)
	if err != nil {
		return err
	}
	at, wanted := &o.at[p.Part], uint(len(list))
	if p.Position == at.Position {
		wanted = at.Left
	}
	*at, s.stirred = p.Mark(), time.Now()
	for i := range list {
		s.at.pass(&list[i])
		s.doubt = s.doubt || list[i].Type == events.Takeover
		if at.Left = uint(len(list) - 1 - i); at.Left >= wanted {
			continue
		}
		if err := o.emit(Update{Event: list[i], Cursor: Cursor(o.at.Cursor())}); err != nil {
			return err
		}
	}
	return o.showSighted(s)
}

func (o *overseer) glance(ctx context.Context, s *overseen) error {
	s.sighted = nil
	s.glance(ctx, o.transport)
	return o.showSighted(s)
}

func (o *overseer) showSighted(s *overseen) (err error) {
	for s.sightDue() && err == nil {
		if e, found := s.takeSighted(); found {
			err = o.emit(Update{Event: e, Cursor: Cursor(o.at.Cursor())})
		}
	}
	return err
}
