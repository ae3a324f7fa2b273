package loop

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/tool"
)

// EffectKind says what a driver has to do for an [Effect].
type EffectKind string

// The effects that a driver carries out itself. For any other kind, it runs [Machine.BindHook].
const (
	// Equip asks for the run's tools and system prompt: Outcome.Tools, System and Opens.
	Equip EffectKind = "equip"
	// Refresh asks, as the first part of preparing the next turn, whether the run's tools
	// have changed: Outcome.Tools, or nil. Only a run with Options.Refreshes asks.
	Refresh EffectKind = "refresh"
	// CallModel asks for the answer to [Machine.Request]: Outcome.Reply.
	CallModel EffectKind = "model"
	// CheckArguments asks for [tool.Tool.Check] of a tool that prepares its arguments: Outcome.Args.
	CheckArguments EffectKind = "check"
	// RunTool asks for the result of [Machine.Call]: Outcome.Result.
	RunTool EffectKind = "tool"
)

// An Effect is work that a Machine cannot do itself.
type Effect struct {
	Kind EffectKind `json:"kind"`
	// Number counts the effects of a run.
	Number int `json:"number"`
	// Call is the place of the effect's call among those of its reply.
	Call int `json:"call"`
}

// ErrNotStarted is the outcome of a tool call that an abort reached before it started.
var ErrNotStarted = errors.New("the call was not started")

// An Outcome is what came of an [Effect], whose kind says which fields apply.
type Outcome struct {
	// Err says that the effect failed. For a model it is the error of [llm.Model.Stream].
	Err error

	Reply  llm.Message
	Result tool.Result
	Args   json.RawMessage

	// Tools, unless nil, are the run's tools from now on.
	Tools []tool.Tool
	// System, unless nil, is the system prompt that the run should have.
	System *string
	// Opens says that the conversation is new, so that its first system message needs no events.
	Opens bool

	verdict  Verdict
	decision Decision
	update   TurnUpdate
}

func (m *Machine) ask(kind EffectKind, call int) {
	m.run.Effects++
	e := Effect{Kind: kind, Number: m.run.Effects, Call: call}
	m.run.Pending = append(m.run.Pending, e)
	m.step.Effects = append(m.step.Effects, e)
}

// askHook asks for a hook of the turn, if the run has it.
func (m *Machine) askHook(kind EffectKind) {
	if m.hooked(kind) {
		m.ask(kind, 0)
	}
}

func (m *Machine) hooked(kind EffectKind) bool { return slices.Contains(m.run.Hooks, kind) }

// Pending returns the effects that have been asked for and not resolved.
func (m *Machine) Pending() []Effect {
	if m.run == nil {
		return nil
	}
	return slices.Clone(m.run.Pending)
}

// Resolve gives the Machine the outcome of a pending effect. It ignores any other.
func (m *Machine) Resolve(now time.Time, e Effect, outcome *Outcome) Step {
	m.beginStep(now)
	if m.run == nil || !slices.Contains(m.run.Pending, e) {
		return m.step
	}
	m.run.Pending = slices.DeleteFunc(m.run.Pending, func(pending Effect) bool { return pending == e })
	lastKey, failure := m.queues.LastKey, m.run.Failure
	switch e.Kind {
	case Equip:
		m.equip(outcome)
	case CallModel:
		m.receiveReply(outcome)
	case CheckArguments:
		m.checked(e.Call, outcome.Args, outcome.Err)
	case beforeToolCall:
		m.judged(e.Call, outcome)
	case RunTool:
		m.ran(e.Call, outcome)
	case afterToolCall:
		m.reviewed(e.Call, outcome)
	case finishTurn, Refresh, prepareNextTurn, prepareRequest, buildContext:
		m.applyTurnHook(e.Kind, outcome)
	}
	m.noteOutcome(e, outcome, lastKey, m.run.Failure != failure)
	return m.step
}
