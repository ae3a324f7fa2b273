package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
)

// A story ends with the same transcript whenever its commands arrive, within the few seconds that one fault can cost.
type story struct {
	name    string
	options Options
	tell    func(*Lane)
	want    []string
}

// meanwhile is longer than a takeover, and shorter than a silence.
const meanwhile = 8 * time.Second

var stories = []story{
	{
		name: "parallel tools",
		tell: func(l *Lane) {
			l.Prompt("go",
				Turn{Calls: []Call{{Tool: Never, Takes: 5 * time.Second}, {Tool: Safe, Takes: time.Second}, {Tool: Prepared}}},
				Turn{Takes: time.Second, Calls: []Call{{Tool: Never, Takes: time.Second}}})
		},
		want: []string{
			"user: go", "assistant: go.0", "toolResult: go.0.0 is done", "toolResult: go.0.1 is done", "toolResult: go.0.2 is done",
			"assistant: go.1", "toolResult: go.1.0 is done", "assistant: go.2",
		},
	},
	{
		name: "steering",
		tell: func(l *Lane) {
			l.Prompt("go", Turn{Calls: []Call{{Tool: Never, Takes: 12 * time.Second}}})
			l.Await(events.ToolExecutionStart)
			l.Enqueue(loop.FollowUp, "later")
			l.Enqueue(loop.Steering, "now", Turn{Calls: []Call{{Tool: Never}}})
		},
		want: []string{
			"user: go", "assistant: go.0", "toolResult: go.0.0 is done",
			"user: now", "assistant: now.0", "toolResult: now.0.0 is done", "assistant: now.1", "user: later", "assistant: later.0",
		},
	},
	{
		name: "abort of a tool",
		tell: func(l *Lane) {
			l.Prompt("go", Turn{Calls: []Call{{Tool: Never}, {Tool: Never, Takes: time.Hour}}})
			l.Await(events.ToolExecutionStart)
			time.Sleep(meanwhile)
			l.Abort()
		},
		want: []string{"user: go", "assistant: go.0", "toolResult: go.0.0 is done", "toolResult: go.0.1 was stopped", "assistant: aborted"},
	},
	{
		name: "abort of a reply",
		tell: func(l *Lane) {
			l.Prompt("go", Turn{Takes: time.Hour})
			time.Sleep(meanwhile)
			l.Abort()
			l.Await(events.AgentEnd)
			l.Prompt("again")
		},
		want: []string{"user: go", "assistant: aborted", "user: again", "assistant: again.0"},
	},
	{
		name: "abort of a queued call",
		tell: func(l *Lane) {
			w := l.client.w
			l.Prompt("go", Turn{Takes: time.Second, Calls: []Call{{Tool: Never}}})
			w.Started("go.0")
			for _, worker := range w.Serving(Worker) {
				worker.Drain()
			}
			l.Await(events.ToolExecutionStart)
			l.Abort()
			l.Await(events.AgentEnd)
			w.Start(Worker)
		},
		want: []string{"user: go", "assistant: go.0", "toolResult: The run was aborted before this call started, so it did not run.", "assistant: aborted"},
	},
	{
		name: "result without an owner",
		tell: func(l *Lane) {
			w := l.client.w
			l.Prompt("go", Turn{Calls: []Call{{Tool: Never, Takes: time.Second}}})
			l.Await(events.ToolExecutionStart)
			for _, orchestrator := range w.Serving(Orchestrator) {
				orchestrator.Kill()
			}
			time.Sleep(meanwhile)
			w.Start(Orchestrator, Orchestrator)
		},
		want: []string{"user: go", "assistant: go.0", "toolResult: go.0.0 is done", "assistant: go.1"},
	},
	{
		name: "approvals",
		tell: func(l *Lane) {
			l.Send(harness.Command{Kind: harness.Configure, Settings: harness.Settings{Ask: &harness.Choice{Names: []string{Never}}}})
			l.Prompt("go", Turn{Calls: []Call{{Tool: Never}, {Tool: Safe}, {Tool: Never}}})
			l.Await(events.ApprovalRequest)
			time.Sleep(meanwhile)
			asked := l.Events(events.ApprovalRequest)
			l.Answer(harness.Deny, asked[1].ApprovalID, "")
			l.Answer(harness.Approve, asked[0].ApprovalID, "")
		},
		want: []string{
			"user: go", "assistant: go.0", "toolResult: go.0.0 is done", "toolResult: go.0.1 is done",
			"toolResult: The user denied this call, so it did not run.", "assistant: go.1",
		},
	},
	{
		name: "retry",
		tell: func(l *Lane) {
			l.Prompt("go", Turn{Failures: []llm.Error{{Kind: llm.ErrorOverloaded}, {Kind: llm.ErrorRateLimit}}, Calls: []Call{{Tool: Never}}})
		},
		want: []string{"user: go", "assistant: go.0", "toolResult: go.0.0 is done", "assistant: go.1"},
	},
	{
		name: "deferred reply",
		tell: func(l *Lane) { l.Prompt("go", Turn{Defers: 1500 * time.Millisecond}) },
		want: []string{"user: go", "assistant: go.0"},
	},
	{
		name: "abort of a deferred reply",
		tell: func(l *Lane) {
			l.Prompt("go", Turn{Defers: time.Hour})
			l.Await(events.Deferred)
			time.Sleep(500 * time.Millisecond)
			l.Abort()
		},
		want: []string{"user: go", "assistant: aborted"},
	},
	{
		name: "compaction", options: Options{Window: 2000, Listed: true},
		tell: func(l *Lane) { l.Prompt("go"+strings.Repeat(" ", 6400), Turn{Calls: []Call{{Tool: Never}}}) },
		want: []string{"user: s-summary1-of-1-and-more", "assistant: go.0", "toolResult: go.0.0 is done", "assistant: go.1"},
	},
	{
		name: "overflow whose summary is cut off", options: Options{Summaries: func(string) Turn { return Turn{CutOff: true} }},
		tell: func(l *Lane) {
			overflows := slices.Repeat([]llm.Error{{Kind: llm.ErrorContextOverflow}}, 2)
			l.Send(harness.Command{Kind: harness.Append, Messages: []llm.Message{llm.User("earlier")}})
			l.Prompt("go", Turn{Failures: overflows})
		},
		want: []string{"user: earlier", "user: go", "assistant: error context_overflow"},
	},
	{
		name: "compaction on demand, and a rewind past it",
		tell: func(l *Lane) {
			l.Send(harness.Command{Kind: harness.Append, Messages: []llm.Message{llm.User("one"), llm.User("two"), llm.User("three")}})
			l.Send(harness.Command{Kind: harness.Compact})
			l.Await(events.CompactionEnd)
			l.Send(harness.Command{Kind: harness.Rewind, Entry: l.Entries()[0].ID, Summarize: true})
		},
		want: []string{"user: one", "user: s-summary2-of-3"},
	},
	{
		name: "subagents",
		tell: func(l *Lane) {
			l.Send(harness.Command{Kind: harness.Configure, Settings: harness.Settings{Subagents: anyAgent, Ask: &harness.Choice{Names: []string{Never}}}})
			l.Prompt("go", Turn{Calls: []Call{subagent(Turn{Calls: []Call{{Tool: Never}}}), subagent()}})
			l.client.w.Until("a subagent to ask", func() bool { return len(l.Status().Approvals) > 0 })
			l.Answer(harness.Approve, l.Status().Approvals[0].ID, "")
		},
		want: []string{"user: go", "assistant: go.0", "toolResult: go.0.0.1", "toolResult: go.0.1.0", "assistant: go.1"},
	},
	{
		name: "abort of a subagent's subagent",
		tell: func(l *Lane) {
			l.Send(harness.Command{Kind: harness.Configure, Settings: harness.Settings{Subagents: anyAgent}})
			l.Prompt("go", Turn{Calls: []Call{subagent(Turn{Calls: []Call{subagent(Turn{Takes: time.Hour})}})}})
			l.client.w.Started("go.0.0.0.0.0")
			l.Abort()
		},
		want: []string{"user: go", "assistant: go.0", "toolResult: The subagent was aborted, and may have done part of the task.", "assistant: aborted"},
	},
	{
		// Each request is more than one message holds, so a gateway takes it in pieces.
		name: "large payload",
		tell: func(l *Lane) {
			l.Prompt("go"+strings.Repeat(" ", messageRoom), Turn{Calls: []Call{{Tool: Never, Padding: messageRoom}}})
		},
		want: []string{
			fmt.Sprintf("user: go (%d bytes)", 2+messageRoom), "assistant: go.0",
			fmt.Sprintf("toolResult: go.0.0 is done (%d bytes)", 14+messageRoom), "assistant: go.1",
		},
	},
}

