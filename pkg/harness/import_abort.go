package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
)

var errExported = errors.New("the session was exported before this was done")

// abortAll ends a draft's operations as an owner would after an abort, so that accepted messages and
// finished results reach the transcript, and the events close. Nothing is asked of any process:
// the original may yet run what is pending, and claims do not travel, so the copy never may.
func abortAll(ctx context.Context, draft *session.Draft) (aborted []string, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the state of an operation makes no sense: %v", p)
		}
	}()
	log := draft.Session()
	o := newOwner(ctx, new(Config), Wake{}, log, nil)
	defer o.stop()
	aborted = named(log.Registers, opPrefix)
	for _, name := range aborted {
		l, err := o.lane(name)
		if err != nil {
			return nil, err
		}
		if err := checkCallers(l); err != nil {
			return nil, fmt.Errorf("lane %.140q: %w", name, err)
		}
	}
	for _, l := range o.lanes {
		if l.caller != nil {
			continue
		}
		// A subagent ends before the call that waits for it.
		for _, member := range slices.Backward(o.family(l)) {
			if err := o.abortAlone(member); err != nil {
				return nil, fmt.Errorf("lane %.140q: %w", member.name, err)
			}
		}
	}
	for _, name := range named(log.Registers, "op.") {
		o.set("op."+name, nil)
	}
	if o.draft.Empty() {
		return nil, nil
	}
	o.sealJournal()
	return aborted, draft.Commit(time.Now(), &o.draft)
}

// checkCallers keeps a file from making lanes wait for each other in a circle.
func checkCallers(l *lane) error {
	depth := 0
	for above := range l.ancestry {
		if above.op == nil || depth > maxDepth {
			return errors.New("its operation is a subagent's that no run has started")
		}
		depth++
	}
	return nil
}

func (o *owner) abortAlone(l *lane) error {
	if o.abort(l, ""); l.op.Summary != nil {
		o.endSummary(l, nil)
	}
	for l.machine.Running() {
		step, ok := l.machine.Next(time.Now())
		if pending := l.machine.Pending(); !ok && len(pending) > 0 {
			step = l.machine.Resolve(time.Now(), pending[0], l.exportedOutcome(pending[0]))
		} else if !ok {
			return errors.New("its operation waits for nothing")
		}
		o.absorb(l, step)
	}
	l.op, l.dirty = nil, true
	o.save(l)
	return nil
}

func (l *lane) exportedOutcome(e loop.Effect) *loop.Outcome {
	switch e.Kind {
	case loop.Equip:
		outcome := &loop.Outcome{System: l.settings.System, Opens: l.op.Opens, Tools: []tool.Tool{}}
		for _, spec := range l.tools {
			outcome.Tools = append(outcome.Tools, tool.Tool{Spec: spec})
		}
		return outcome
	case loop.Refresh:
		return new(loop.Outcome)
	case loop.CheckArguments:
		return &loop.Outcome{Err: loop.ErrNotStarted}
	case loop.RunTool:
		return interrupted("the session was exported before it had a result", "", "")
	}
	return &loop.Outcome{Err: errExported}
}
