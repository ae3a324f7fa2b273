package simulation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
)

// judge checks the promises of a World that has come to rest.
func (w *World) judge() {
	w.mu.Lock()
	defer w.mu.Unlock()
	executions := map[string][]*Execution{}
	for _, e := range w.executions {
		executions[e.Name] = append(executions[e.Name], e)
	}
	for id, h := range w.histories {
		if !h.spoiled {
			w.judgeLanes(id, h, executions)
			w.judgeFacts(id, h)
			w.judgeFiles(id, h)
			w.judgeLog(id, h)
		}
	}
	for _, list := range executions {
		w.judgeRepeats(list)
	}
	for _, e := range w.executions {
		w.judgeResult(e)
		if p := w.promises[string(e.ref.ID)]; p != nil {
			w.judgePromise(string(e.ref.ID), p)
		}
	}
}

func (w *World) judgeLanes(id string, h *history, executions map[string][]*Execution) {
	lanes, err := harness.Lanes(&h.log.State)
	if err != nil {
		w.failf("session %s: %v", id, err)
	}
	if i := slices.IndexFunc(lanes, func(lane harness.LaneStatus) bool { return lane.Running }); i >= 0 {
		w.failf("progress: an operation of %s/%s has neither ended nor an owner", id, lanes[i].Name)
		return
	}
	for _, lane := range lanes {
		h.trail(lane.Name) // One that has only been appended to has no events.
	}
	added := map[string][]llm.Message{}
	for name := range h.trails {
		k := w.judgeWalk(h, name)
		// The registers forget subagents that ended long ago.
		if i := slices.IndexFunc(lanes, func(lane harness.LaneStatus) bool { return lane.Name == name }); i >= 0 {
			k.reach(lanes[i].Leaf)
			k.messages = slices.Concat(k.messages, lanes[i].Steering, lanes[i].FollowUps)
		}
		added[name] = k.messages
		w.judgeRuns(h, name, executions)
		w.judgeEvents(id, name)
	}
	for _, l := range w.lanes {
		if l.Session == id {
			w.judgeCommands(l, added[l.Name])
		}
	}
	w.judgeOperations(id, h)
}

// judgeOperations: each accepted compaction, rewind, entry and fact happened once, and no refused one did.
func (w *World) judgeOperations(id string, h *history) {
	type deed struct {
		kind        harness.CommandKind
		lane, entry string
		fact        session.Fact
	}
	owed, counted := map[deed]int{}, map[string]bool{}
	for _, l := range w.lanes {
		for _, o := range l.orders {
			if l.Session != id || counted[o.ID] || o.reply.Err() != nil {
				continue
			}
			switch counted[o.ID] = true; o.Kind {
			case harness.Compact, harness.Rewind, harness.AddEntry:
				owed[deed{kind: o.Kind, lane: l.Name, entry: cmp.Or(o.Entry, o.reply.Entry)}]++
			case harness.SetFact:
				owed[deed{kind: o.Kind, fact: o.Fact}]++
			}
		}
	}
	for i := range h.events {
		switch e := &h.events[i]; {
		case e.Type == events.CompactionStart && e.Trigger == events.Manual:
			owed[deed{kind: harness.Compact, lane: e.Lane}]--
		case e.Type == events.RewindStart:
			owed[deed{kind: harness.Rewind, lane: e.Lane, entry: e.EntryID}]--
		case e.Type == events.EntryAdd:
			owed[deed{kind: harness.AddEntry, lane: e.Lane, entry: e.EntryID}]--
		case e.Type == events.FactUpdate:
			owed[deed{kind: harness.SetFact, fact: factOf(e)}]--
		}
	}
	for what, missing := range owed {
		if missing != 0 {
			w.failf("exactly once: in %s, %+v was accepted %+d times more than it was done", id, what, missing)
		}
	}
}

// judgeCommands: each accepted message is consumed or queued exactly once, in its turn, and no refused one is.
func (w *World) judgeCommands(l *Lane, messages []llm.Message) {
	places := map[string][]int{}
	for i := range messages {
		if m := &messages[i]; m.Role == llm.RoleUser {
			places[m.Text()] = append(places[m.Text()], i)
		}
	}
	var accepted []*order
	for _, o := range l.orders {
		if len(o.Messages) == 0 || unstored(o.reply) {
			continue
		}
		want := 0
		if o.reply.Err() == nil {
			want = 1
		}
		at := places[o.Messages[0].Text()]
		if len(at) != want {
			w.failf("exactly once: %s/%s has the message of %s %d times; its reply was %+v", l.Session, l.Name, o.ID, len(at), o.reply)
		}
		if len(at) != 1 {
			continue
		}
		for _, earlier := range accepted {
			// Steering overtakes follow-ups, and a prompt whatever was left queued.
			ordered := earlier.Queue == o.Queue || earlier.Kind == harness.Prompt
			if ordered && !earlier.answered.After(o.sent) && places[earlier.Messages[0].Text()][0] > at[0] {
				w.failf("in order: in %s/%s, %s overtook %s", l.Session, l.Name, o.ID, earlier.ID)
			}
		}
		accepted = append(accepted, o)
	}
}

