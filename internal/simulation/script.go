package simulation

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/tokens"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/tool"
)

// A Turn says how the model answers. The nth reply to a message is named after the
// message's first word, as in "fix.0", and its calls after that, as in "fix.0.1".
// A message that has run out of turns gets the zero Turn. A reply that is asked for
// again on another lane, or after a rewind, has a suffix, as in "fix.0~2".
type Turn struct {
	Calls []Call
	Takes time.Duration
	// Failures are the provider's answers to the first attempts.
	Failures []llm.Error
	Panics   bool
	// Defers makes the provider promise the reply for so much later. Outages are its answers to the first questions about it.
	Defers  time.Duration
	Outages []llm.Error
	// Cost, unless nil, is that of each attempt.
	Cost *float64
	// Empty and CutOff spoil a summary.
	Empty, CutOff bool
}

// The tools. Prepared is a tool like Never whose arguments a worker has to check.
const (
	Never    = "never"
	Safe     = "safe"
	Prepared = "prepared"
)

var specs = []tool.Spec{{Name: Never}, {Name: Safe, Replay: tool.ReplaySafe}, {Name: Prepared, Prepares: true}}

// SetTools replaces the tools of every worker.
func (w *World) SetTools(tools ...tool.Spec) { w.locked(func() { w.tools = tools }) }

func (w *World) serves(name string) bool {
	return read(w, func() bool { return slices.ContainsFunc(w.tools, func(s tool.Spec) bool { return s.Name == name }) })
}

func (w *World) fileUse(name string) (use tool.FileUse) {
	w.locked(func() {
		if i := slices.IndexFunc(w.tools, func(s tool.Spec) bool { return s.Name == name }); i >= 0 {
			use = w.tools[i].Files
		}
	})
	return use
}

// A Call is the arguments of a tool call. The tool shows "NAME is running" as
// progress, and after Takes returns "NAME is done" and Padding more bytes.
type Call struct {
	Tool    string
	Takes   time.Duration
	Padding int
	Panics  bool
	// A call of [harness.SubagentTool] may name its Agent, who answers the Task by Script.
	Agent  string `json:"agent,omitempty"`
	Script []Turn `json:"-"`
	// Name and Task are filled in by the model.
	Name string
	Task string `json:"task,omitempty"`
}

// An Execution is one start of a tool, or one request that the provider got.
type Execution struct {
	Name         string
	Args         json.RawMessage
	Model        string
	By           *Process
	Began, Ended time.Time
	Cancelled    bool

	ref effect.Ref
	// request has the outline of each message that the provider was sent.
	request []string
	// failed says that the provider refused the request.
	failed bool
	// summary is what the request asked for, if it was not for a reply.
	summary *summary
}

// Executions returns those of a call or a reply so far.
func (w *World) Executions(name string) (list []Execution) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, e := range w.executions {
		if e.Name == name {
			list = append(list, *e)
		}
	}
	return list
}

// Started waits until a call or a reply has started, and returns the process that has it.
func (w *World) Started(name string) *Process {
	w.t.Helper()
	w.Until(name+" to start", func() bool { return len(w.Executions(name)) > 0 })
	return w.Executions(name)[0].By
}

// begin reports whether the process lived to start e.
func (l *line) begin(e *Execution) bool {
	if !l.awake() {
		return false
	}
	e.By, e.Began = l.Process, time.Now()
	l.w.locked(func() { l.w.sawStart(e) })
	l.w.tracef("%s BEGINS %s (%s)", l.Name, e.Name, l.topic)
	return true
}

// spend lets e take d, and reports whether it was left to finish.
func (l *line) spend(ctx context.Context, e *Execution, d time.Duration) bool {
	finished := sleep(ctx, d+l.jitter())
	l.awake()
	l.w.locked(func() { e.Ended, e.Cancelled = time.Now(), !finished })
	return finished
}

func callOf(args json.RawMessage) (call Call) {
	if err := json.Unmarshal(args, &call); err != nil {
		panic(err)
	}
	return call
}

// scriptedTool signs each result with its effect's id, so that the judge can tell where it went.
func (l *line) scriptedTool(dispatch *effect.Call) *tool.Tool {
	return &tool.Tool{Spec: tool.Spec{Name: dispatch.Tool}, Run: func(ctx context.Context, args json.RawMessage) (tool.Result, error) {
		call := callOf(args)
		e := &Execution{Name: call.Name, Args: args, ref: dispatch.Effect}
		if !l.begin(e) {
			return tool.Result{}, errDead
		}
		tool.Progress(ctx, call.Name+" is running")
		result := tool.Text(call.Name + " is done" + strings.Repeat(" ", call.Padding))
		if !l.spend(ctx, e, call.Takes) {
			result = tool.Failure(call.Name + " was stopped")
		} else if call.Panics {
			panic(e.ref.ID)
		}
		result.Details, result.Usage = fmt.Appendf(nil, "%q", e.ref.ID), llm.Usage{Output: 1}
		return result, nil
	}}
}

