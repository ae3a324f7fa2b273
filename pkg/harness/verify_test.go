package harness_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
)

// meddling hooks change all that hooks can.
var meddling = loop.Hooks{
	BeforeToolCall: func(_ context.Context, call loop.ToolCall) (loop.Verdict, error) {
		return loop.Verdict{Block: call.ID == "blocked", Reason: "Not that one."}, nil
	},
	AfterToolCall: func(_ context.Context, _ loop.ToolCall, result tool.Result) (tool.Result, error) {
		return tool.Text("reviewed " + result.Text()), nil
	},
	FinishTurn: func(context.Context, loop.Turn) (loop.Decision, error) { return "", nil },
	PrepareNextTurn: func(_ context.Context, turn loop.Turn) (loop.TurnUpdate, error) {
		return loop.TurnUpdate{
			ModelID: "test/other", Tools: turn.Context.Tools[:1], Append: []llm.Message{llm.User("a nudge")},
			Messages: slices.Insert(turn.Context.Messages, 1, llm.User("a memo")),
		}, nil
	},
	PrepareRequest: func(context.Context, loop.Context) (loop.RequestUpdate, error) {
		return loop.RequestUpdate{Thinking: llm.ThinkingHigh}, nil
	},
	TransformContext: func(_ context.Context, messages []llm.Message) ([]llm.Message, error) {
		return append(messages, llm.User(fmt.Sprint("a count of ", len(messages)))), nil
	},
}

// live runs session s through tools, a retry, a failure, a subagent, a compaction and a rewind, and returns what the model was sent.
func (a archive) live(hooks loop.Hooks) []llm.Request {
	ctx, echo := a.Context(), tool.New("echo", "Echoes.", func(context.Context, struct{}) (tool.Result, error) { return tool.Text("canary result"), nil })
	script := llmtest.Script(
		llmtest.Reply(llm.ToolCall("blocked", "echo", "{}"), llm.ToolCall("run", "echo", "{}"), llm.ToolCall("lacked", "other", "{}")),
		llmtest.Say("canary reply"), llmtest.Fail(llm.ErrorAuth, "no key"), llmtest.Call(harness.SubagentTool, `{"task":"look"}`),
		llmtest.Say("Looked."), llmtest.Say("Delegated."), llmtest.Say("The gist."), llmtest.Say("Followed."), llmtest.Say("The branch."), llmtest.Say("Aside."),
	)
	h, err := harness.Open(ctx, harness.Options{
		Store: a.store, Model: script, Tools: []tool.Tool{echo}, Hooks: hooks,
		Settings: harness.Settings{Model: "test/m", System: new("canary system"), Subagents: &harness.Choice{All: true}},
	})
	a.must(err)
	lane, none := h.Session("s"), harness.Settings{}
	did := func(_ any, err error) { a.Helper(); a.must(err) }
	did(lane.Prompt(ctx, "canary prompt", none))
	_, err = lane.Prompt(ctx, "delegate", none)
	a.fails("a run without a key", err, loop.ErrFailed)
	did(lane.Resume(ctx))
	did(lane.Compact(ctx, "briefly"))
	did(lane.FollowUp(ctx, llm.User("follow")))
	did(lane.Resume(ctx))
	did(lane.RewindWithSummary(ctx, "", ""))
	did(h.Lane("s", "side").Prompt(ctx, "aside", harness.Settings{MaxTokens: new(77)}))
	a.must(h.Close(ctx))
	a.same("replies left", script.Remaining(), 0)
	return script.Requests()
}

func TestLogVerifiesAndGivesEachRequestAsItWasSent(t *testing.T) {
	for name, hooks := range map[string]loop.Hooks{"plain": {}, "hooks": meddling} {
		t.Run(name, func(t *testing.T) {
			a := newArchive(t)
			sent := a.live(hooks)
			a.load("copy", a.export("s"))
			for _, id := range []string{"s", "copy"} {
				_, err := harness.Verify(t.Context(), a.store, id)
				a.must(err)
			}
			past, err := harness.Requests(t.Context(), a.store, "s")
			a.must(err)
			a.same("requests", len(past), len(sent))
			for i := range past {
				request, err := past[i].Read(t.Context())
				a.must(err)
				a.same(fmt.Sprint("request ", i), string(codec.ToJSON(codec.Marshal(request))), string(codec.ToJSON(codec.Marshal(sent[i]))))
			}
		})
	}
}

func TestJournalStoresNoMessageAgain(t *testing.T) {
	a := newArchive(t)
	a.live(loop.Hooks{})
	for c, err := range session.New(a.store, "s").ReadCommits(t.Context()) {
		if a.must(err); bytes.Contains(c.Journal, []byte("Echoes.")) || bytes.Contains(c.Journal, []byte("canary")) {
			t.Errorf("a journal repeats its commit: %s", codec.ToJSON(c.Journal))
		}
	}
}

func TestVerifyNamesTheFirstCommitThatWasDamaged(t *testing.T) {
	source := newArchive(t)
	source.live(loop.Hooks{})
	checkpoint, err := source.store.Checkpoint(t.Context(), "s")
	source.must(err)
	// Each of these is done to the first commit that has the text. Its length stays, so that the commit still decodes.
	for _, damage := range []struct{ text, becomes, want string }{
		{"toolCall", "thinking", "tool_execution_start"},
		{"turn_end", "turn_xnd", "turn_end"},
		{"completed", "xompleted", "agent_end"},
		{"There is no tool", "There is no fool", "another message"},
		{"\xa6lacked", "\xa6tacked", "tacked"},
		{"\xa4kind\xa4tool", "\xa4kind\xa4fool", "its registers wait for"},
		{"\xa6prompt\xa2go", "\xa6append\xa2go", "effect 1"},
		{"\xa7journal", "\xa7xournal", "does not come to"},
		{"\xa9leaf.main", "\xa9leaf.xain", "lane main"},
		{"canary reply", "", "damaged"},
		{"Looked.", "(lost)", "stands in its place"},
		{"Aside.", "(lost)", "checkpoint"},
		{"Followed.", "(twice)", "stands in its place"},
	} {
		records := source.records("s")
		at := slices.IndexFunc(records, func(record []byte) bool { return bytes.Contains(record, []byte(damage.text)) })
		if at < 0 {
			t.Fatalf("no commit has %q", damage.text)
		}
		switch damage.becomes {
		case "(lost)":
			records = slices.Delete(records, at, at+1)
		case "(twice)":
			records, at = slices.Insert(records, at, records[at]), at+1
		default:
			records[at] = bytes.Replace(records[at], []byte(damage.text), []byte(damage.becomes), 1)
		}
		a := newArchive(t)
		for i, record := range records {
			_, err := a.store.Append(t.Context(), "s", session.Position(i), record)
			a.must(err)
		}
		a.must(a.store.SetCheckpoint(t.Context(), "s", checkpoint))
		_, err := harness.Verify(t.Context(), a.store, "s")
		if unsound, _ := errors.AsType[*harness.UnsoundError](err); unsound == nil || unsound.Commit != uint64(at+1) || !strings.Contains(err.Error(), damage.want) {
			t.Errorf("with %q for %q in commit %d: %v", damage.becomes, damage.text, at+1, err)
		}
	}
	_, err = harness.Verify(t.Context(), source.store, "nobody")
	source.fails("a session that is not there", err, harness.ErrNotFound)
}
