package events

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/llm"
)

func TestLargeEventIsCutToFitAndSaysSo(t *testing.T) {
	const limit = 4096
	text := strings.Repeat("€<", limit/3)
	quoted := []byte(`"` + text + `"`)
	large := llm.Message{
		Role: llm.RoleToolResult, Details: quoted, ErrorMessage: text, ToolsAdded: []llm.ToolDef{{Name: "t", Parameters: quoted}},
		Content: []llm.Block{llm.Text(text), llm.Thinking(text), llm.Image("image/png", quoted), llm.ToolCall("c", "t", string(quoted))},
	}
	for _, e := range []Event{
		{Type: MessageEnd, Message: &large},
		{Type: TurnEnd, ToolResults: slices.Repeat([]llm.Message{large}, 10)},
		{Type: ToolExecutionStart, Args: quoted},
		{Type: ToolExecutionEnd, Result: &large},
		{Type: ToolExecutionUpdate, Text: text},
		{Type: MessageUpdate, Delta: &llm.Delta{Text: text}},
	} {
		whole := stored(e)
		before := marshal(t, whole)
		data, err := MarshalWithin(whole, limit)
		if err != nil || len(data) > limit {
			t.Fatalf("%s: %d bytes, %v", e.Type, len(data), err)
		}
		if got, err := Unmarshal(data); err != nil || !got.Truncated || !strings.HasPrefix(text, got.Text) {
			t.Errorf("%s: got %+v, %v", e.Type, got, err)
		}
		if !bytes.Contains(data, []byte(`"id":"`+whole.ID()+`"`)) || !bytes.Equal(marshal(t, whole), before) {
			t.Errorf("%s: the id changed, or the caller's event did", e.Type)
		}
	}
}

func TestOnlyWhatDoesNotFitIsCut(t *testing.T) {
	e := stored(Event{Type: MessageEnd, Message: new(llm.User("hi"))})
	whole := marshal(t, e)
	if data, err := MarshalWithin(e, len(whole)); !bytes.Equal(data, whole) {
		t.Errorf("got %s, %v; want %s", data, err, whole)
	}
	if data, err := MarshalWithin(e, 50); err == nil {
		t.Errorf("within 50 bytes: got %s, want an error", data)
	}
}

func TestResultThatRepeatsIsToldFromOneThatIsAlike(t *testing.T) {
	result := llm.Message{Role: llm.RoleToolResult, Content: []llm.Block{llm.Text("done")}}
	failed, broken := result, result
	failed.IsError, broken.Details = true, []byte("{")
	for _, m := range []*llm.Message{&result, &result, &failed, &broken, &broken, &result} {
		e := stored(Event{Type: TurnEnd, Result: m, ToolResults: []llm.Message{result, *m}})
		want, wantErr := Marshal(e)
		if got, err := MarshalWithin(e, 1<<20); string(got) != string(want) || (err == nil) != (wantErr == nil) {
			t.Errorf("got  %s, %v\nwant %s, %v", got, err, want, wantErr)
		}
	}
}