// scriptedModel signs each reply in the same way. It reports its input at once, and its output at the end.
func (l *line) scriptedModel(ref effect.Ref) llm.ModelFunc {
	return func(ctx context.Context, request llm.Request, emit func(llm.Delta)) (llm.Message, error) {
		if request.Handle != "" {
			return l.askAfter(ctx, ref, request)
		}
		e := &Execution{Model: request.Model, ref: ref, request: Outline(request.Messages)}
		turn := l.w.turnFor(e, &request)
		name, input := e.Name, l.w.count(&request)
		refusal := l.w.refusal(e, &turn, input)
		if e.failed = refusal != nil; !l.begin(e) {
			return llm.Message{}, errDead
		}
		reply := llm.Message{
			Role: llm.RoleAssistant, Content: []llm.Block{llm.Text(name)}, Provider: string(ref.ID),
			Usage: llm.Usage{Input: input, Cost: cmp.Or(turn.Cost, l.w.options.Cost)},
		}
		if turn.Defers == 0 || e.failed {
			emit(llm.Delta{Usage: new(reply.Usage)})
			emit(llm.Delta{Type: llm.BlockText, Text: name})
		}
		if turn.Defers > 0 {
			ctx = context.WithoutCancel(ctx) // As in the adapter, an abort does not lose the handle.
		}
		switch {
		case !l.spend(ctx, e, turn.Takes):
			return reply, ctx.Err()
		case e.failed:
			return reply, refusal
		case turn.Panics:
			panic("the script says so")
		case turn.Empty:
			reply.Content = nil
		case turn.CutOff:
			reply.StopReason = llm.StopLength
		case e.summary != nil:
			l.w.locked(func() { l.w.summaries[name] = e.summary })
		}
		for i, call := range turn.Calls {
			if call.Name = fmt.Sprintf("%s.%d", name, i); call.Tool == harness.SubagentTool {
				call.Task = l.w.Message(call.Name, call.Script...)[0].Text()
			}
			args, _ := json.Marshal(call) // Strings and numbers always encode.
			// Every call has the same id, as with some real models.
			reply.Content = append(reply.Content, llm.ToolCall("call_0", call.Tool, string(args)))
		}
		if reply.Usage.Output = 10; turn.Defers > 0 {
			return l.w.promise(e, turn, reply), nil
		}
		return reply, nil
	}
}

// turnFor finds the place in the script that a conversation has reached, and names e after it.
func (w *World) turnFor(e *Execution, request *llm.Request) (turn Turn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if question := request.Messages[len(request.Messages)-1].Text(); strings.Contains(question, "<conversation>") {
		if e.Name, e.summary = w.readQuestion(e.ref, question); w.options.Summaries != nil {
			turn = w.options.Summaries(e.Name)
		}
		return turn
	}
	name, replies := "", 0
	for _, said := range w.unfold(request.Messages...) {
		switch said.role {
		case llm.RoleUser:
			name, replies = said.name, 0
		case llm.RoleAssistant:
			replies++
		}
	}
	if script := w.scripts[name]; replies < len(script) {
		turn = script[replies]
	}
	e.Name = fmt.Sprintf("%s.%d", name, replies)
	branch := w.attempts[e.ref].task.branch
	if w.askers[e.Name] = cmp.Or(w.askers[e.Name], branch); w.askers[e.Name] != branch {
		e.Name += fmt.Sprint("~", branch)
	}
	return turn
}

// count returns a request's input tokens.
func (w *World) count(request *llm.Request) int64 {
	if w.options.Window == 0 {
		return 100
	}
	return tokens.Tools(request.Tools) + tokens.Messages(request.Messages...)
}

// refusal returns the error that the provider has for e, or nil.
func (w *World) refusal(e *Execution, turn *Turn, input int64) *llm.Error {
	if window := int64(w.options.Window); window > 0 && input > window {
		return &llm.Error{Kind: llm.ErrorContextOverflow, Message: "too long"}
	}
	if earlier := len(w.Executions(e.Name)); earlier < len(turn.Failures) {
		return &turn.Failures[earlier]
	}
	return nil
}

func firstWord(text string) string {
	if end := strings.IndexAny(text, " \n"); end >= 0 {
		return text[:end]
	}
	return text
}

// Interrupted reports whether m is the result of a call whose outcome is unknown.
func Interrupted(m *llm.Message) bool { return string(m.Details) == `{"interrupted":true}` }

// Outline describes each message but the system's in one line, without the ids and times that differ between runs.
func Outline(messages []llm.Message) (lines []string) {
	for i := range messages {
		m := &messages[i]
		text := m.Text()
		if text = cmp.Or(summaryIn(text), text); len(text) > 200 {
			text = fmt.Sprintf("%s (%d bytes)", strings.TrimSpace(text[:200]), len(text))
		}
		switch {
		case m.Role == llm.RoleSystem:
			continue
		case Interrupted(m):
			text = "interrupted"
		case m.Failed():
			text = strings.TrimSpace(fmt.Sprint(m.StopReason, " ", m.ErrorKind))
		}
		lines = append(lines, string(m.Role)+": "+text)
	}
	return lines
}
