package loop

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/tool"
)

// What the model is told about calls that did not run.
const (
	textAborted   = "The run was aborted before this call started, so it did not run."
	textBlocked   = "This call was blocked, so it did not run."
	textTruncated = "The reply reached its length limit and its arguments may be cut short, so this call did not run. " +
		"Make it again, in smaller pieces if it is large."
	textNoSuchTool = "There is no tool named %q. Call one of the tools that you were given."
)

// A batch is the calls of one reply.
type batch struct {
	Calls      []call `json:"calls"`
	Sequential bool   `json:"sequential"`
	// Started and Answered count the calls, from the first, that have had their
	// start event, and whose result is in the transcript.
	Started  int `json:"started"`
	Answered int `json:"answered"`
}

type call struct {
	// Block is the call's place in the content of the reply.
	Block int   `json:"block"`
	Stage stage `json:"stage"`
	// Args is the key of a held message whose details are the checked arguments, if the check changed them.
	Args int `json:"args"`
	// Result is the key of the held result.
	Result    int  `json:"result"`
	Terminate bool `json:"terminate"`
}

type stage string

const (
	stageStarted  stage = "started"
	stageChecking stage = "checking"
	stageApproved stage = "approved"
	stageRunning  stage = "running"
	stageEnded    stage = "ended"
)

// wantsAnswer reports whether the model should see these results now.
func (b *batch) wantsAnswer() bool {
	return slices.ContainsFunc(b.Calls, func(c call) bool { return !c.Terminate })
}

// beginBatch records this turn's reply and lines up its calls.
func (m *Machine) beginBatch(reply *llm.Message) {
	r := m.run
	r.Phase, r.Reply = phaseCalls, len(m.transcript)
	r.Batch = batch{Sequential: r.Sequential || reply.StopReason == llm.StopLength, Calls: r.Batch.Calls[:0]}
	for i := range reply.Content {
		if block := &reply.Content[i]; block.Type == llm.BlockToolCall && !reply.Failed() {
			r.Batch.Calls = append(r.Batch.Calls, call{Block: i})
			if spec := m.activeTool(block.Name); spec != nil && spec.Mode == tool.Sequential {
				r.Batch.Sequential = true
			}
		}
	}
	if reply.StopReason == "" {
		if reply.StopReason = llm.StopEnd; len(r.Batch.Calls) > 0 {
			reply.StopReason = llm.StopToolUse
		}
	}
	if reply.Model == "" {
		reply.Model = r.ModelID
	}
	m.record(reply)
	m.emit(events.Event{Type: events.MessageEnd, Message: reply})
}

// advanceBatch takes the calls through their checks one by one, runs the approved
// ones together, and then records their results in order. A sequential batch does
// all that for each call alone.
func (m *Machine) advanceBatch() bool {
	b := &m.run.Batch
	switch {
	case len(m.run.Pending) > 0:
		return false
	case b.Answered == len(b.Calls):
		m.run.Phase = phaseFinish
	case b.Started > 0 && b.Calls[b.Started-1].Stage == stageStarted:
		m.check(b.Started - 1)
	case b.Started < len(b.Calls) && (!b.Sequential || b.Started == b.Answered):
		m.startCall(b.Started)
	case b.Calls[b.Answered].Stage == stageEnded && !b.anyApproved():
		c := &b.Calls[b.Answered]
		m.announce(m.release(c.Result))
		c.Result = 0
		b.Answered++
	default:
		m.runApproved()
	}
	return true
}

func (b *batch) anyApproved() bool {
	return slices.ContainsFunc(b.Calls[b.Answered:b.Started], func(c call) bool { return c.Stage == stageApproved })
}

func (m *Machine) block(i int) *llm.Block {
	return &m.transcript[m.run.Reply].Content[m.run.Batch.Calls[i].Block]
}

func (m *Machine) startCall(i int) {
	block := m.block(i)
	m.run.Batch.Calls[i].Stage = stageStarted
	m.run.Batch.Started++
	m.emit(events.Event{
		Type: events.ToolExecutionStart, ToolCallID: block.ID, ToolName: block.Name, CallIndex: i, Args: block.Arguments,
	})
}

func (m *Machine) check(i int) {
	m.run.Batch.Calls[i].Stage = stageChecking
	block := m.block(i)
	switch spec := m.activeTool(block.Name); {
	case m.transcript[m.run.Reply].StopReason == llm.StopLength:
		m.endCall(i, tool.Failure(textTruncated))
	case m.run.Aborted:
		m.endCall(i, tool.Failure(textAborted))
	case spec == nil:
		m.endCall(i, tool.Failure(fmt.Sprintf(textNoSuchTool, block.Name)))
	case spec.Prepares:
		m.ask(CheckArguments, i)
	default:
		args, err := (&tool.Tool{Spec: *spec}).Check(block.Arguments)
		m.checked(i, args, err)
	}
}

