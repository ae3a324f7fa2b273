package cli

import (
	"io"
	"strings"
	"time"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
)

// replyPatience is how long a model may think, or write a call, before the user is told that nothing hangs here.
const replyPatience = 10 * time.Second

func (v *textView) awaitReply() {
	v.stopWaiting()
	var timer *time.Timer
	timer = time.AfterFunc(replyPatience, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		if v.slow == timer {
			v.say("Still waiting for the model's reply.")
		}
	})
	v.slow = timer
}

func (v *textView) stopWaiting() {
	if v.slow != nil {
		v.slow.Stop()
		v.slow = nil
	}
}

func (v *textView) delta(e *events.Event) {
	if e.Delta == nil || e.Delta.Type != llm.BlockText {
		return
	}
	if v.broken = v.broken || e.Offset != v.offsets[e.Delta.Index]; v.broken {
		return
	}
	if v.offsets == nil {
		v.offsets = map[int]int{}
	}
	v.offsets[e.Delta.Index] += len(e.Delta.Text)
	v.shown.WriteString(e.Delta.Text)
	v.stream(e.Delta.Text)
}

func (v *textView) finishReply(reply *llm.Message) {
	var whole strings.Builder
	for _, block := range reply.Content {
		whole.WriteString(block.Text)
	}
	rest, follows := strings.CutPrefix(whole.String(), v.shown.String())
	if !follows {
		v.endLine()
	}
	v.stream(rest)
	v.forgetReply()
	clear(v.gists)
	if reply.StopReason == llm.StopAborted && reply.ErrorMessage != "" {
		v.say(reply.ErrorMessage)
	} else if reply.StopReason == llm.StopLength {
		v.say("The reply was cut off at the model's output limit.")
	} else if !reply.Failed() && strings.TrimSpace(whole.String()) == "" && len(reply.ToolCalls()) == 0 {
		v.say("The model's reply has no text.")
	}
}

func (v *textView) forgetReply() {
	v.endLine()
	v.stopWaiting()
	v.shown.Reset()
	v.offsets, v.broken = nil, false
}

func (v *textView) stream(text string) {
	if v.afterReturn {
		text = strings.TrimPrefix(text, "\n")
	}
	v.afterReturn = strings.HasSuffix(text, "\r")
	if text = command.Printable(text); text == "" {
		return
	}
	v.stopWaiting()
	v.midLine = !strings.HasSuffix(text, "\n")
	if !v.live {
		v.dim(text)
	} else if _, err := io.WriteString(v.out, text); err != nil {
		v.err = err
	}
}

func (v *textView) endLine() {
	if v.midLine {
		v.stream("\n")
	}
}
