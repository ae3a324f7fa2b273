package harness

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// lookEvery is how long a silence lasts before the log is asked whether it hides a lost event.
	lookEvery = time.Second
	// skipEvery is the number of events after which a follower lets go of what it has read.
	skipEvery = 4096
)

// Watch yields the events of all a session's lanes that follow the sequence after, until ctx ends.
// Durable events come once each, in order and whole, whatever is killed meanwhile; only a deletion
// leaves a gap. Transient ones come in their place or not at all. An error comes last.
func Watch(ctx context.Context, transport Transport, id string, after uint64) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		f, err := newFollower(transport, id)
		if err == nil {
			defer f.live.Close()
			f.cursor = after
			_, err = f.readLog(ctx)
		}
		for err == nil {
			var e events.Event
			if e, err = f.next(ctx); err == nil && !yield(e, nil) {
				return
			}
		}
		yield(events.Event{}, err)
	}
}

// A follower trusts what is published while that is gapless, and the log otherwise.
type follower struct {
	store session.Store
	id    string
	live  Feed
	log   *session.Session
	// nextSkip is the cursor from which a later checkpoint is worth looking for.
	nextSkip uint64

	// cursor is the sequence of the last durable event that was put into ready.
	cursor uint64
	ready  []events.Event
	// logged were read from the log, and wait their turn.
	logged []events.Event
	// streamed is where each transient text has got to since the cursor moved. Two owners may relay one piece.
	streamed map[streamedBlock]int

	// operating is the lane whose operation is awaited, if one is.
	operating *Lane
}

type streamedBlock struct {
	effect string
	index  int
}

func newFollower(transport Transport, id string) (*follower, error) {
	if err := session.CheckName("session", id); err != nil {
		return nil, err
	}
	live, err := transport.Subscribe(id)
	if err != nil {
		return nil, fmt.Errorf("watch session %s: %w", id, err)
	}
	store := transport.Store()
	return &follower{store: store, id: id, live: live, log: session.New(store, id), streamed: map[streamedBlock]int{}}, nil
}

func (f *follower) next(ctx context.Context) (events.Event, error) {
	for len(f.ready) == 0 {
		if err := f.fill(ctx); err != nil {
			return events.Event{}, err
		}
	}
	e := f.ready[0]
	f.ready = f.ready[1:]
	return e, nil
}

func (f *follower) fill(ctx context.Context) error {
	// What was heard while the log was read goes first, since it has the transient events.
	if len(f.logged) > 0 && !f.live.Pending() {
		f.advance(math.MaxUint64)
		return nil
	}
	quiet, cancel := context.WithTimeout(ctx, lookEvery)
	defer cancel()
	switch e, err := f.live.Next(quiet); {
	case err == nil:
		return f.hear(ctx, e)
	case ctx.Err() != nil:
		return ctx.Err()
	case quiet.Err() == nil:
		return fmt.Errorf("watch session %s: %w", f.id, err)
	}
	current, err := f.readLog(ctx)
	if err != nil || len(f.logged) > 0 || f.operating == nil {
		return err
	}
	lanes, err := f.operating.lanesIn(&f.log.State)
	if current && f.log.Sequence >= f.cursor && f.log.Commits > 0 && errors.Is(err, ErrNotFound) {
		return err // It has been deleted, so the operation will never end.
	}
	f.live.Silent(ctx, lanes)
	return nil
}

func (f *follower) hear(ctx context.Context, e events.Event) (err error) {
	// needed is the last event that must come from the log before e is of use.
	transient, needed := e.Sequence == 0, e.Sequence
	if transient {
		needed = e.After
	} else if !e.Truncated {
		needed--
	}
	if f.advance(needed); f.cursor < needed {
		_, err = f.readLog(ctx)
		f.advance(max(needed, e.Sequence))
	}
	if transient && e.After == f.cursor && f.isNew(&e) {
		f.ready = append(f.ready, e)
	} else if !e.Truncated && e.Sequence == f.cursor+1 {
		f.accept(e)
	}
	return err
}

// advance takes the events up to a sequence from those that were read from the log.
// A gap among these is the part that a deletion has removed.
func (f *follower) advance(to uint64) {
	for ; len(f.logged) > 0 && f.logged[0].Sequence <= to; f.logged = f.logged[1:] {
		if f.logged[0].Sequence > f.cursor {
			f.accept(f.logged[0])
		}
	}
}

func (f *follower) accept(e events.Event) {
	f.cursor, f.ready = e.Sequence, append(f.ready, e)
	clear(f.streamed)
}

func (f *follower) isNew(e *events.Event) bool {
	key, size := streamedBlock{effect: e.EffectID}, len(e.Text)
	if e.Delta != nil {
		key.index, size = e.Delta.Index, len(e.Delta.Text)
	}
	if end, begun := f.streamed[key]; begun && e.Offset+size <= end {
		return false
	}
	f.streamed[key] = e.Offset + size
	return true
}

// skip spares the follower the commits before the checkpoint, if it wants none of their events.
func (f *follower) skip(ctx context.Context) {
	if f.cursor < f.nextSkip {
		return
	}
	if log := session.New(f.store, f.id); log.Skip(ctx, f.cursor) == nil {
		if f.nextSkip = f.cursor + skipEvery; log.Position >= f.log.Position {
			f.log = log
		}
	}
}

// readLog reports whether it got to the end, and fails only for good.
// After any other failure, the next gap or silence brings another try.
func (f *follower) readLog(ctx context.Context) (current bool, err error) {
	f.skip(ctx)
	err = f.log.CatchUp(ctx, func(e events.Event) {
		if e.Sequence > f.cursor {
			f.logged = append(f.logged, e)
		}
	})
	if errors.Is(err, session.ErrDamaged) || errors.Is(err, session.ErrNewerFormat) {
		return false, err
	}
	return err == nil, nil
}
