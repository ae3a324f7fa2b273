package localtest

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/tool"
)

// A story is commands that are harmless to repeat, so that each process can tell it from the start.
type story struct {
	name     string
	settings harness.Settings
	// A command's Entry is the text of the message that it means.
	commands []harness.Command
	// together are lanes that are then prompted at once, each with its name.
	together []string
	// replies are by their cue.
	replies map[string]llm.Message
	// overflows is the cue at which the model refuses a context that has not been compacted.
	overflows string
	// want outlines each lane, in any order, when nothing goes wrong.
	want []string
}

// calls makes a reply of calls such as "push a", in which the tool is push and the call's name is a.
func calls(list ...string) llm.Message {
	var blocks []llm.Block
	for _, call := range list {
		tool, name, _ := strings.Cut(call, " ")
		blocks = append(blocks, llm.ToolCall(name, tool, fmt.Sprintf(`{"Name":%q}`, name)))
	}
	return llmtest.Reply(blocks...)
}

func using(tokens int64, reply llm.Message) llm.Message {
	reply.Usage.Input = tokens
	return reply
}

func delegating(tasks ...string) llm.Message {
	var blocks []llm.Block
	for _, task := range tasks {
		blocks = append(blocks, llm.ToolCall("for-"+task, harness.SubagentTool, fmt.Sprintf(`{"task":%q}`, task)))
	}
	return llmtest.Reply(blocks...)
}

// padding is about 500 tokens.
var padding = strings.Repeat(" and so on", 200)

var smallWindow = harness.Settings{ContextWindow: new(8000), KeepRecentTokens: new(300)}

var stories = []story{
	{
		name:     "parallel tools",
		commands: []harness.Command{prompt("go")},
		replies:  map[string]llm.Message{"go": calls("push a", "look b", "push c"), "c": llmtest.Say("done")},
		want:     []string{"go, calls a b c, result a, result b, result c, done"},
	},
	{
		name:     "steering",
		commands: []harness.Command{prompt("go")},
		replies:  map[string]llm.Message{"go": calls("steer turn"), "turned": calls("push a"), "a": llmtest.Say("done")},
		want:     []string{"go, calls turn, result turn, turned, calls a, result a, done"},
	},
	{
		name: "compaction in a run", settings: smallWindow,
		commands: []harness.Command{prompt("go")},
		replies:  map[string]llm.Message{"go": calls("look a"), "a": using(7000, calls("look b")), "b": calls("push c"), "c": llmtest.Say("done")},
		want:     []string{"go, calls a, result a, calls b, result b, compaction, calls c, result c, done"},
	},
	{
		name: "overflow", settings: smallWindow, overflows: "b",
		commands: []harness.Command{prompt("go")},
		replies:  map[string]llm.Message{"go": calls("push a"), "a": calls("push b"), "b": llmtest.Say("done")},
		want:     []string{"go, calls a, result a, calls b, result b, compaction, done"},
	},
	{
		name: "manual compaction", settings: smallWindow,
		commands: []harness.Command{prompt("one"), prompt("two"), {ID: "compact", Kind: harness.Compact}, prompt("three")},
		replies:  map[string]llm.Message{"one": llmtest.Say("first" + padding), "two": llmtest.Say("second" + padding), "three": llmtest.Say("third")},
		want:     []string{"one, first, two, second, compaction, three, third"},
	},
	{
		name:     "rewind with a summary",
		commands: []harness.Command{prompt("one"), prompt("two"), {ID: "rewind", Kind: harness.Rewind, Entry: "first", Summarize: true}, prompt("three")},
		replies:  map[string]llm.Message{"one": llmtest.Say("first"), "two": llmtest.Say("second"), "three": llmtest.Say("third")},
		want:     []string{"one, first, branchSummary, three, third"},
	},
	{
		name:     "lanes at once",
		commands: []harness.Command{prompt("one")},
		together: []string{"left", "right"},
		replies: map[string]llm.Message{
			"one":  llmtest.Say("first"),
			"left": calls("meet left-in", "push a"), "a": llmtest.Say("went left"),
			"right": calls("meet right-in", "push b"), "b": llmtest.Say("went right"),
		},
		want: []string{
			"one, first",
			"one, first, left, calls left-in a, result left-in, result a, went left",
			"one, first, right, calls right-in b, result right-in, result b, went right",
		},
	},
	{
		name: "subagents", settings: harness.Settings{Subagents: &harness.Choice{All: true}},
		commands: []harness.Command{prompt("go")},
		replies: map[string]llm.Message{
			"go": delegating("left", "right"), "for-right": llmtest.Say("done"),
			"left": calls("push a"), "a": llmtest.Say("pushed"),
			"right": delegating("below"), "for-below": llmtest.Say("passed on"), "below": llmtest.Say("rested"),
		},
		want: []string{
			"go, calls for-left for-right, result for-left, result for-right, done",
			"left, calls a, result a, pushed", "right, calls for-below, result for-below, passed on", "below, rested",
		},
	},
}