// judgeRuns: each call has one result, its own, in order; each reply answers its whole context;
// and no request waits for more than one compaction of each kind.
func (w *World) judgeRuns(h *history, lane string, executions map[string][]*Execution) {
	var (
		open  []llm.Block
		tried []events.Trigger
	)
	for i := range h.events {
		e := &h.events[i]
		switch m := e.Message; {
		case e.Lane != lane:
		case e.Type == events.CompactionStart && e.Trigger != events.Manual:
			if slices.Contains(tried, e.Trigger) {
				w.failf("never a loop: one request of lane %s had the compactions %v, and then another", lane, tried)
			}
			tried = append(tried, e.Trigger)
		case e.Type == events.AgentEnd && len(open) > 0, e.Type == events.MessageEnd && (m.Role == llm.RoleToolResult) != (len(open) > 0):
			w.failf("one result each: event %d, a %s of lane %s, comes when %d calls are open", e.Sequence, e.Type, lane, len(open))
			return
		case e.Type != events.MessageEnd:
		case m.Role == llm.RoleToolResult:
			if call := callOf(open[0].Arguments); call.Tool == harness.SubagentTool {
				w.judgeSubagent(h, call.Name, m, h.children()[call.Name])
			} else {
				w.judgeCall(call, m, executions[call.Name])
			}
			open = open[1:]
		case m.Failed():
			tried = nil
		case m.Role == llm.RoleAssistant:
			open, tried = m.ToolCalls(), nil
			before := Outline(h.context(h.log.Entry(e.EntryID).ParentID))
			if by := signer(m, executions[m.Text()]); by == nil || !slices.Equal(by.request, before) {
				w.failf("reply %s does not answer the context %q: %+v", m.Text(), before, by)
			}
		}
	}
}

func (e *Execution) signed(m *llm.Message) bool {
	id := string(e.ref.ID)
	return m.Provider == id || strings.Contains(string(m.Details), id) || m.IsError && strings.HasSuffix(m.Text(), id)
}

// signer returns the execution that made m, or nil.
func signer(m *llm.Message, executions []*Execution) *Execution {
	if i := slices.IndexFunc(executions, func(e *Execution) bool { return e.signed(m) }); i >= 0 {
		return executions[i]
	}
	return nil
}

// judgeCall: a result is the call's own, or rightly says that it was interrupted or never ran.
func (w *World) judgeCall(call Call, result *llm.Message, executions []*Execution) {
	if call.Tool != Safe && len(executions) > 1 {
		w.failf("at most once: call %s started %d times", call.Name, len(executions))
	}
	switch {
	case Interrupted(result):
		if !w.claimantHarmed(call.Name) && !w.overran(call.Name) {
			w.failf("nothing is interrupted: call %s was, though no harm came to its worker", call.Name)
		}
	case len(executions) > 0 && signer(result, executions) == nil:
		w.failf("call %s started, but its result is %q", call.Name, result.Text())
	case len(executions) == 0 && !result.IsError:
		w.failf("call %s never started, but its result is %q", call.Name, result.Text())
	}
}

// unharmed reports whether an executor has had no fault of its own since an effect was first sent.
func (w *World) unharmed(p *Process, ref effect.Ref) bool {
	return p.harmed.Before(w.attempts[ref].born)
}

func (w *World) claimantHarmed(call string) bool {
	for ref, claim := range w.claims {
		harmed := func(p *Process) bool { return p.Name == claim.Executor && (w.stormy || !w.unharmed(p, ref)) }
		if w.attempts[ref].call == call && slices.ContainsFunc(w.processes, harmed) {
			return true
		}
	}
	return false
}

// overran reports whether a call was scripted to outlast its timeout, which the workers here do not enforce.
func (w *World) overran(name string) bool {
	return slices.ContainsFunc(w.executions, func(e *Execution) bool {
		if e.Name != name || e.Args == nil {
			return false
		}
		call := callOf(e.Args)
		return slices.ContainsFunc(w.tools, func(s tool.Spec) bool { return s.Name == call.Tool && s.Timeout > 0 && call.Takes > s.Timeout })
	})
}