var anyAgent = &harness.Choice{All: true}

func subagent(script ...Turn) Call { return Call{Tool: harness.SubagentTool, Script: script} }

// points are the messages that decide something.
var points = []Kind{Commit, Dispatch, Claim, Confirm, Ack, Offer, Take, Grant, Result, Reply, Signal, Release, Withdraw, Park, Unpark, Timer, Ring}

// TestEveryCrashPoint harms each such message of each story, in each way, before it
// takes effect and after. The World's judge decides whether an interruption is right.
func TestEveryCrashPoint(t *testing.T) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			calm, sample := s.play(t, nil), rand.New(rand.NewPCG(1, 0))
			for _, kind := range points {
				for n := 1; n <= calm.Sent(kind); n++ {
					for _, harm := range []Harm{Fail, Crash, Pause} {
						for _, after := range []bool{false, true} {
							if trap := (Trap{Kind: kind, N: n, Harm: harm, After: after}); sample.Uint64N(thinning()) == 0 {
								t.Run(trap.String(), func(t *testing.T) { s.play(t, &trap) })
							}
						}
					}
				}
			}
		})
	}
}

func (s *story) play(t *testing.T, trap *Trap) (world *World) {
	Run(t, s.options, func(t *testing.T, w *World) {
		world = w
		w.Start(Orchestrator, Orchestrator, Worker, Worker, Gateway, Gateway)
		if trap != nil {
			w.Set(*trap)
		}
		lane := w.Lane("s", session.MainLane)
		s.tell(lane)
		w.Rest()
		if w.Armed() {
			t.Fatal("the trap never sprang")
		}
		got := Outline(lane.Transcript())
		same := func(got, want string) bool {
			// A compaction's copy of a result has only its text.
			interrupted := got == "toolResult: interrupted" || strings.HasPrefix(got, "toolResult: This call was interrupted")
			return got == want || trap != nil && interrupted && strings.HasPrefix(want, "toolResult: ")
		}
		if !slices.EqualFunc(got, s.want, same) {
			t.Errorf("transcript = %q\nwant %q", got, s.want)
		}
	})
	return world
}
