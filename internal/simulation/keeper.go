package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
)

const (
	// memberLife is how long a silent worker still counts as one of its pool.
	memberLife = 3 * time.Second
	// turnEvery is how often a call looks whether it may restore or store a folder.
	turnEvery = 100 * time.Millisecond
)

// A keeper is the [effect.Keeper] of a worker. It follows package keeper, with folders that are sets of changes.
// A call that may change files makes one change as it starts, and another as it ends.
type keeper struct {
	*Process
	stays map[string]*stay
}

type stay struct {
	number uint64
	latest session.Snapshot
	folder changes
	// sound says that the folder has been restored, and has neither been lost nor failed to be stored since.
	sound bool
	// busy says that the folder is being restored or stored, and inside counts the calls in it.
	busy    bool
	inside  int
	cancels []context.CancelFunc
}

// ownQueue names the queue of the calls that need a worker's disk.
func ownQueue(pool, worker string) string { return pool + "~" + worker }

// Keeper goes by a roster that takes a while to miss a worker, unless that says that it leaves.
func (f fleet) Keeper(_ context.Context, pool, _, preferred string) string {
	if !f.w.options.Private {
		return ""
	}
	f.awake()
	f.w.mu.Lock()
	defer f.w.mu.Unlock()
	var members []string
	for _, p := range f.w.processes {
		silent := func(away span) bool { return away.holds() && time.Since(away.from) > memberLife }
		left := p.taking.Err() != nil && (!p.harmed.After(time.Now()) || time.Since(p.died) > memberLife)
		if p.Role == Worker && p.route == pool && !left && !silent(p.frozen) && !silent(p.cut) {
			members = append(members, p.Name)
		}
	}
	switch {
	case len(members) == 0:
		return ""
	case slices.Contains(members, preferred):
		return preferred
	}
	return members[f.dice.IntN(len(members))]
}

// LoseDisk takes a worker's private workspaces from under it.
func (p *Process) LoseDisk() {
	p.w.locked(func() {
		p.w.tracef("%s LOSES ITS DISK", p.Name)
		for _, s := range p.executor.Keeper.(*keeper).stays {
			s.folder, s.sound = nil, false
		}
	})
}

func (k *keeper) Visit(life, work context.Context, call *effect.Call, changing bool, run func(context.Context, string) *effect.Result) *effect.Result {
	work, cancel := context.WithCancel(work)
	defer cancel()
	w, name := k.w, k.w.attemptAt(call.Effect).name
	l, s := k.line("files of "+name), read(w, func() *stay { return k.join(call.Stay, cancel) })
	if s == nil {
		return &effect.Result{Tool: tool.Failure("The files have moved on.")}
	}
	if !l.enter(work, s) {
		return &effect.Result{Cancelled: true}
	}
	defer w.locked(func() { s.inside-- })
	v := &visit{stay: s, changing: changing, name: name}
	w.locked(func() { w.attempts[call.Effect].visit = v })
	result := run(work, "")
	if changing && !result.Cancelled {
		w.locked(func() { s.folder = s.folder.with(v.changes()) })
		if result.Files = l.snapshot(life, s); result.Files == nil {
			result.Tool.IsError = true
			w.locked(func() { v.undone = true })
		}
	}
	return result
}

// join returns nil for a call of an earlier stay. The lock must be held.
func (k *keeper) join(wanted *effect.Stay, cancel context.CancelFunc) *stay {
	s := k.stays[wanted.Workspace]
	if s != nil && s.number > wanted.Number {
		return nil
	}
	if s == nil || s.number < wanted.Number {
		for i := 0; s != nil && i < len(s.cancels); i++ {
			s.cancels[i]()
		}
		s = &stay{number: wanted.Number, latest: wanted.Settled}
		k.stays[wanted.Workspace] = s
	}
	s.cancels = append(s.cancels, cancel)
	return s
}

// await reports whether ready, which is called with the lock held, agreed before ctx ended.
func (l *line) await(ctx context.Context, ready func() bool) bool {
	for l.awake() && ctx.Err() == nil {
		if read(l.w, ready) {
			return true
		}
		sleep(ctx, turnEvery+l.jitter())
	}
	return false
}

// enter restores the folder if need be, once all calls have left it.
func (l *line) enter(ctx context.Context, s *stay) (entered bool) {
	turn := func() bool {
		if entered = s.sound; entered {
			s.inside++
		} else if s.busy || s.inside > 0 {
			return false
		}
		s.busy = s.busy || !entered
		return true
	}
	for l.await(ctx, turn) && !entered {
		err := l.transfer(ctx, func() error { return nil })
		l.w.locked(func() { s.folder, s.sound, s.busy = l.w.snapshots[s.latest.Root], err == nil, false })
	}
	return entered
}

// snapshot returns nil if the folder cannot be stored.
func (l *line) snapshot(ctx context.Context, s *stay) (taken *session.Snapshot) {
	var (
		w      = l.w
		folder changes
	)
	if !l.await(ctx, func() (free bool) {
		free, folder, s.busy = !s.busy, s.folder, true
		return free
	}) {
		return nil
	}
	root := fmt.Sprintf("%x", hash(strings.Join(folder, "\n")))
	err := l.transfer(ctx, func() error {
		if w.full {
			return session.ErrFull
		}
		w.snapshots[root] = folder
		return nil
	})
	w.locked(func() {
		if s.busy, s.sound = false, s.sound && err == nil; s.sound {
			s.latest = session.Snapshot{Number: s.latest.Number + 1, Root: root}
			taken = new(s.latest)
		}
	})
	return taken
}

// transfer stands for the reading or writing of packs, which takes a while and outlasts an outage.
func (l *line) transfer(ctx context.Context, serve func() error) error {
	sleep(ctx, l.jitter()*time.Duration(1<<read(l.w, func() int { return l.dice.IntN(14) })))
	for {
		_, err := jetStream(ctx, l, Read, func() (any, error) { return nil, serve() })
		if err == nil || errors.Is(err, session.ErrFull) || !effect.Pause(ctx) {
			return err
		}
	}
}
