package harness

import (
	"context"
	"time"

	"github.com/pinion/pinion/pkg/session"
)

type localTimer struct {
	session string
	due     int64
}

// SetTimer need not be durable, since the next Open wakes every unfinished operation.
func (f *localFleet) SetTimer(_ context.Context, id string, due time.Time) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if key := (localTimer{id, due.UnixMilli()}); f.timers[key] == nil && f.running.Err() == nil {
		f.timers[key] = time.AfterFunc(time.Until(due), func() { f.ring(key) })
	}
	return nil
}

func (f *localFleet) ring(timer localTimer) {
	f.mu.Lock()
	delete(f.timers, timer)
	f.mu.Unlock()
	if f.needsOwner(timer.session) {
		ctx, cancel := context.WithTimeout(f.running, localPatience)
		defer cancel()
		_, _ = askOwner(ctx, f, timer.session, ringInput) // An owner that fails has a timer set again.
	}
}

func ringInput(reply func(Reply)) Input { return Input{Command: &Command{Kind: Ring}, Reply: reply} }

// wakeUnfinished gives an owner to each of the sessions that has an operation.
func (f *localFleet) wakeUnfinished(ids []string) {
	for _, id := range ids {
		if f.needsOwner(id) {
			_, _ = f.bring(id, ringInput(func(Reply) {})) // It fails only once the harness has stopped.
		}
	}
}

// needsOwner leaves it to an owner to say what is wrong with a session that cannot be read just now.
func (f *localFleet) needsOwner(id string) bool {
	if f.running.Err() != nil || ready(f.drain) {
		return false
	}
	state, err := session.ReadState(f.running, f.owners.Store, id)
	if lasting(err) {
		f.owners.Log.Error("session set aside", "session", id, "error", err)
		return false
	}
	return err != nil || !state.Unfinished && len(named(state.Registers, opPrefix)) > 0
}
