package events

import (
	"fmt"

	"github.com/pinion/pinion/internal/words"
	"github.com/pinion/pinion/pkg/llm"
)

// MarshalWithin is like [Marshal], but returns at most limit bytes. If it has to,
// it shortens the event's content and marks it as Truncated. The messages of e must never change.
//
// Wiring for package orchestrator.
func MarshalWithin(e *Event, limit int) ([]byte, error) {
	data, err := encode(e, e.ID(), true)
	for keep := limit / 8; err == nil && len(data) > limit; keep /= 8 {
		data, err = encode(truncated(*e, keep), e.ID(), true)
		if keep == 0 && len(data) > limit {
			return nil, fmt.Errorf("%s event does not fit %d bytes even without its content", e.Type, limit)
		}
	}
	return data, err
}

// truncated cuts each text of e to keep bytes, and drops other content that is longer.
func truncated(e Event, keep int) *Event {
	e.Truncated = true
	e.Message, e.Result = shortened(e.Message, keep), shortened(e.Result, keep)
	e.Text, e.Reason, e.Args = words.Head(e.Text, keep), words.Head(e.Reason, keep), within(e.Args, keep)
	if e.Delta != nil {
		e.Delta = new(*e.Delta)
		e.Delta.Text = words.Head(e.Delta.Text, keep)
	}
	results := e.ToolResults[:min(keep, len(e.ToolResults))]
	e.ToolResults = make([]llm.Message, len(results))
	for i := range results {
		e.ToolResults[i] = *shortened(&results[i], keep)
	}
	return &e
}

func shortened(m *llm.Message, keep int) *llm.Message {
	if m == nil {
		return nil
	}
	short := *m
	short.Details, short.ErrorMessage = within(m.Details, keep), words.Head(m.ErrorMessage, keep)
	short.Content, short.ToolsAdded = nil, nil
	for _, b := range m.Content[:min(keep, len(m.Content))] {
		b.Text, b.Thinking, b.Signature = words.Head(b.Text, keep), words.Head(b.Thinking, keep), ""
		b.Data, b.Arguments = within(b.Data, keep), within(b.Arguments, keep)
		short.Content = append(short.Content, b)
	}
	for _, def := range m.ToolsAdded[:min(keep, len(m.ToolsAdded))] {
		short.ToolsAdded = append(short.ToolsAdded, llm.ToolDef{Name: def.Name})
	}
	return &short
}

func within(data []byte, keep int) []byte {
	if len(data) > keep {
		return nil
	}
	return data
}
