package harness

import (
	"context"
	"errors"
	"time"

	"github.com/pinion/pinion/pkg/session"
)

// ownAgainAfter is the pause before a session that could not be run is tried again.
const ownAgainAfter = time.Second

// A localSeat is one ownership of a session, which a fleet would hold under a wake.
type localSeat struct {
	// first is what the owner was woken for. It must hear that even if it leaves at once.
	first Input
	// deliver is set once listening is closed, and err once left is.
	listening, left chan struct{}
	deliver         func(Input)
	err             error
}

// bring gives an input to a session's owner, and starts one if there is none.
func (f *localFleet) bring(id string, input Input) (*localSeat, error) {
	f.mu.Lock()
	seat, err := f.seats[id], context.Cause(f.running)
	wakes := seat == nil && err == nil
	if wakes {
		seat = &localSeat{first: input, listening: make(chan struct{}), left: make(chan struct{})}
		f.seats[id] = seat
		f.owning.Go(func() { f.own(id, seat) })
	}
	f.mu.Unlock()
	if !wakes && err == nil {
		seat.hear(input)
	}
	return seat, err
}

func (s *localSeat) hear(input Input) {
	<-s.listening
	s.deliver(input)
}

func (f *localFleet) own(id string, seat *localSeat) {
	// No signal is lost here, so nothing that the owner starts need outlive it.
	ctx, cancel := context.WithCancel(f.running)
	ending, err := Own(ctx, &f.owners, Wake{Session: id})
	cancel()
	switch {
	case f.running.Err() != nil:
		err = context.Cause(f.running)
	case ending == Abandon: // Something else has written to the session, and may have left it an operation.
		_ = f.SetTimer(ctx, id, time.Now().Add(ownAgainAfter))
	case err == nil:
	case errors.Is(err, session.ErrUnwritable):
		f.owners.Log.Error("harness stopped", "session", id, "error", err)
		f.halt(err)
	case ending == Release, lasting(err):
		f.owners.Log.Error("session set aside", "session", id, "error", err)
	default:
		f.owners.Log.Warn("session will be tried again", "session", id, "error", err)
		_ = f.SetTimer(ctx, id, time.Now().Add(ownAgainAfter))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.seats, id)
	seat.err = err
	close(seat.left)
	f.noteQuiet()
}

// lasting reports whether another owner would meet err too.
func lasting(err error) bool {
	return errors.Is(err, session.ErrDamaged) || errors.Is(err, session.ErrNewerFormat) || errors.Is(err, session.ErrUnfinished)
}

func (f *localFleet) Listen(id string, deliver func(Input)) (func(), error) {
	f.mu.Lock()
	seat := f.seats[id]
	f.mu.Unlock()
	deliver(seat.first)
	seat.first, seat.deliver = Input{}, deliver
	close(seat.listening)
	return func() {}, nil // Once its owner has left, deliver drops what it is given.
}

// askOwner gives an input to one owner after another, until one answers it or fails.
func askOwner[T any](ctx context.Context, f *localFleet, id string, input func(answer func(T)) Input) (none T, _ error) {
	answers := make(chan T, 1)
	answer := func(a T) {
		select {
		case answers <- a:
		default:
		}
	}
	for ctx.Err() == nil {
		seat, err := f.bring(id, input(answer))
		if err != nil {
			return none, err
		}
		select {
		case a := <-answers:
			return a, nil
		case <-ctx.Done():
		case <-seat.left:
			if len(answers) > 0 {
				return <-answers, nil
			} else if seat.err != nil {
				return none, seat.err
			}
		}
	}
	return none, ctx.Err()
}

// tell drops a message for a session that has no owner.
func (f *localFleet) tell(id string, input Input) *localSeat {
	f.mu.Lock()
	seat := f.seats[id]
	f.mu.Unlock()
	if seat != nil {
		seat.hear(input)
	}
	return seat
}

// beginClosing makes owners leave as soon as they have stored what they were given.
// The channel is closed once no owner and no effect is left.
func (f *localFleet) beginClosing() <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !ready(f.drain) {
		close(f.drain)
	}
	f.noteQuiet()
	return f.quiet
}

// noteQuiet needs the lock, so that no owner can start between its look and its stop.
func (f *localFleet) noteQuiet() {
	if ready(f.drain) && len(f.seats)+len(f.inHand) == 0 && f.running.Err() == nil {
		close(f.quiet)
		f.stop(ErrClosed)
	}
}

// halt stops everything as a crash would.
func (f *localFleet) halt(cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stop(cause)
	for _, timer := range f.timers {
		timer.Stop()
	}
}
