package monitor

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	semconv "go.opentelemetry.io/otel/semconv/v1.40.0"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/telemetry"
)

const (
	// maxContent bounds the text in one attribute, so that a span does not grow with its conversation.
	maxContent = 32 << 10
	// partCost stands for the JSON around a part.
	partCost = 64
)

// A message and its parts have the JSON form that the conventions give them.
type (
	message struct {
		Role         string `json:"role"`
		Parts        []part `json:"parts"`
		FinishReason string `json:"finish_reason,omitempty"`
	}
	part map[string]any
)

// quote adds what was said.
func (w *work) quote(a *attributes) {
	switch {
	case w.Kind == telemetry.Request:
		system, history := conversation(w.Request.Messages)
		if len(system) > 0 {
			a.text(semconv.GenAISystemInstructionsKey, encode(system))
		}
		if len(history) > 0 {
			a.text(semconv.GenAIInputMessagesKey, encode(history))
		}
		if w.Message != nil {
			reply := message{Role: string(llm.RoleAssistant), Parts: new(budget(maxContent)).parts(w.Message), FinishReason: w.finishReason()}
			a.text(semconv.GenAIOutputMessagesKey, encode([]message{reply}))
		}
	case w.Kind == telemetry.Call:
		if a.text(semconv.GenAIToolCallArgumentsKey, new(budget(maxContent)).json(w.Call.Arguments)); w.Message != nil {
			a.text(semconv.GenAIToolCallResultKey, clip(w.Message.Text(), maxContent))
		}
	case w.Event != nil:
		a.text("pinion.reason", clip(w.Event.Reason, maxContent))
	}
}

// problem is content too, since a provider's error may quote the request.
func (w *work) problem() string {
	switch {
	case w.Err != nil:
		return clip(w.Err.Error(), maxContent)
	case w.Event != nil && w.Event.Message != nil:
		return clip(cmp.Or(w.Event.Message.ErrorMessage, w.Event.Reason), maxContent)
	}
	return ""
}

// conversation keeps the newest messages that fit.
func conversation(all []llm.Message) (system []part, history []message) {
	forSystem, forHistory, replaced := budget(maxContent), budget(maxContent), false
	for i := range slices.Backward(all) {
		switch m := &all[i]; {
		case m.Role == llm.RoleSystem && !replaced:
			system, replaced = append(forSystem.parts(m), system...), m.ReplacesPrompt
		case m.Role == llm.RoleSystem, m.Role.Custom(), m.Failed(), forHistory <= 0:
		case m.Role == llm.RoleToolResult:
			response := part{"type": "tool_call_response", "id": forHistory.text(name(m.ToolCallID)), "response": forHistory.text(m.Text())}
			history = append(history, message{Role: "tool", Parts: []part{response}})
		default:
			forHistory -= partCost
			history = append(history, message{Role: string(m.Role), Parts: forHistory.parts(m)})
		}
	}
	slices.Reverse(history)
	return system, history
}

// A budget is the bytes that an attribute has left.
type budget int

func (b *budget) text(text string) string {
	text = clip(text, max(int(*b), maxName))
	*b -= budget(len(text) + partCost)
	return text
}

// json copies no more of a large value than is kept.
func (b *budget) json(value json.RawMessage) string {
	return b.text(string(value[:min(len(value), maxContent+1)]))
}

func (b *budget) parts(m *llm.Message) []part {
	parts := []part{}
	for i := 0; i < len(m.Content) && *b > 0; i++ {
		switch block := &m.Content[i]; block.Type {
		case llm.BlockText:
			parts = append(parts, part{"type": "text", "content": b.text(block.Text)})
		case llm.BlockThinking:
			parts = append(parts, part{"type": "reasoning", "content": b.text(block.Thinking)})
		case llm.BlockImage:
			parts = append(parts, part{"type": "image", "mime_type": b.text(name(block.MimeType))})
		case llm.BlockToolCall:
			call, arguments := part{"type": "tool_call", "id": b.text(name(block.ID)), "name": b.text(name(block.Name))}, b.json(block.Arguments)
			if call["arguments"] = arguments; json.Valid([]byte(arguments)) {
				call["arguments"] = json.RawMessage(arguments)
			}
			parts = append(parts, call)
		}
	}
	return parts
}

func encode(v any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // It holds only strings and valid JSON.
	return strings.TrimSuffix(text.String(), "\n")
}
