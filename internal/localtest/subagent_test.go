package localtest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/tool"
)

var mayDelegate = harness.Settings{Subagents: &harness.Choice{All: true}}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

func handing(agent, task string) llm.Block {
	return llm.ToolCall("for-"+task, harness.SubagentTool, fmt.Sprintf(`{"task":%q,"agent":%q}`, task, agent))
}

// wantIdleLanes returns the lanes of a session that has so many, none of them running.
func wantIdleLanes(t *testing.T, lane *harness.Lane, want int) []harness.LaneStatus {
	t.Helper()
	lanes, err := lane.Lanes(t.Context())
	must(t, err)
	if running := slices.ContainsFunc(lanes, func(l harness.LaneStatus) bool { return l.Running }); running || len(lanes) != want {
		t.Fatalf("%d lanes, running: %v; want %d idle ones", len(lanes), running, want)
	}
	return lanes
}

func TestSubagentIsACopyOrANamedAgentWithItsOwnContext(t *testing.T) {
	promptly(t, func(t *testing.T) {
		w, model := newOutside(), byCue(map[string]llm.Message{
			"secret": llmtest.Reply(handing("self", "copy"), handing("reader", "named"), handing("writer", "denied")),
			"copy":   llmtest.Say("the copy's"), "named": calls("push a"), "a": llmtest.Say("the reader's"),
		})
		lane := open(t, harness.Options{
			Model: model, Tools: w.tools(nil), Agents: harness.Agents{"reader": reader, "writer": {}},
			Settings: harness.Settings{System: new("Be kind."), Subagents: only("self", "reader")},
		}).Session("s")
		wantAnswer(t, lane, prompt("secret"), "done")

		if req := model.at(t, "copy"); textOf(req) != "Be kind.\ncopy\n" || req.Model != "m" || !slices.Equal(offered(req), offered(model.at(t, "secret"))) {
			t.Errorf("the copy's request is %.300v", req)
		}
		if req := model.at(t, "named"); textOf(req) != "Only read.\nnamed\n" || req.Model != "small" || !slices.Equal(offered(req), []string{"look"}) || w.started("a") != 0 {
			t.Errorf("the reader's request is %.300v, and the starts are %v", req, w.starts)
		}
		if got := texts(t, lane); got[2] != "the copy's" || got[3] != "the reader's" || !model.resultAt(t, "for-denied").IsError {
			t.Errorf("transcript = %q, want two answers and a failure", got)
		}
		for _, child := range wantIdleLanes(t, lane, 3)[1:] {
			if child.Parent != "main" {
				t.Errorf("lane %s has the parent %q", child.Name, child.Parent)
			}
		}
	})
}

// holding starts a run whose children each wait at a gate, and returns once all is still.
func holding(t *testing.T, replies map[string]llm.Message, children ...string) (*harness.Harness, *gate) {
	g := newGate("hold", tool.ReplayNever)
	for _, task := range children {
		replies[task] = llmtest.Call("hold", "{}")
	}
	h := open(t, harness.Options{Model: byCue(replies), Tools: []tool.Tool{g.tool}, Settings: mayDelegate})
	send(t, h.Session("s"), prompt("go"))
	synctest.Wait()
	return h, g
}

func TestEightSubagentsRunAtOnceAndTheRestWaitTheirTurn(t *testing.T) {
	promptly(t, func(t *testing.T) {
		tasks := numbered("task", 11)
		h, g := holding(t, map[string]llm.Message{"go": delegating(tasks...)}, tasks...)
		atOnce := len(g.started)
		close(g.opened)
		if wantAnswer(t, h.Session("s"), prompt("go"), "done"); atOnce != 8 || len(g.started) != 11 {
			t.Errorf("%d ran at once and %d in all, want 8 and 11", atOnce, len(g.started))
		}
	})
}

func TestAbortStopsEveryDescendantAndStartsNoMore(t *testing.T) {
	promptly(t, func(t *testing.T) {
		tasks := append(numbered("task", 9), "below")
		h, g := holding(t, map[string]llm.Message{"go": delegating(tasks[:9]...), "task0": delegating("below")}, tasks[1:]...)
		lane := h.Session("s")
		_, err := lane.Abort(t.Context())
		must(t, err)
		if _, err := harness.Answer(lane.Run(t.Context(), prompt("go"))); !errors.Is(err, loop.ErrAborted) || len(g.started) != 8 {
			t.Errorf("error = %v after %d calls, want an abort after 8", err, len(g.started))
		}
		wantIdleLanes(t, lane, 10)
		for _, e := range eventsOf(t, h, events.AgentEnd) {
			if e.Outcome != events.Aborted {
				t.Errorf("lane %s ended as %s", e.Lane, e.Outcome)
			}
		}
		wantAnswer(t, lane, prompt("again"), "done")
	})
}

