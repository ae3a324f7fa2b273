package events

import (
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/llm"
)

// turn returns the durable events of a turn with one call, whose result has size bytes.
func turn(size int) []*Event {
	call := llm.ToolCall("call_1", "read", `{"path":"internal/cli/root.go"}`)
	reply := &llm.Message{
		Role: llm.RoleAssistant, Content: []llm.Block{llm.Text("I will read it first."), call}, Timestamp: 1893553445006,
		API: "chat", Provider: "openai", Model: "scripted", StopReason: llm.StopToolUse, Usage: llm.Usage{Input: 1200, Output: 40},
	}
	text := strings.Repeat("\tfmt.Println(\"forty bytes of a file.\")\n", size/40)
	result := &llm.Message{Role: llm.RoleToolResult, Content: []llm.Block{llm.Text(text)}, Timestamp: reply.Timestamp, ToolCallID: call.ID, ToolName: call.Name}
	return []*Event{
		stored(Event{Type: TurnStart}),
		stored(Event{Type: MessageStart, Message: &llm.Message{Role: llm.RoleAssistant}}),
		stored(Event{Type: MessageEnd, Message: reply, EntryID: "0123456789abcdef"}),
		stored(Event{Type: ToolExecutionStart, ToolCallID: call.ID, ToolName: call.Name, Args: call.Arguments}),
		stored(Event{Type: ToolExecutionEnd, ToolCallID: call.ID, ToolName: call.Name, Result: result}),
		stored(Event{Type: MessageStart, Message: result}),
		stored(Event{Type: MessageEnd, Message: result, EntryID: "0123456789abcdef"}),
		stored(Event{Type: TurnEnd, Message: reply, ToolResults: []llm.Message{*result}}),
	}
}

func BenchmarkCloudEvent(b *testing.B) {
	for name, list := range map[string][]*Event{"40B": turn(40), "2kB": turn(2000)} {
		var encoded [][]byte
		for _, e := range list {
			encoded = append(encoded, marshal(b, e))
		}
		b.Run("Marshal/"+name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if _, err := Marshal(list[i%len(list)]); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("Unmarshal/"+name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if _, err := Unmarshal(encoded[i%len(list)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
