package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/pinion/pinion/internal/toolcall"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
)

// textView shows a run to a person.
type textView struct {
	*target
	out, progress io.Writer
	// live says that replies stream to out. Otherwise they stream as progress, and
	// out gets only the final answer, because a pipe cannot take back a failed attempt.
	live bool
	dims bool

	mu        sync.Mutex
	announced bool
	// prompted says that the next user message is the command's own prompt.
	prompted bool
	// gists describe the calls of this turn, by index.
	gists map[int]string
	// slow runs while a reply has shown nothing.
	slow *time.Timer
	// shown is the text of the current reply so far, and offsets where each of its blocks has got to.
	shown   strings.Builder
	offsets map[int]int
	// broken says that a delta was missed, so the rest waits for the whole message.
	broken  bool
	midLine bool
	// afterReturn says that a delta ended in what may be the first half of a line end.
	afterReturn bool
	err         error
}

func (v *textView) recall(history *harness.History) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.announce()
	if history.Status.Operation != harness.Prompt {
		v.awaitReply()
		return
	}
	calls, results := lastTurn(history)
	for i, call := range calls {
		v.startCall(i, call.Name, call.Arguments)
	}
	// Nobody may have seen these, such as that of a command which a crash cut short.
	for i, result := range results {
		v.endCall(&events.Event{Type: events.ToolExecutionEnd, ToolName: result.ToolName, CallIndex: i, IsError: result.IsError, Result: result})
	}
	if len(results) == len(calls) {
		v.awaitReply()
	}
}

func (v *textView) note(sentence string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.dims && !v.midLine {
		v.dim("\n") // The terminal has echoed ^C.
	}
	v.say(sentence)
}

func (v *textView) close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.endLine()
	v.stopWaiting()
}

func (v *textView) show(e *events.Event) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.announce()
	switch e.Type {
	case events.MessageStart:
		if e.Message != nil && e.Message.Role == llm.RoleAssistant {
			v.awaitReply()
		}
	case events.MessageUpdate:
		v.delta(e)
	case events.MessageEnd:
		if e.Message != nil && e.Message.Role == llm.RoleAssistant {
			v.finishReply(e.Message)
		} else if e.Message != nil && e.Message.Role == llm.RoleUser {
			v.userMessage(e.Message)
		}
	case events.ToolExecutionStart:
		v.startCall(e.CallIndex, e.ToolName, e.Args)
	case events.ToolExecutionEnd:
		v.endCall(e)
	case events.ApprovalAnswer:
		v.say((&answer{approved: e.Approved}).verdict(approvalIn(e)))
	case events.Retry:
		v.retry(e)
	case events.Waiting, events.Deferred:
		v.stopWaiting()
		v.say(e.Reason)
	case events.Warning:
		v.say("Warning: " + e.Reason)
	case events.LaneOpen:
		if e.ParentLane != "" {
			v.say("A subagent works on lane " + e.Lane + ".")
		}
	case events.CompactionStart:
		v.forgetReply()
		v.say(fmt.Sprintf("Compacting a context of about %d tokens.", e.Tokens))
		v.awaitReply()
	case events.CompactionEnd, events.RewindEnd:
		v.endSummary(e)
	case events.AgentEnd:
		v.end(e)
	}
	return v.err
}

func (v *textView) announce() {
	if !v.announced {
		v.announced = true
		v.say("session " + v.session)
	}
}

func (v *textView) userMessage(m *llm.Message) {
	if !v.prompted {
		v.say("User: " + oneLine(m.Text(), lineWidth))
	}
	v.prompted = false
}

func (v *textView) startCall(index int, name string, args json.RawMessage) {
	if v.gists == nil {
		v.gists = map[int]string{}
	}
	if _, recalled := v.gists[index]; !recalled {
		v.gists[index] = toolcall.Gist(args)
		v.say("> " + oneLine(name+" "+v.gists[index], lineWidth))
	}
}

func (v *textView) endCall(e *events.Event) {
	gist := ""
	if len(v.gists) > 1 {
		gist = v.gists[e.CallIndex]
	}
	v.say(excerptOf(e, gist))
	_, _ = io.WriteString(v.progress, denialNotice(e)) // It is not dimmed, because the user may have to act.
}

func (v *textView) retry(e *events.Event) {
	text := fmt.Sprintf("%s Attempt %d follows", strings.TrimSuffix(e.Reason, ".")+".", e.Attempt)
	if e.DelayMS > 0 {
		text += " in " + (time.Duration(e.DelayMS) * time.Millisecond).Round(100*time.Millisecond).String()
	}
	if e.ToolName == "" && v.shown.Len() > 0 {
		text += ", and replaces the text above"
	}
	v.forgetReply()
	v.say(text + ".")
}

func (v *textView) end(e *events.Event) {
	if queued := e.Steering + e.FollowUps; queued > 0 {
		v.say(fmt.Sprintf("Messages still queued: %d; run them with: %s", queued, v.line("resume")))
	}
	if !v.live && e.Outcome == events.Completed && e.Message != nil {
		_, v.err = io.WriteString(v.out, asLines(e.Message.Text()))
	}
}

// endSummary leaves the failure of a whole operation to the command's error.
func (v *textView) endSummary(e *events.Event) {
	switch {
	case e.Outcome == events.Completed && e.Type == events.RewindEnd:
		files := cmp.Or(when(e.FilesNumber > 0, "The private workspace has the files that it had there."), "The files of the workspace stay as they are.")
		v.say("Lane " + v.lane + " is now at " + cmp.Or(e.EntryID, "the start") + ". " + files)
	case e.Outcome == events.Completed:
		v.say(fmt.Sprintf("The context now has about %d tokens.", e.Tokens))
	case !e.EndsOperation() && e.Outcome != events.Aborted:
		v.say("The compaction has changed nothing: " + e.Reason)
	}
	if e.EndsOperation() && e.Message != nil {
		_, v.err = io.WriteString(v.out, asLines(e.Message.Text()))
	}
}

func (v *textView) say(text string) {
	v.endLine()
	v.dim(asLines(text))
}

// dim writes progress, whose loss is no reason to stop watching.
func (v *textView) dim(text string) {
	if v.dims {
		text = "\x1b[2m" + text + "\x1b[0m"
	}
	_, _ = io.WriteString(v.progress, text)
}
