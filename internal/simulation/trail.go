package simulation

import (
	"bytes"
	"slices"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

// A trail is what the witness has made of one lane, commit by commit.
type trail struct {
	task
	name   string
	parent *trail
	// guarded is what needed approval in the parent when the subagent started.
	guarded *harness.Choice
	running bool
	// spent is what the run and its subagents have cost.
	spent float64
	// aborted is the last commit that stored an abort of the lane or of its ancestors.
	aborted uint64
}

// A task is what a lane was at when it declared an attempt.
type task struct {
	// opener is the type of the event that began its latest run, compaction or rewind, and since the sequence.
	opener events.Type
	since  uint64
	// summary counts the session's compactions and rewinds, and branch its lanes and rewinds, up to the lane's own last.
	summary, branch int
	overBudget      bool
}

// A stance is a lane's operation as one commit left it.
type stance struct {
	task
	lane  *trail
	state []byte
}

func (t *trail) ancestry(yield func(*trail) bool) {
	for ; t != nil && yield(t); t = t.parent {
	}
}

func (h *history) trail(lane string) *trail {
	if h.trails[lane] == nil {
		h.branches++
		h.trails[lane] = &trail{name: lane, task: task{branch: h.branches}}
	}
	return h.trails[lane]
}

func (h *history) settings(lane string) (settings harness.Settings) {
	if r := h.log.Registers[settingsRegister+lane]; r != nil {
		_ = codec.Unmarshal(r.Data, &settings) // The judge reports what cannot be read.
	}
	return settings
}

// follow takes in the bookings and events of the latest commit.
func (h *history) follow(rows []session.UsageRow, stored []events.Event) {
	for _, row := range rows {
		if lane := h.trail(row.Lane); lane.running && row.Usage.Cost != nil {
			for payer := range lane.ancestry {
				payer.spent += *row.Usage.Cost
			}
		}
	}
	for i := range stored {
		switch e, t := &stored[i], h.trail(stored[i].Lane); e.Type {
		case events.LaneOpen:
			if e.ParentLane != "" {
				t.parent, t.guarded = h.trail(e.ParentLane), h.settings(e.ParentLane).Ask
			}
		case events.AgentStart:
			t.opener, t.since, t.running, t.spent = e.Type, e.Sequence, true, 0
		case events.AgentEnd:
			t.running = false
		case events.CompactionStart, events.RewindStart:
			h.summaries++
			t.opener, t.since, t.summary = e.Type, e.Sequence, h.summaries
		case events.RewindEnd:
			h.branches++
			t.branch = h.branches
		}
	}
	for name, t := range h.trails {
		if r := h.log.Registers[operationRegister+name]; r != nil {
			t.overBudget = h.overBudget(t)
			h.stances[h.log.Commits] = append(h.stances[h.log.Commits], stance{task: t.task, lane: t, state: r.Data})
		}
	}
}

func (h *history) overBudget(lane *trail) bool {
	for payer := range lane.ancestry {
		if payer.running && payer.spent > 0 {
			if budget := h.settings(payer.name).Budget; budget != nil && *budget > 0 && payer.spent >= *budget {
				return true
			}
		}
	}
	return false
}

// abort notes that the latest commit has stored an abort.
func (h *history) abort(lane string) {
	aborted := h.trail(lane)
	for _, t := range h.trails {
		if slices.Contains(slices.Collect(t.ancestry), aborted) {
			t.aborted = h.log.Commits
		}
	}
}

// declarer returns the operation that has an attempt, in the commit that its id names.
func (h *history) declarer(id effect.ID) stance {
	for _, s := range h.stances[id.Commit()] {
		if bytes.Contains(s.state, []byte(id)) {
			return s
		}
	}
	return stance{lane: new(trail)}
}
