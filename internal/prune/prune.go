// Package prune deletes the sessions that a rule chooses, once or on a schedule.
//
// It keeps no state and takes no lock. Each session is judged as of the commit that its tombstone is fenced
// by, and a deletion that was interrupted says so in the log. So any number of prunes can run, and be killed.
package prune

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
)

// lookAhead is the number of sessions that are looked at together. They are deleted
// one by one, since JetStream takes no other write to a stream while it overwrites a message.
const lookAhead = 16

// A Rule chooses the sessions that meet all of it.
type Rule struct {
	// Before, unless it is zero, is the latest time at which one may have changed.
	Before time.Time
	session.Identity
}

// Validate refuses a rule that would choose every session for want of a word.
func (r Rule) Validate() error {
	if r.Before.IsZero() && r.User == "" && len(r.Labels) == 0 {
		return errors.New("say which sessions to delete, with --idle, --user or --label")
	}
	for key, value := range r.Labels {
		if value == "" { // An unset shell variable must not stand for all sessions without the label.
			return fmt.Errorf("label %.80q has no value; give one", key)
		}
	}
	return r.Identity.Validate()
}

func (r Rule) chooses(state *session.State) bool {
	return (r.Before.IsZero() || !state.Updated.After(r.Before)) && state.Identity().Matches(r.Identity)
}

// IdleForm says what [ParseIdle] takes.
const IdleForm = "a time in days, hours or seconds, such as 180d, 12h or 90s"

// ParseIdle is [command.ParseAge] without plain minutes, since whoever writes 6m may mean months, and would lose nearly all.
func ParseIdle(text string) (time.Duration, error) {
	if strings.TrimLeft(text, "+0123456789.") == "m" {
		return 0, errors.New("give " + IdleForm)
	}
	return command.ParseAge(text)
}

// A Fate is what became of a session that a rule chose.
type Fate struct {
	ID string
	// Left is nil if it was deleted. It wraps [loop.ErrBusy] if the session has an operation, and otherwise says why it is set aside.
	Left error
}

// Run deletes the sessions that rule chooses, and finishes every deletion that was interrupted, since nothing says whose
// such a session was. It yields them in the order of their ids, and an error last. If dry is true, it writes nothing.
func Run(ctx context.Context, store session.Store, rule Rule, dry bool) iter.Seq2[Fate, error] {
	return func(yield func(Fate, error) bool) {
		if err := run(ctx, store, rule, dry, func(f Fate) bool { return yield(f, nil) }); err != nil {
			yield(Fate{}, err)
		}
	}
}

func run(ctx context.Context, store session.Store, rule Rule, dry bool, yield func(Fate) bool) error {
	if err := rule.Validate(); err != nil {
		return err
	}
	ids, err := store.Sessions(ctx)
	if err != nil {
		return err
	}
	slices.Sort(ids)
	for ids := range slices.Chunk(ids, lookAhead) {
		var looks errgroup.Group
		verdicts := make([]error, len(ids))
		for i, id := range ids {
			looks.Go(func() error {
				verdicts[i] = harness.CheckDelete(ctx, store, id, rule.chooses)
				return ctx.Err()
			})
		}
		if err := looks.Wait(); err != nil {
			return err
		}
		for i, err := range verdicts {
			if err == nil && !dry {
				err = harness.DeleteIf(ctx, store, ids[i], rule.chooses)
			}
			switch {
			case errors.Is(err, harness.ErrSpared), errors.Is(err, harness.ErrNotFound):
			case errors.Is(err, session.ErrFenced): // It changes all the time, so it is in use, or another prune has it.
			case err != nil && !errors.Is(err, loop.ErrBusy) && !errors.Is(err, session.ErrDamaged) && !errors.Is(err, session.ErrNewerFormat):
				return err
			case !yield(Fate{ids[i], err}):
				return nil
			}
		}
	}
	return nil
}
