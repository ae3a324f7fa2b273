package loop

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/tool"
)

// An outcomeNote is the part of an [Outcome] that is in no message. Most outcomes have none.
type outcomeNote struct {
	Failure    string `json:"failure"`
	NotStarted bool   `json:"notStarted"`

	Opens     bool            `json:"opens"`
	Args      json.RawMessage `json:"args"`
	Terminate bool            `json:"terminate"`
	Block     bool            `json:"block"`
	Reason    string          `json:"reason"`
	Decision  Decision        `json:"decision"`

	ModelID  string            `json:"model"`
	Thinking llm.ThinkingLevel `json:"thinking"`
	// Context is the messages that a hook returned. Those from the key NewKeys on are the first of the input's.
	Context *[]span `json:"context"`
	NewKeys int     `json:"newKeys"`
}

// noteOutcome follows Resolve, before which lastKey was the latest key, so that it can name the messages that came of an outcome.
func (m *Machine) noteOutcome(e Effect, outcome *Outcome, lastKey int, unusable bool) {
	if m.journal == nil {
		return
	}
	in, note := input{Effect: e.Number}, outcomeNote{}
	var held []*llm.Message
	for key := lastKey + 1; key <= m.queues.LastKey; key++ {
		held = append(held, m.held[key])
	}
	var messages []*llm.Message
	switch r := m.run; {
	case e.Kind == CallModel && m.step.Appended != nil:
		messages = append(messages, m.step.Appended) // A refusal is in there too.
	case outcome.Err != nil:
		note.Failure, note.NotStarted = failureText(outcome.Err), errors.Is(outcome.Err, ErrNotStarted)
	case e.Kind == RunTool, e.Kind == afterToolCall:
		messages, note.Terminate = held, outcome.Result.Terminate
	case e.Kind == CheckArguments:
		if note.Args = outcome.Args; string(note.Args) == string(m.block(e.Call).Arguments) {
			note.Args = nil
		}
	case e.Kind == beforeToolCall:
		note.Block, note.Reason, note.Terminate = outcome.verdict.Block, outcome.verdict.Reason, outcome.verdict.Terminate
	case unusable:
		note.Failure = r.Failure
	case e.Kind != Equip:
		note.Decision, note.ModelID, note.Thinking = outcome.decision, outcome.update.ModelID, outcome.update.Thinking
		if e.Kind == buildContext {
			note.Context, note.NewKeys = new(r.Built), lastKey+1
		} else if outcome.update.Messages != nil {
			note.Context, note.NewKeys = new(r.Context), lastKey+1
		}
		messages = held
	}
	if e.Kind == Equip {
		if note.Opens, messages = outcome.Opens, held; m.step.Appended != nil {
			messages = append(messages, m.step.Appended)
		}
	}
	if in.Tools = outcome.Tools != nil && note.Failure == ""; in.Tools {
		m.journal.Tools = append(m.journal.Tools, m.tools)
	}
	if !reflect.ValueOf(note).IsZero() {
		in.Outcome = &note
	}
	m.note(in, messages...)
}

// recall is the inverse of noteOutcome.
func (m *Machine) recall(e Effect, in *input, messages []llm.Message, specs []tool.Spec) *Outcome {
	note := cmp.Or(in.Outcome, new(outcomeNote))
	outcome := &Outcome{
		Args: note.Args, Opens: note.Opens, decision: note.Decision,
		verdict: Verdict{Block: note.Block, Reason: note.Reason, Terminate: note.Terminate},
		update:  TurnUpdate{ModelID: note.ModelID, Thinking: note.Thinking},
	}
	if note.NotStarted {
		outcome.Err = ErrNotStarted
	} else if note.Failure != "" {
		outcome.Err = errors.New(note.Failure)
	}
	if in.Tools {
		outcome.Tools = []tool.Tool{}
	}
	for _, spec := range specs {
		outcome.Tools = append(outcome.Tools, tool.Tool{Spec: spec})
	}
	switch {
	case e.Kind == CheckArguments && note.Args == nil:
		outcome.Args = m.block(e.Call).Arguments
	case note.NewKeys > 0:
		outcome.update.Messages, outcome.update.Append = m.recallContext(*cmp.Or(note.Context, new([]span)), note.NewKeys, messages)
	case len(messages) == 0:
	case e.Kind == Equip:
		outcome.System = new(messages[0].Text())
	case e.Kind == CallModel:
		outcome.Reply = messages[0]
	case e.Kind == RunTool, e.Kind == afterToolCall:
		outcome.Result = resultOf(&messages[0], note.Terminate)
	default:
		outcome.update.Append = messages
	}
	return outcome
}

// recallContext is like expand where the keys from newKeys on are those of made. It returns the rest of these too.
func (m *Machine) recallContext(spans []span, newKeys int, made []llm.Message) (context, rest []llm.Message) {
	context, used := []llm.Message{}, 0
	for _, s := range spans {
		for at := s.From; at < s.From+s.Len; at++ {
			if s.Held && at >= newKeys {
				context, used = append(context, made[at-newKeys]), max(used, at-newKeys+1)
			} else {
				context = append(context, m.expand([]span{{Held: s.Held, From: at, Len: 1}})...)
			}
		}
	}
	return context, made[used:]
}
