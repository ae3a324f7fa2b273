package localtest

import (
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
	// replies are by the last thing that the model was told: a user's text, or a call's name.
	replies map[string]llm.Message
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
		name: "subagents", settings: harness.Settings{Subagents: &harness.Choice{All: true}},
		commands: []harness.Command{prompt("go")},
		replies: map[string]llm.Message{
			"go": delegating("left", "right"), "for-right": llmtest.Say("done"),
			"left": calls("push a"), "a": llmtest.Say("pushed"), "right": llmtest.Say("rested"),
		},
		want: []string{"go, calls for-left for-right, result for-left, result for-right, done", "left, calls a, result a, pushed", "right, rested"},
	},
}

// Stream makes a story its own model. Only a summary is asked for without tools.
func (s *story) Stream(_ context.Context, req llm.Request, emit func(llm.Delta)) (llm.Message, error) {
	last := req.Messages[len(req.Messages)-1]
	cue := last.Text()
	if last.Role == llm.RoleToolResult {
		cue = last.ToolCallID
	}
	reply, known := s.replies[cue]
	if len(req.Tools) == 0 {
		reply = llmtest.Say("In short, all went well.")
	} else if !known {
		return reply, fmt.Errorf("the story has no reply to %.80q", cue)
	}
	llmtest.Stream(llm.Message{Content: reply.Content[:1]}, emit)
	return reply.Clone(), nil
}

// An outside is the world that a story's tools act on. It outlives every process.
type outside struct {
	mu     sync.Mutex
	starts map[string]int
}

func (w *outside) started(name string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.starts[name]
}

// tools returns push, which cannot be repeated, and look and steer, which can.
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
	look.Replay, steer.Replay = tool.ReplaySafe, tool.ReplaySafe
	return []tool.Tool{push, look, steer}
}
