package harness_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
)

// liveThrough runs session s through every kind of wait that an operation has.
func (a archive) liveThrough(hooks loop.Hooks) {
	var lane *harness.Lane
	h, err := harness.Open(a.Context(), harness.Options{
		Store: a.store, Hooks: hooks, Settings: harness.Settings{Model: "m", Ask: &harness.Choice{Names: []string{"guarded"}}},
		Model: llmtest.Script(
			llmtest.Reply(llm.ToolCall("c1", "meddle", "{}"), llm.ToolCall("c2", "plain", "{}")), llmtest.Call("guarded", "{}"),
			llmtest.Say("Done."), llmtest.Say("Followed up."),
		),
		Tools: []tool.Tool{
			tool.New("meddle", "", func(ctx context.Context, _ struct{}) (tool.Result, error) {
				if _, err := lane.Steer(ctx, llm.User("steering")); err != nil {
					return tool.Result{}, err
				}
				_, err := lane.FollowUp(ctx, llm.User("follow-up"))
				return tool.Text("meddled"), err
			}),
			tool.New("plain", "", func(context.Context, struct{}) (tool.Result, error) { return tool.Text("plain result"), nil }),
			tool.New("guarded", "", func(context.Context, struct{}) (tool.Result, error) { return tool.Text("allowed"), nil }),
		},
	})
	a.must(err)
	lane = h.Session("s")
	for e, err := range lane.Run(a.Context(), harness.Command{Kind: harness.Prompt, Messages: []llm.Message{llm.User("prompt")}}) {
		if a.must(err); e.Type == events.ApprovalRequest {
			_, err = lane.Approve(a.Context(), e.ApprovalID)
			a.must(err)
		}
	}
	a.must(h.Close(a.Context()))
}

// accepted returns what users have said to a session, wherever it waits.
func (a archive) accepted(id string) (texts []string) {
	log, _ := a.read(id)
	var messages []llm.Message
	for _, e := range log.Entries() {
		if e.Type == session.EntryMessage {
			messages = append(messages, *e.Message)
		}
	}
	for _, lane := range a.lanes(id) {
		messages = slices.Concat(messages, lane.Incoming, lane.Steering, lane.FollowUps)
	}
	for _, m := range messages {
		if m.Role == llm.RoleUser {
			texts = append(texts, m.Text())
		}
	}
	slices.Sort(texts)
	return texts
}

// wantClosed checks that nothing is left of any operation, and that all which began has ended.
func (a archive) wantClosed(id string) {
	log, list := a.read(id)
	for key := range log.Registers {
		a.same("an operation's register "+key, strings.HasPrefix(key, "op."), false)
	}
	open := map[string]int{}
	for _, e := range list {
		if what, found := strings.CutSuffix(string(e.Type), "_start"); found {
			open[e.Lane+" "+what]++
		} else if what, found := strings.CutSuffix(string(e.Type), "_end"); found {
			open[e.Lane+" "+what]--
		}
	}
	for _, e := range log.Entries() {
		if e.Type == session.EntryMessage && !e.Message.Failed() {
			open["calls"] += len(e.Message.ToolCalls())
		}
		if e.Type == session.EntryMessage && e.Message.Role == llm.RoleToolResult {
			open["calls"]--
		}
	}
	for what, n := range open {
		a.same("unended "+what, n, 0)
	}
}

func TestCopyNeverCarriesAnOperationOn(t *testing.T) {
	for name, hooks := range map[string]loop.Hooks{"plain": {}, "hooked": {
		BeforeToolCall:   func(context.Context, loop.ToolCall) (loop.Verdict, error) { return loop.Verdict{}, nil },
		AfterToolCall:    func(_ context.Context, _ loop.ToolCall, r tool.Result) (tool.Result, error) { return r, nil },
		FinishTurn:       func(context.Context, loop.Turn) (loop.Decision, error) { return "", nil },
		PrepareNextTurn:  func(context.Context, loop.Turn) (loop.TurnUpdate, error) { return loop.TurnUpdate{}, nil },
		TransformContext: func(_ context.Context, m []llm.Message) ([]llm.Message, error) { return m, nil },
	}} {
		t.Run(name, func(t *testing.T) {
			whole := newArchive(t)
			whole.liveThrough(hooks)
			whole.importAtEachCommit(func(source, a archive) {
				if log, _ := a.read("s"); name == "plain" && source.holds("s", "plain result") {
					kept := slices.ContainsFunc(log.Entries(), func(e session.Entry) bool { return e.Message != nil && e.Message.Text() == "plain result" })
					a.same("a finished call's result is an entry", kept, true)
				}
			})
		})
	}
}

// importAtEachCommit imports session s as it was after each of its commits, and gives check both sessions.
func (a archive) importAtEachCommit(check func(source, imported archive)) {
	growing, unfinished := newArchive(a.T), 0
	for i, record := range a.records("s") {
		_, err := growing.store.Append(a.Context(), "s", session.Position(i), record)
		a.must(err)
		a.Run(fmt.Sprint("at commit ", i+1), func(t *testing.T) {
			source, a := archive{t, growing.store}, newArchive(t)
			var running []string
			for _, lane := range source.lanes("s") {
				if lane.Running {
					running, unfinished = append(running, lane.Name), unfinished+1
					source.fails("deleting the original", harness.Delete(t.Context(), source.store, "s"), loop.ErrBusy)
				}
			}
			file := source.export("s")
			a.same("the aborted lanes", a.load("s", file).Aborted, running)
			a.wantClosed("s")
			a.same("the accepted messages", a.accepted("s"), source.accepted("s"))
			again := a.export("s")
			a.same("the copy begins with the file's commits", strings.HasPrefix(again, file[:strings.LastIndex(file, `{"type":"end"`)]), true)
			a.same("what a copy of the copy aborts", len(a.load("again", again).Aborted), 0)
			check(source, a)
		})
	}
	a.same("several commits had an operation", unfinished > 5, true)
}
