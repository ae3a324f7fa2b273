package simulation

import (
	"slices"
	"strings"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
)

// A child is a subagent as the events show it.
type child struct {
	open, end *events.Event
	outlived  bool
}

// children returns a session's subagents by the name of their call.
func (h *history) children() map[string][]*child {
	byCall, byLane := map[string][]*child{}, map[string]*child{}
	type place struct {
		lane  string
		index int
	}
	calls := map[place]string{}
	for i := range h.events {
		switch e := &h.events[i]; {
		case e.Type == events.ToolExecutionStart:
			calls[place{e.Lane, e.CallIndex}] = callOf(e.Args).Name
		case e.Type == events.LaneOpen && e.ParentLane != "":
			call := calls[place{e.ParentLane, e.CallIndex}]
			byLane[e.Lane] = &child{open: e}
			byCall[call] = append(byCall[call], byLane[e.Lane])
		case e.Type == events.AgentEnd && byLane[e.Lane] != nil && byLane[e.Lane].end == nil:
			byLane[e.Lane].end = e
		case e.Type == events.ToolExecutionEnd:
			for _, c := range byCall[calls[place{e.Lane, e.CallIndex}]] {
				c.outlived = c.end == nil
			}
		}
	}
	return byCall
}

// judgeSubagent: a call has at most one child, which needs the call's approval, ends before the call does, and gives it its result.
func (w *World) judgeSubagent(h *history, call string, result *llm.Message, children []*child) {
	if len(children) == 0 {
		if !result.IsError {
			w.failf("subagent %s never started, but its result is %q", call, result.Text())
		}
		return
	}
	c := children[0]
	asked, approved := approval(h.events[:c.open.Sequence], call)
	switch {
	case len(children) > 1:
		w.failf("at most once: subagent %s started %d times", call, len(children))
	case asked && !approved:
		w.failf("approval: subagent %s started without one", call)
	case c.outlived:
		w.failf("subagent %s outlived its call", call)
	case !strings.Contains(string(result.Details), c.open.Lane), result.IsError == (c.end.Outcome == events.Completed),
		!result.IsError && result.Text() != c.end.Message.Text():
		w.failf("subagent %s ended as %s with %q, but its result is %q", call, c.end.Outcome, c.end.Message.Text(), result.Text())
	}
}

// sawSubagentStart checks that what holds a parent back holds back the requests and calls of its subagents.
func (w *World) sawSubagentStart(e *Execution, lane *trail) {
	if lane.aborted != 0 && lane.aborted <= e.ref.ID.Commit() {
		w.failf("abort: a subagent went on to %s after one was stored", e.Name)
	}
	if ask := lane.guarded; e.By.Role == Worker && ask != nil && (ask.All || slices.Contains(ask.Names, callOf(e.Args).Tool)) {
		if _, approved := approval(w.history(e.ref.Session).events, e.Name); !approved {
			w.failf("approval: a subagent started %s, for which its parent would have had to ask", e.Name)
		}
	}
}
