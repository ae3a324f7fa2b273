package events

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/pinion/pinion/pkg/llm"
)

const (
	typePrefix   = "pinion."
	sourcePrefix = "/sessions/"
)

// ID returns the id of a stored session's event. An event that is published
// again, as it may be after a takeover, has the same id.
func (e *Event) ID() string {
	switch {
	case e.Type == Snapshot:
		return fmt.Sprintf("%s:snapshot:%d", e.Session, e.After)
	case e.Delta != nil && e.Delta.Usage != nil:
		u := e.Delta.Usage
		return fmt.Sprintf("%s:%s:usage:%d,%d,%d,%d", e.Session, e.EffectID, u.Input, u.Output, u.CacheRead, u.CacheWrite)
	case e.Delta != nil:
		// A block's first delta may be empty, so the offset alone would repeat.
		return fmt.Sprintf("%s:%s:%d:%d+%d", e.Session, e.EffectID, e.Delta.Index, e.Offset, len(e.Delta.Text))
	case e.Type.Transient():
		return fmt.Sprintf("%s:%s:%d", e.Session, e.EffectID, e.Offset)
	default:
		return fmt.Sprintf("%s:%d", e.Session, e.Sequence)
	}
}

// Marshal returns a stored session's event as a CloudEvents 1.0 event in structured JSON.
func Marshal(e *Event) ([]byte, error) { return encode(e, e.ID()) }

func encode(e *Event, id string) ([]byte, error) {
	ce := event.New()
	ce.SetID(id)
	ce.SetType(typePrefix + string(e.Type))
	ce.SetSource(sourcePrefix + e.Session)
	ce.SetTime(e.Time)
	ce.SetExtension("lane", e.Lane)
	if e.Type.Transient() {
		ce.SetExtension("after", padded(e.After))
	} else {
		ce.SetExtension("sequence", padded(e.Sequence))
	}
	if e.Truncated && !e.Type.Transient() {
		ce.SetExtension("dataref", fmt.Sprintf("%s%s/events/%d", sourcePrefix, e.Session, e.Sequence))
	}
	if err := ce.SetData(event.ApplicationJSON, dataOf(e)); err != nil {
		return nil, fmt.Errorf("encode %s event: %w", e.Type, err)
	}
	return ce.MarshalJSON()
}

// padded makes the order of the text, which is all that CloudEvents defines, that of the number.
func padded(n uint64) string { return fmt.Sprintf("%020d", n) }

// dataOf adds the fields that readers may rely on for e's type even when they are empty.
func dataOf(e *Event) any {
	counts := e.Type == QueueUpdate || e.Type == AgentEnd
	data := struct {
		*Event
		ToolResults *[]llm.Message `json:"toolResults,omitempty"`
		Offset      *int           `json:"offset,omitempty"`
		CallIndex   *int           `json:"callIndex,omitempty"`
		IsError     *bool          `json:"isError,omitempty"`
		Steering    *int           `json:"steering,omitempty"`
		FollowUps   *int           `json:"followUps,omitempty"`
	}{
		Event: e, Offset: field(e.Offset, e.Type == MessageUpdate || e.Type == ToolExecutionUpdate), CallIndex: field(e.CallIndex, e.ToolName != ""),
		IsError: field(e.IsError, e.Type == ToolExecutionEnd), Steering: field(e.Steering, counts), FollowUps: field(e.FollowUps, counts),
	}
	if e.Type == TurnEnd || len(e.ToolResults) > 0 {
		data.ToolResults = new(append([]llm.Message{}, e.ToolResults...))
	}
	return data
}

// field returns nil, which JSON leaves out, for a zero value that no reader relies on.
func field[T comparable](value T, reliedOn bool) *T {
	if !reliedOn && value == *new(T) {
		return nil
	}
	return &value
}

// Unmarshal reads what [Marshal] wrote.
func Unmarshal(data []byte) (Event, error) {
	var ce event.Event
	if err := ce.UnmarshalJSON(data); err != nil {
		return Event{}, fmt.Errorf("decode event: %w", err)
	}
	name, ours := strings.CutPrefix(ce.Type(), typePrefix)
	if !ours {
		return Event{}, fmt.Errorf("decode event: type %q does not start with %q", ce.Type(), typePrefix)
	}
	e := Event{Type: Type(name), Session: strings.TrimPrefix(ce.Source(), sourcePrefix), Time: ce.Time()}
	e.Lane, _ = ce.Extensions()["lane"].(string)
	for name, field := range map[string]*uint64{"sequence": &e.Sequence, "after": &e.After} {
		if text, ok := ce.Extensions()[name].(string); ok {
			var err error
			if *field, err = strconv.ParseUint(text, 10, 64); err != nil {
				return Event{}, fmt.Errorf("decode %s of event %s: %w", name, ce.ID(), err)
			}
		}
	}
	if err := json.Unmarshal(ce.Data(), &e); err != nil {
		return Event{}, fmt.Errorf("decode data of event %s: %w", ce.ID(), err)
	}
	return e, nil
}
