package harness

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/quota"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// maxLookGap bounds how long a run far back in line goes without a look at it.
	maxLookGap = 5 * time.Minute

	waitsItsTurn = "so this run waits its turn."
)

// A slot is an operation's request to be one of its user's runs at once. Subagents share their root's.
type slot struct {
	// Commit is the number of the one that stored it.
	Commit  uint64 `json:"commit"`
	Granted bool   `json:"granted"`
	// Look, in Unix milliseconds, is when a run that is in line looks at it, in case its call is lost.
	Look int64 `json:"look"`
}

func (s *slot) inLine() bool { return s != nil && s.Look != 0 }

func (op *operation) request(id string) quota.Run {
	return quota.Run{Session: id, ID: op.ID, Commit: op.Slot.Commit, Began: op.Began, Granted: op.Slot.Granted}
}

func (l *lane) slot() *slot {
	root, _ := l.root()
	return root.op.Slot
}

// mayAttempt reports whether the lane's intents may be given attempts. An abort may have a provider to tell.
func (l *lane) mayAttempt(limits quota.Limits) bool {
	return limits.RunsAtOnce == 0 || l.aborted() || orZero(l.slot()).Granted
}

// inLine reports whether only a slot can move the operation, which then needs no owner.
func (l *lane) inLine() bool {
	return l.slot().inLine() && len(l.op.Intents) > 0 && len(l.hooking) == 0 && !l.stalled() && !l.aborted()
}

// requestSlot makes the coming commit say whether a root's operation needs a slot.
// One that waits for a person does not, since that may take for ever.
func (o *owner) requestSlot(l *lane, limits quota.Limits) {
	if l.op == nil || l.caller != nil || l.op.Slot == nil && limits.RunsAtOnce == 0 {
		return
	}
	family := o.family(l)
	needs := limits.RunsAtOnce > 0 && slices.ContainsFunc(family, func(m *lane) bool { return !m.passive() && !o.stranded(m) })
	switch {
	case !needs && l.op.Slot != nil:
		o.setSlot(l, nil)
	case needs && l.op.Slot == nil && !l.aborted():
		// A run that was under way when the limit came counts, and goes on.
		underWay := slices.ContainsFunc(family, func(m *lane) bool {
			return slices.ContainsFunc(m.op.Intents, func(in *intent) bool { return in.ID != "" })
		})
		o.setSlot(l, &slot{Commit: o.log.Commits + 1, Granted: underWay})
	}
	for _, m := range family {
		if m.inLine() && !m.passive() && !o.stranded(m) {
			o.wait(m, WaitRunLimit, fmt.Sprintf("User %s is at the limit of runs at once, which is %d, %s", o.identity().User, limits.RunsAtOnce, waitsItsTurn))
		}
	}
}

func (o *owner) setSlot(l *lane, s *slot) {
	if l.op.Slot.inLine() && !s.inLine() {
		for _, m := range o.family(l) {
			if !o.stranded(m) {
				m.stopWaiting()
			}
		}
	}
	l.op.Slot, l.dirty = s, true
}

// requests returns the session's requests for slots, and the lane of each.
func (o *owner) requests() (runs []quota.Run, lanes []*lane) {
	for _, l := range o.lanes {
		if l.op != nil && l.op.Slot != nil {
			runs, lanes = append(runs, l.op.request(o.wake.Session)), append(lanes, l)
		}
	}
	return runs, lanes
}

// postSlots brings the user's line up to date with the last commit. It reports whether that has changed a lane.
func (o *owner) postSlots(limits quota.Limits) (changed bool, err error) {
	runs, lanes := o.requests()
	due := o.repost && limits.RunsAtOnce > 0 || !slices.EqualFunc(runs, o.posted, quota.Run.Is) ||
		slices.ContainsFunc(lanes, func(l *lane) bool { return l.op.Slot.inLine() && l.op.Slot.Look <= now() })
	if !due || o.Quotas == nil {
		return false, nil
	}
	standing, err := o.post(o.ctx, o.identity().User, quota.Posting{Session: o.wake.Session, Commit: o.log.Commits, Runs: runs})
	if err != nil {
		return false, err
	}
	o.posted, o.repost = runs, false
	for i, l := range lanes {
		switch s, place := l.op.Slot, standing.Places[i]; {
		case s.Granted:
		case place == 0:
			o.setSlot(l, &slot{Commit: s.Commit, Granted: true})
		case s.Look <= now():
			o.setSlot(l, &slot{Commit: s.Commit, Look: now() + min(time.Duration(place)*quota.Trust, maxLookGap).Milliseconds()})
		}
		changed = changed || l.dirty
	}
	return changed, nil
}

// post calls the sessions whose turn has come, and frees the slots that no log accounts for.
func (c *Config) post(ctx context.Context, user string, p quota.Posting) (*quota.Standing, error) {
	for {
		standing, err := c.Quotas.Post(ctx, user, p)
		if err != nil {
			return nil, err
		}
		p.Ended = nil
		for _, r := range standing.Doubted {
			if ended, unaware := c.audit(ctx, r); ended {
				p.Ended = append(p.Ended, r)
			} else if unaware {
				standing.Called = append(standing.Called, r.Session)
			}
		}
		for _, id := range standing.Called {
			_ = c.Fleet.SetTimer(ctx, id, time.Now()) // It also has a timer of its own.
		}
		if len(p.Ended) == 0 {
			return standing, nil
		}
	}
}

// audit asks a session's log about a run that has a slot. Without an answer, the run keeps it.
func (c *Config) audit(ctx context.Context, r quota.Run) (ended, unaware bool) {
	state, err := session.ReadState(ctx, c.Store, r.Session)
	if err != nil {
		return errors.Is(err, session.ErrDamaged), false
	}
	for _, name := range named(state.Registers, opPrefix) {
		op, err := readOperation(state.Registers, name)
		if err != nil {
			return errors.Is(err, session.ErrDamaged), false
		}
		if op != nil && op.Slot != nil && op.request(r.Session).Is(r) {
			return false, !op.Slot.Granted
		}
	}
	return true, false
}

// retract takes back what an owner has posted after it was displaced, which would hold a slot until it was doubted.
func (o *owner) retract(ctx context.Context) {
	ended := slices.DeleteFunc(o.posted, func(r quota.Run) bool {
		ended, _ := o.audit(ctx, r)
		return !ended
	})
	if len(ended) > 0 && o.Quotas != nil {
		_, _ = o.post(ctx, o.identity().User, quota.Posting{Ended: ended})
	}
}

// vacate frees the slots of a session that is set aside, whose registers may go on naming its runs.
func (c *Config) vacate(ctx context.Context, id, user string) {
	if c.Quotas.Limits(user).RunsAtOnce > 0 {
		_, _ = c.post(ctx, user, quota.Posting{Session: id, Commit: math.MaxUint64}) // Its deletion frees them too.
	}
}
