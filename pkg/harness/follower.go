package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// lookEvery is how long a silence lasts before the log and the owner are asked whether it hides a lost event.
	lookEvery = time.Second
	// A follower reads ahead by about this many events or bytes of the log.
	aheadEvents = 1024
	aheadBytes  = 1 << 20
	// skipEvery is the number of events after which a follower looks for a checkpoint that spares it reading.
	skipEvery = 4096
)

// A follower trusts what is published while that is gapless. It mends
// a gap in the durable events from the log, and one in a text from the owner.
type follower struct {
	viewpoint
	transport Transport
	live      Feed
	// unchecked says that the log has not yet been seen to reach the cursor.
	unchecked bool

	log *session.Session
	// current says that the last reading got to the end of the log, and cutShort that it stopped before.
	current, cutShort bool
	nextSkip          uint64

	// These wait their turn: an event that was published, and those from the log.
	heard  *events.Event
	logged []events.Event

	// operating is the lane whose operation is awaited, if one is.
	operating *Lane
}

func newFollower(transport Transport, id string) (*follower, error) {
	if err := session.CheckName("session", id); err != nil {
		return nil, err
	}
	live, err := transport.Subscribe(id)
	if err != nil {
		return nil, fmt.Errorf("watch session %s: %w", id, err)
	}
	return &follower{viewpoint: viewpoint{id: id}, transport: transport, live: live, log: session.New(transport.Store(), id)}, nil
}

func (f *follower) join(ctx context.Context, from Cursor) (err error) {
	if f.at, err = from.parse(); err == nil {
		f.doubt, f.unchecked = true, true
		err = f.readLog(ctx)
	}
	return err
}

func (f *follower) next(ctx context.Context) (e events.Event, err error) {
	for found := false; !found && err == nil; {
		switch {
		case f.sightDue():
			e, found = f.takeSighted()
		case f.heard != nil:
			e, found, err = f.placeHeard(ctx)
		case f.live.Pending(): // This goes before the log, since it has the transient events.
			err = f.listen(ctx)
		case len(f.logged) > 0:
			e, found = f.takeLogged()
		case f.cutShort:
			err = f.readLog(ctx)
		case f.mayGlance() && attempting(f.log.Registers):
			f.glance(ctx, f.transport)
		default:
			err = f.listen(ctx)
		}
	}
	return e, err
}

// placeHeard takes one step towards the place of the event that was heard.
func (f *follower) placeHeard(ctx context.Context) (e events.Event, found bool, err error) {
	e = *f.heard
	// needed is the last event that must come from the log before e is of use.
	transient, needed := e.Sequence == 0, e.Sequence
	if transient {
		needed = e.After
	} else if !e.Truncated {
		needed--
	}
	switch {
	case f.at.sequence < needed && len(f.logged) > 0:
		e, found = f.takeLogged()
		return e, found, nil
	case f.at.sequence < needed:
		if err = f.readLog(ctx); len(f.logged) > 0 {
			return e, false, err
		}
	case !transient:
		if found = !e.Truncated && e.Sequence == f.at.sequence+1; found {
			f.at.pass(&e)
			f.doubt = f.doubt || e.Type == events.Takeover
		}
	case e.After == f.at.sequence && f.mayGlance():
		f.glance(ctx, f.transport) // Earlier blocks come first.
		return e, false, nil
	default:
		found = f.admit(&e)
	}
	f.heard = nil
	return e, found, err
}

// takeLogged accepts a gap, which in the log is the part that a deletion has removed.
func (f *follower) takeLogged() (e events.Event, found bool) {
	e, f.logged[0] = f.logged[0], events.Event{}
	if f.logged = f.logged[1:]; e.Sequence <= f.at.sequence {
		return e, false
	}
	f.at.pass(&e)
	f.doubt = true
	return e, true
}

func (f *follower) listen(ctx context.Context) error {
	patience := lookEvery
	if f.doubt && time.Since(f.glanced) < glanceEvery {
		patience = glanceEvery
	}
	quiet, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	switch e, err := f.live.Next(quiet); {
	case err == nil:
		f.heard = &e
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case quiet.Err() == nil:
		return fmt.Errorf("watch session %s: %w", f.id, err)
	}
	f.doubt = true
	if err := f.readLog(ctx); err != nil || len(f.logged) > 0 || f.operating == nil {
		return err
	}
	lanes, err := f.operating.lanesIn(&f.log.State)
	if f.current && f.log.Sequence >= f.at.sequence && f.log.Commits > 0 && errors.Is(err, ErrNotFound) {
		return err // It has been deleted, so the operation will never end.
	}
	f.live.Silent(ctx, lanes)
	return nil
}

// skip spares the follower the commits before the checkpoint, if it wants none of their events.
func (f *follower) skip(ctx context.Context) {
	if f.at.sequence < f.nextSkip {
		return
	}
	if log := session.New(f.transport.Store(), f.id); log.Skip(ctx, f.at.sequence) == nil {
		if f.nextSkip = f.at.sequence + skipEvery; log.Position >= f.log.Position {
			f.log = log
		}
	}
}

// readLog fails only for good. After any other failure, the next gap or silence brings another try.
func (f *follower) readLog(ctx context.Context) error {
	f.skip(ctx)
	f.current, f.cutShort = false, false
	size := 0
	for c, err := range f.log.ReadCommits(ctx) {
		switch {
		case errors.Is(err, session.ErrDamaged):
			return cmp.Or(rolledBack(ctx, f.transport.Store(), f.id), err)
		case errors.Is(err, session.ErrNewerFormat):
			return err
		case err != nil:
			return ctx.Err()
		}
		f.log.DropEntries()
		if first := slices.IndexFunc(c.Events, func(e events.Event) bool { return e.Sequence > f.at.sequence }); first >= 0 {
			f.logged, size = append(f.logged, c.Events[first:]...), size+c.Size
		}
		if f.cutShort = len(f.logged) >= aheadEvents || size >= aheadBytes; f.cutShort {
			return nil
		}
	}
	// A cursor beyond the log, such as one from before a backup was restored, would hide new events.
	if f.unchecked && f.log.Sequence < f.at.sequence {
		return fmt.Errorf("session %s ends at event %d, before %d: %w", f.id, f.log.Sequence, f.at.sequence, ErrBadCursor)
	}
	f.current, f.unchecked = true, false
	return nil
}