// judgeRepeats: a request or a safe call is made again only if the provider or the executor failed.
func (w *World) judgeRepeats(executions []*Execution) {
	unexcused := map[uint64]int{}
	for _, e := range executions {
		if !e.failed && !w.stormy && w.unharmed(e.By, e.ref) {
			// A resume asks again for a reply that was aborted.
			run := w.attempts[e.ref].task.since
			if unexcused[run]++; unexcused[run] == 2 {
				w.failf("nothing is repeated: %s ran twice in healthy processes", e.Name)
			}
		}
	}
}

// judgeResult: a result that got out is recorded once, in the transcript or beside it, and booked once.
func (w *World) judgeResult(e *Execution) {
	a, h := w.attempts[e.ref], w.history(e.ref.Session)
	if !a.stored && w.unharmed(e.By, e.ref) {
		w.failf("results are kept: that of %s (%s) was neither confirmed nor parked by %s", e.Name, a.name, e.By.Name)
	}
	if booked := w.booked(e.ref); a.stored && !sameUsage(booked, a.spent) || booked.Input > a.spent.Input || booked.Output > a.spent.Output {
		w.failf("booked once: %s (%s) spent %+v, and the ledger has %+v", e.Name, a.name, a.spent, booked)
	}
	records := 0
	for i := range h.events {
		if event := &h.events[i]; event.Type == events.MessageEnd && e.signed(event.Message) || event.Type == events.LateResult && e.signed(event.Result) {
			records++
		}
	}
	if records > 1 || records == 0 && a.stored && whole(a.result) && e.summary == nil {
		w.failf("results are kept: that of %s (%s) is recorded %d times", e.Name, a.name, records)
	}
}

// whole reports whether a result has more to record than its usage.
func whole(r *effect.Result) bool { return r.Err() == nil && r.Reply.StopReason != llm.StopDeferred }

// closes pairs each event that ends something with the one that starts it.
var closes = map[events.Type]events.Type{
	events.AgentEnd: events.AgentStart, events.TurnEnd: events.TurnStart,
	events.MessageEnd: events.MessageStart, events.ToolExecutionEnd: events.ToolExecutionStart,
	events.CompactionEnd: events.CompactionStart, events.RewindEnd: events.RewindStart,
}

// judgeEvents: whatever failed, each start has its end, inside the run and the turn that it began in.
func (w *World) judgeEvents(id, lane string) {
	var open []events.Type
	for _, e := range w.history(id).events {
		switch start, ends := closes[e.Type]; {
		case e.Lane != lane:
		case ends && len(open) > 0 && open[len(open)-1] == start:
			open = open[:len(open)-1]
		case e.Type == events.AgentStart && len(open) == 0, e.Type == events.TurnStart && len(open) == 1,
			e.Type == events.MessageStart && len(open) == 2, e.Type == events.ToolExecutionStart && len(open) >= 2,
			(e.Type == events.RewindStart || e.Trigger == events.Manual) && !ends && len(open) == 0,
			e.Type == events.CompactionStart && e.Trigger != events.Manual && len(open) == 3:
			open = append(open, e.Type)
		case ends, strings.HasSuffix(string(e.Type), "_start"):
			w.failf("the events close: event %d of %s is %s, inside %v", e.Sequence, id, e.Type, open)
			return
		}
	}
	if len(open) > 0 {
		w.failf("the events close: in %s/%s, %v never end", id, lane, open)
	}
}

// judgeLog: the events have no gap and were all published, and the checkpoint agrees with the log.
func (w *World) judgeLog(id string, h *history) {
	for i := range h.events {
		if e := &h.events[i]; e.Sequence != uint64(i+1) || !h.published[e.Sequence] {
			w.failf("no gaps: event %d of %s has sequence %d, and published is %v", i+1, id, e.Sequence, h.published[e.Sequence])
		}
	}
	state, err := session.ReadState(context.Background(), &w.log, id)
	if err != nil || state.Commits != h.log.Commits || len(state.Registers) != len(h.log.Registers) {
		w.failf("the checkpoint of %s leads to %+v (%v), but the log to %+v", id, state, err, h.log.State)
	}
	if _, err := harness.Verify(context.Background(), &w.log, id); err != nil && !errors.Is(err, harness.ErrNotFound) {
		w.failf("session %s does not verify: %v", id, err)
	}
}
