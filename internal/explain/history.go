package explain

import (
	"context"
	"fmt"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

// A history divides a lane's commits into runs, and keeps only those that a report needs.
type history struct {
	*Options
	log *session.Session
	// lanes are those that the registers have now. A subagent's may have left them, which hasLane allows for.
	lanes   []harness.LaneStatus
	hasLane bool

	runs int
	// open has not ended, and chosen was asked for.
	open, chosen *record
}

func newHistory(o *Options) *history {
	return &history{Options: o, log: session.New(o.Store, o.Session)}
}

func (h *history) exists() bool { return len(h.lanes) > 0 }

func (h *history) catchUp(ctx context.Context) (err error) {
	for c, err := range h.log.ReadCommits(ctx) {
		if err != nil {
			return err
		}
		h.log.DropEntries()
		if err := h.take(c); err != nil {
			return fmt.Errorf("commit %d: %w", h.log.Commits, err)
		}
	}
	if h.log.Unfinished {
		return session.ErrUnfinished
	}
	h.lanes, err = harness.Lanes(&h.log.State)
	for i := range h.lanes {
		h.hasLane = h.hasLane || h.lanes[i].Name == h.Lane
	}
	return err
}

func (h *history) take(c *session.Commit) error {
	if c.Resets {
		h.runs, h.open, h.chosen, h.hasLane = 0, nil, nil, false
	}
	moved, err := harness.Positions(&h.log.State, c)
	if err != nil {
		return err
	}
	at := moment{h.log.Updated.UTC(), h.log.Commits}
	for i := range c.Events {
		// One commit may hold all of a run, or the end of one and the start of the next.
		e := &c.Events[i]
		if e.Lane == h.Lane && e.Type == events.AgentStart {
			h.begin(harness.Prompt, at)
		}
		if h.open != nil && h.open.hear(e, at) {
			h.open = nil
		}
	}
	for i := range moved {
		// A run has no event until a worker has named its tools.
		if p := &moved[i]; p.Lane == h.Lane && p.Operation != "" {
			h.begin(p.Operation, at)
		}
	}
	if h.open != nil {
		h.open.move(moved, at)
	}
	for i := 0; h.chosen != nil && i < len(c.Usage); i++ {
		h.chosen.book(&c.Usage[i])
	}
	return nil
}

func (h *history) begin(operation harness.CommandKind, at moment) {
	if h.open != nil {
		return
	}
	h.runs++
	h.open, h.hasLane = newRecord(h.Lane, Run{Number: h.runs, Operation: operation, Start: at.time}), true
	if h.Run == 0 || h.Run == h.runs {
		h.chosen = h.open
	}
}