// cueOf returns the last thing that a model is told: a user's text, or a call's name.
func cueOf(req llm.Request) string {
	last := req.Messages[len(req.Messages)-1]
	return cmp.Or(last.ToolCallID, last.Text())
}

func asksForSummary(req llm.Request) bool { return strings.Contains(cueOf(req), "<conversation>") }

func compacted(req llm.Request) bool { return strings.Contains(textOf(req), "<summary>") }

func textOf(req llm.Request) string {
	var text strings.Builder
	for i := range req.Messages {
		text.WriteString(req.Messages[i].Text() + "\n")
	}
	return text.String()
}

var errOverflow = &llm.Error{Kind: llm.ErrorContextOverflow, Message: "the prompt is too long"}

// Stream makes a story its own model.
func (s *story) Stream(_ context.Context, req llm.Request, emit func(llm.Delta)) (llm.Message, error) {
	reply, known := s.replies[cueOf(req)]
	switch {
	case asksForSummary(req):
		reply = llmtest.Say("In short, all went well.")
	case !known:
		return reply, fmt.Errorf("the story has no reply to %.80q", cueOf(req))
	case cueOf(req) == s.overflows && !compacted(req):
		return llm.Message{}, errOverflow
	}
	llmtest.Stream(llm.Message{Content: reply.Content[:1]}, emit)
	return reply.Clone(), nil
}

// An outside is the world that a story's tools act on. It outlives every process.
type outside struct {
	mu     sync.Mutex
	starts map[string]int
	// met is closed once left-in and right-in have both started.
	met     chan struct{}
	meeting sync.Once
}

func (w *outside) started(name string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.starts[name]
}

// tools returns push, which cannot be repeated, and look, steer and meet, which can.
func (w *outside) tools(lane func() *harness.Lane) []tool.Tool {
	type args struct{ Name string }
	act := func(_ context.Context, a args) (tool.Result, error) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.starts[a.Name]++
		return tool.Text(a.Name + padding), nil
	}
	push, look := tool.New("push", "Acts.", act), tool.New("look", "Reads.", act)
	steer := tool.New("steer", "Stands for a user who steers.", func(ctx context.Context, a args) (tool.Result, error) {
		if _, err := lane().Send(ctx, harness.Command{ID: a.Name, Kind: harness.Enqueue, Queue: loop.Steering, Messages: []llm.Message{llm.User("turned")}}); err != nil {
			return tool.Result{}, err
		}
		return act(ctx, a)
	})
	meet := tool.New("meet", "Ends only if two lanes run at once.", func(ctx context.Context, a args) (tool.Result, error) {
		result, _ := act(ctx, a)
		if w.started("left-in") > 0 && w.started("right-in") > 0 {
			w.meeting.Do(func() { close(w.met) })
		}
		select {
		case <-w.met:
			return result, nil
		case <-ctx.Done():
			return tool.Result{}, ctx.Err()
		}
	})
	look.Replay, steer.Replay, meet.Replay = tool.ReplaySafe, tool.ReplaySafe, tool.ReplaySafe
	return []tool.Tool{push, look, steer, meet}
}
