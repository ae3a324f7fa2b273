package localtest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

var errDied = fmt.Errorf("the process has died: %w", session.ErrUnwritable)

// A dying store is that of a process that ends at one of its commits, just before or just after that is stored.
// One owner writes to it at a time.
type dying struct {
	session.Store
	commitsLeft int
	stores      bool
}

func (s *dying) Append(ctx context.Context, id string, after session.Position, data []byte) (position session.Position, err error) {
	if s.commitsLeft--; s.commitsLeft > 0 || s.commitsLeft == 0 && s.stores {
		position, err = s.Store.Append(ctx, id, after, data)
	}
	if s.commitsLeft <= 0 {
		return 0, errDied
	}
	return position, err
}

// A telling is one run of a story, over any number of processes.
type telling struct {
	*story
	*outside
	id string
	// shown are the durable events that any process has given its user.
	shown []events.Event
}

// tell starts a process, and sends it the whole story.
func (tl *telling) tell(t *testing.T, store session.Store) (*harness.Harness, error) {
	var h *harness.Harness
	var opening sync.Mutex // A tool may run before Open has returned.
	lane := func() *harness.Lane {
		opening.Lock()
		defer opening.Unlock()
		return h.Session(tl.id)
	}
	opening.Lock()
	h = open(t, harness.Options{Store: store, Model: tl.story, Settings: tl.settings, Tools: tl.tools(lane)})
	opening.Unlock()

	ctx := patient(t)
	for _, cmd := range tl.commands {
		if err := tl.run(ctx, lane(), cmd); err != nil {
			return h, err
		}
	}
	var lanes sync.WaitGroup
	errs := make([]error, len(tl.together))
	for i, name := range tl.together {
		lanes.Go(func() { errs[i] = tl.run(ctx, h.Lane(tl.id, name), prompt(name)) })
	}
	lanes.Wait()
	return h, errors.Join(errs...)
}

func (tl *telling) run(ctx context.Context, lane *harness.Lane, cmd harness.Command) (err error) {
	if cmd.Entry != "" {
		if cmd.Entry, err = entrySaying(ctx, lane, cmd.Entry); err != nil {
			return err
		}
	}
	for e, err := range lane.Run(ctx, cmd) {
		switch {
		case err != nil:
			return err
		case e.EndsOperation() && e.Outcome != events.Completed:
			return fmt.Errorf("command %s ended as %s: %s %+v", cmd.ID, e.Outcome, e.Reason, e.Message)
		case !e.Type.Transient():
			tl.mu.Lock()
			tl.shown = append(tl.shown, e)
			tl.mu.Unlock()
		}
	}
	return nil
}

// crashAt tells a story through a process that dies at a commit, and then through
// another. It reports whether the story had so many commits.
func crashAt(t *testing.T, s *story, p place, commit int, stored bool) (died bool) {
	tl := &telling{story: s, id: p.id, outside: newOutside()}
	store, release := p.open(t)
	h, err := tl.tell(t, &dying{Store: store, commitsLeft: commit, stores: stored})
	kill(h)
	release()
	if died = errors.Is(err, errDied); !died {
		must(t, err)
	}

	store, release = p.open(t)
	defer release()
	h, err = tl.tell(t, store)
	defer kill(h)
	must(t, err)
	tl.judge(t, h, died)
	_, err = harness.Verify(t.Context(), store, tl.id)
	must(t, err)
	return died
}

func TestEveryCrashPointOnEveryStore(t *testing.T) {
	t.Parallel()
	for _, b := range backends {
		t.Run(b.name, func(t *testing.T) {
			if testing.Short() && b.name != "memory" {
				t.Skip("the harness is the same on every store")
			}
			t.Parallel()
			newPlace := b.prepare(t)
			for _, s := range stories {
				t.Run(s.name, func(t *testing.T) {
					t.Parallel()
					commit := 1
					for more := true; more && !t.Failed(); commit++ {
						more = false
						for when, stored := range map[string]bool{"before": false, "after": true} {
							t.Run(fmt.Sprint(when, " commit ", commit), func(t *testing.T) {
								more = crashAt(t, &s, newPlace(t), commit, stored) || more
							})
						}
					}
					if commit < 5 && !t.Failed() {
						t.Errorf("the story had only %d commits to die at", commit-2)
					}
				})
			}
		})
	}
}