func (m *Machine) checked(i int, args json.RawMessage, err error) {
	if err != nil {
		m.endCall(i, failureOf(err))
		return
	}
	if !bytes.Equal(args, m.block(i).Arguments) {
		m.run.Batch.Calls[i].Args = m.hold(&llm.Message{Role: "arguments", Details: args})
	}
	if m.hooked(beforeToolCall) {
		m.ask(beforeToolCall, i)
	} else {
		m.judged(i, &Outcome{})
	}
}

func (m *Machine) judged(i int, outcome *Outcome) {
	switch verdict := outcome.verdict; {
	case outcome.Err != nil:
		m.endCall(i, failureOf(outcome.Err))
	case m.run.Aborted:
		m.endCall(i, tool.Failure(textAborted))
	case verdict.Block:
		result := tool.Failure(textBlocked)
		if verdict.Reason != "" {
			result = tool.Failure(verdict.Reason)
		}
		result.Terminate = verdict.Terminate
		m.endCall(i, result)
	default:
		m.run.Batch.Calls[i].Stage = stageApproved
	}
}

func (m *Machine) runApproved() {
	b := &m.run.Batch
	for i := b.Answered; i < b.Started; i++ {
		switch {
		case b.Calls[i].Stage != stageApproved:
		case m.run.Aborted:
			m.endCall(i, tool.Failure(textAborted))
		default:
			b.Calls[i].Stage = stageRunning
			m.ask(RunTool, i)
		}
	}
}

func (m *Machine) ran(i int, outcome *Outcome) {
	switch {
	case outcome.Err != nil:
		m.endCall(i, failureOf(outcome.Err))
	case m.hooked(afterToolCall):
		m.holdResult(i, outcome.Result)
		m.ask(afterToolCall, i)
	default:
		m.endCall(i, outcome.Result)
	}
}

func (m *Machine) reviewed(i int, outcome *Outcome) {
	spent := m.release(m.run.Batch.Calls[i].Result).Usage
	if outcome.Err != nil {
		outcome.Result = failureOf(outcome.Err)
		outcome.Result.Usage = spent
	}
	m.endCall(i, outcome.Result)
}

func failureOf(err error) tool.Result {
	if errors.Is(err, ErrNotStarted) {
		return tool.Failure(textAborted)
	}
	return tool.Failure(failureText(err))
}

func (m *Machine) holdResult(i int, result tool.Result) *llm.Message {
	block := m.block(i)
	message := resultMessage(result)
	if err := message.Validate(); err != nil {
		message = resultMessage(tool.Failure(fmt.Sprintf("Tool %s ran, but its result is unusable: %v.", block.Name, err)))
	}
	message.ToolCallID, message.ToolName, message.Timestamp = block.ID, block.Name, m.now
	c := &m.run.Batch.Calls[i]
	c.Result, c.Terminate = m.hold(message), result.Terminate
	return message
}

func resultMessage(result tool.Result) *llm.Message {
	return &llm.Message{
		Role: llm.RoleToolResult, Content: result.Content, Details: result.Details, IsError: result.IsError,
		Usage: result.Usage, AddedToolNames: result.AddedToolNames,
	}
}

// resultOf is the inverse of resultMessage.
func resultOf(message *llm.Message, terminate bool) tool.Result {
	return tool.Result{
		Content: message.Content, Details: message.Details, IsError: message.IsError, Terminate: terminate,
		Usage: message.Usage, AddedToolNames: message.AddedToolNames,
	}
}

func (m *Machine) endCall(i int, result tool.Result) {
	message := m.holdResult(i, result)
	c := &m.run.Batch.Calls[i]
	m.release(c.Args)
	c.Stage, c.Args = stageEnded, 0
	m.emit(events.Event{
		Type: events.ToolExecutionEnd, ToolCallID: message.ToolCallID, ToolName: message.ToolName, CallIndex: i,
		Result: message, IsError: message.IsError,
	})
}

// Call returns the call that a pending effect is about, and its tool. Once the
// arguments have been checked, the block holds them in place of the model's.
func (m *Machine) Call(e Effect) (llm.Block, tool.Spec) {
	block := *m.block(e.Call)
	if key := m.run.Batch.Calls[e.Call].Args; key != 0 {
		block.Arguments = m.held[key].Details
	}
	return block, *m.activeTool(block.Name)
}
