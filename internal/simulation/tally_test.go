package simulation

import (
	"cmp"
	"sync"
	"testing"

	"github.com/pinion/pinion/pkg/events"
)

// A tally counts what happened in many runs, to show that the seeds reach the hard cases.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *tally) add(w *World) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	for _, kind := range []Kind{Commit, Claim, Withdraw, Park} {
		c.counts[string(kind)] += w.sent[kind]
	}
	for _, h := range w.histories {
		c.addFiles(h)
		for i := range h.events {
			e := &h.events[i]
			if e.Type == events.ApprovalAnswer && e.RootLane != "" {
				c.counts["subagent approval"]++
			}
			if e.Type == events.Takeover && h.trail(e.Lane).parent != nil {
				c.counts["subagent takeover"]++
			}
			switch e.Type {
			case events.Takeover, events.Retry, events.LateResult, events.Waiting, events.ApprovalAnswer, events.FactUpdate, events.EntryAdd:
				c.counts[string(e.Type)]++
			case events.AgentEnd:
				if h.trail(e.Lane).parent != nil {
					c.counts["subagent "+string(e.Outcome)]++
				} else {
					c.counts[string(e.Outcome)]++
				}
			case events.CompactionEnd, events.RewindEnd:
				c.counts[cmp.Or(string(e.Trigger), "rewind")+" "+string(e.Outcome)]++
			case events.ToolExecutionEnd:
				if Interrupted(e.Result) {
					c.counts["interrupted"]++
				}
			}
		}
	}
}

func (c *tally) addFiles(h *history) {
	for _, v := range h.files.visits {
		switch {
		case v.lost != 0 && len(v.changes().without(h.files.may)) > 0:
			c.counts["change lost"]++
		case v.undone:
			c.counts["change undone"]++
		default:
			c.counts["change"]++
		}
	}
	for i := range h.events {
		if e := &h.events[i]; e.Type == events.RewindEnd && e.FilesNumber > 0 {
			c.counts["files rewound"]++
		}
	}
}

func (c *tally) requireAll(t *testing.T) {
	for _, what := range []string{
		"withdraw", "park", "takeover", "retry", "late_result", "waiting", "approval_answer", "interrupted", "completed", "failed", "aborted",
		"threshold completed", "threshold failed", "overflow completed", "overflow failed", "manual completed", "manual failed",
		"rewind completed", "rewind failed", "fact_update", "entry_add", "stopped",
		"subagent completed", "subagent failed", "subagent aborted", "subagent stopped", "subagent approval", "subagent takeover",
		"change", "change lost", "change undone", "files rewound",
	} {
		if c.counts[what] == 0 {
			t.Errorf("no seed led to %s, so the simulation proves nothing about it", what)
		}
	}
}