func TestSubagentThatIsAbortedOrFailsOnlyFailsItsCall(t *testing.T) {
	promptly(t, func(t *testing.T) {
		h, _ := holding(t, map[string]llm.Message{"go": delegating("slow", "bad"), "bad": llmtest.Fail(llm.ErrorAuth, "no key")}, "slow")
		_, err := h.Lane("s", eventsOf(t, h, events.LaneOpen)[0].Lane).Abort(t.Context())
		must(t, err)
		wantAnswer(t, h.Session("s"), prompt("go"), "done")
		if got := texts(t, h.Session("s")); !strings.Contains(got[2], "was aborted") || !strings.Contains(got[3], "no key") {
			t.Errorf("transcript = %q", got)
		}
	})
}

func TestRunningSubagentAsksAboutWhatItsParentHasBegunToAskAbout(t *testing.T) {
	promptly(t, func(t *testing.T) {
		h, g := holding(t, map[string]llm.Message{"go": delegating("task"), "more": llmtest.Call("hold", "{}")}, "task")
		lane := h.Session("s")
		_, err := h.Lane("s", eventsOf(t, h, events.LaneOpen)[0].Lane).Steer(t.Context(), llm.User("more"))
		must(t, err)
		must(t, lane.Configure(t.Context(), harness.Settings{Ask: only("hold")}))
		close(g.opened)
		synctest.Wait()
		if status, err := lane.Status(t.Context()); err != nil || len(status.Approvals) != 1 || len(g.started) != 1 {
			t.Errorf("%d calls ran and %d wait (%v), want the second to wait", len(g.started), len(status.Approvals), err)
		}
	})
}

func TestSubagentsSpendTheirParentsBudget(t *testing.T) {
	promptly(t, func(t *testing.T) {
		model := answering(func(req llm.Request) llm.Message {
			if cueOf(req) == "go" {
				return costing(1, llmtest.Reply(handing("rich", "spend")))
			} else if cueOf(req) == "for-spend" {
				return costing(1, llmtest.Say("done"))
			}
			return costing(1, calls("look again"))
		})
		lane := open(t, harness.Options{
			Model: model, Tools: newOutside().tools(nil), Settings: mayDelegate,
			Agents: harness.Agents{"rich": {Settings: harness.Settings{Budget: new(100.0)}}},
		}).Session("s")
		_, err := lane.Prompt(t.Context(), "go", harness.Settings{Budget: new(4.0)})
		if requests := len(model.asked(isTurn)); !errors.Is(err, loop.ErrStopped) || !strings.Contains(err.Error(), "$4.00 of") || requests != 4 {
			t.Errorf("error = %v after %d requests, want a stop after 4", err, requests)
		}
		wantIdleLanes(t, lane, 2)
		wantAnswer(t, lane, harness.Command{Kind: harness.Resume, Settings: harness.Settings{Budget: new(5.0)}}, "done")
	})
}

func TestSubagentsGoTwoDeep(t *testing.T) {
	promptly(t, func(t *testing.T) {
		model := byCue(map[string]llm.Message{"go": delegating("child"), "child": delegating("grandchild"), "grandchild": delegating("deeper")})
		lane := open(t, harness.Options{Model: model, Settings: mayDelegate}).Session("s")
		wantAnswer(t, lane, prompt("go"), "done")
		if tools := offered(model.at(t, "grandchild")); len(tools) > 0 || !model.resultAt(t, "for-deeper").IsError {
			t.Errorf("the grandchild is offered %q, or its call has not failed", tools)
		}
		wantIdleLanes(t, lane, 3)
	})
}

func TestRunHasAtMost64Descendants(t *testing.T) {
	promptly(t, func(t *testing.T) {
		model := byCue(map[string]llm.Message{"go": delegating("child"), "child": delegating(numbered("task", 64)...), "again": delegating("fresh")})
		lane := open(t, harness.Options{Model: model, Settings: mayDelegate}).Session("s")
		wantAnswer(t, lane, prompt("go"), "done")
		if last := model.resultAt(t, "for-task63"); !last.IsError || !strings.Contains(last.Text(), "64 subagents") {
			t.Errorf("the call past the limit has the result %q", last.Text())
		}
		wantIdleLanes(t, lane, 1+64)
		wantAnswer(t, lane, prompt("again"), "done")
		wantIdleLanes(t, lane, 1+64+1)
	})
}

func TestSubagentCompactsItsOwnContext(t *testing.T) {
	promptly(t, func(t *testing.T) {
		model := strict(t, 8000, delegating("task"), llmtest.Reply(fileCall("read", "a", 4000)), llmtest.Reply(fileCall("read", "b", 4000)), llmtest.Say("read both"))
		h := open(t, harness.Options{Model: model, Tools: fileTools(), Settings: harness.Settings{ContextWindow: new(8000), Subagents: only("self")}})
		wantAnswer(t, h.Session("s"), prompt("go"), "done")
		wantCompactions(t, h, "threshold completed")
		wantTexts(t, h.Session("s"), "go", "", "read both", "done")
	})
}
