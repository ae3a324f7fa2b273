package harness

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
)

// maxLost bounds the attempts at one effect whose executors go silent, so that a
// call that kills its worker cannot kill them all.
const maxLost = 5

const maxCancelGap = 16 * time.Second

// A lostAttempt was given up without a result, which may yet come.
type lostAttempt struct {
	Time int64       `json:"time"`
	Kind effect.Kind `json:"kind"`
	// Booked is the ledger row with the usage that had been reported.
	Booked session.UsageRow `json:"booked"`
	CallID string           `json:"callId"`
	// Unwanted says that the attempt should be stopped if it turns out to be alive.
	// A call that cannot be repeated is left to finish.
	Unwanted bool `json:"unwanted"`
}

// giveUp ends an attempt that has started and will probably never be heard of again.
func (o *owner) giveUp(l *lane, in *intent) {
	lost := lostAttempt{Time: time.Now().UnixMilli(), Kind: in.kind(), Booked: l.usageRow(in), Unwanted: true}
	again, overran := false, o.overran(l, in)
	if in.kind() == effect.Tool {
		call, _ := l.machine.Call(in.Effect)
		again = !l.aborted() && !overran && in.Safe && in.Lost+1 < maxLost && o.stillSafe(l, call.Name)
		lost.CallID, lost.Unwanted = call.ID, again || overran || l.aborted()
	} else {
		lost.Booked.Usage = in.seen.usage
		o.book(l, lost.Booked, in.seen.usage)
	}
	o.set(lostPrefix+string(in.ID), codec.Marshal(&lost))
	if lost.Unwanted && !o.Fleet.Dead(in.Target) {
		o.unwanted = append(o.unwanted, in.ID)
	}

	aftermath := o.aftermath(l, in)
	if in.Keeper != "" && l.fileUse(in) != tool.ReadsFiles {
		o.endStay()
	}

	switch {
	case in.kind() == effect.Model:
		o.retryLostRequest(l, in)
	case again:
		in.Lost++
		o.retry(l, in, 0, llm.ErrorInterrupted, "The worker went silent, and the call is safe to run again.")
	case overran:
		o.settle(l, in, interrupted(fmt.Sprintf("it was still running after its limit of %v", l.timeout(in)), aftermath, in.seen.tail))
	default:
		o.settle(l, in, interrupted(workerStopped, aftermath, in.seen.tail))
	}
}

// stillSafe checks a tool's replay policy against what its pool declares today, if it has a worker.
func (o *owner) stillSafe(l *lane, name string) bool {
	specs, err := o.Fleet.Tools(o.ctx, l.pool())
	return err != nil || slices.ContainsFunc(specs, func(s tool.Spec) bool { return s.Name == name && s.Replay == tool.ReplaySafe })
}

const workerStopped = "its worker stopped before it reported a result"

func interrupted(cause, aftermath, output string) *loop.Outcome {
	text := "This call was interrupted: " + cause + ". Its outcome is unknown, " +
		"so it may have had all, some or none of its effects." + aftermath + " Check what it did before you make it again."
	if output != "" {
		text += "\n\nIts last output:\n" + output
	}
	result := tool.Failure(text)
	result.Details = []byte(`{"interrupted":true}`)
	return &loop.Outcome{Result: result}
}

// retryLostRequest spends none of the lane's retries, which are for the provider's failures.
func (o *owner) retryLostRequest(l *lane, in *intent) {
	in.Lost++
	diagnosed := llm.Message{Diagnosis: &llm.Diagnosis{Attempts: in.Failed + in.Lost}}
	switch {
	case l.aborted():
		o.settle(l, in, &loop.Outcome{Err: context.Canceled})
	case in.Lost < maxLost && l.op.Waiting != "":
		o.retry(l, in, 0, llm.ErrorInterrupted, "The gateway stopped while it held the request back.")
	case in.Lost < maxLost && in.seen.presumed:
		o.retry(l, in, 0, llm.ErrorInterrupted, "No gateway was heard to work on the request.")
	case in.Lost < maxLost:
		o.retry(l, in, 0, llm.ErrorInterrupted, "The gateway stopped before the reply was whole.")
	default:
		o.settle(l, in, &loop.Outcome{Reply: diagnosed, Err: &llm.Error{
			Kind:    llm.ErrorInterrupted,
			Message: fmt.Sprintf("The gateway stopped during each of %d attempts; see its log, and then resume the session.", maxLost),
		}})
	}
}

// keepCancelling stops unwanted attempts whose executors are only away. They may
// return when the session has no owner to hear them, so it outlives the ownership.
// After GiveUpAfter, an executor that is still away cancels them itself.
func keepCancelling(process context.Context, cfg *Config, session string, ids []effect.ID) {
	for began, gap := time.Now(), cfg.heartbeat(); time.Since(began) < effect.GiveUpAfter; gap = min(2*gap, maxCancelGap) {
		select {
		case <-time.After(gap):
		case <-process.Done():
			return
		}
		for _, id := range ids {
			cfg.Fleet.Signal(effect.Signal{Effect: effect.Ref{Session: session, ID: id}, Cancel: true})
		}
	}
}

func (o *owner) onLateSign(id effect.ID) {
	var lost lostAttempt
	if o.get(lostPrefix+string(id), &lost) && lost.Unwanted {
		o.then = append(o.then, func() { o.cancel(id) })
	}
}

// onLateResult records the result of an attempt that was given up, beside the transcript.
func (o *owner) onLateResult(report *effect.Report) error {
	var lost lostAttempt
	key, result := lostPrefix+string(report.Effect.ID), report.Result
	if !o.get(key, &lost) || lost.Kind != report.Kind {
		return nil
	}
	l, err := o.lane(lost.Booked.Lane)
	if err != nil {
		return err
	}
	o.set(key, nil)
	o.book(l, lost.Booked, remainder(usageOf(lost.Kind, result), lost.Booked.Usage))

	message := lateMessage(&lost, result)
	if message.Validate() == nil && !result.Cancelled {
		o.addEntry(l, session.Entry{Type: session.EntryLateResult, Message: message})
		o.emit(l, events.Event{
			Type: events.LateResult, EffectID: string(report.Effect.ID), Result: message,
			ToolCallID: message.ToolCallID, ToolName: message.ToolName,
		})
	}
	return nil
}

func lateMessage(lost *lostAttempt, result *effect.Result) *llm.Message {
	message := result.Reply
	message.Role = llm.RoleAssistant
	switch t, refusal := &result.Tool, result.Refusal; {
	case lost.Kind == effect.Tool:
		message = llm.Message{
			Role: llm.RoleToolResult, ToolCallID: lost.CallID, ToolName: lost.Booked.Tool,
			Content: t.Content, Details: t.Details, IsError: t.IsError, Usage: t.Usage,
		}
	case refusal != nil:
		message.StopReason, message.ErrorMessage, message.ErrorKind = llm.StopError, refusal.Message, refusal.Kind
	case result.Failure != "":
		message.StopReason, message.ErrorMessage = llm.StopError, result.Failure
	}
	message.Timestamp = time.Now().UnixMilli()
	return &message
}

// remainder returns the part of total that is not booked.
func remainder(total, booked llm.Usage) llm.Usage {
	rest := llm.Usage{
		Input:      max(0, total.Input-booked.Input),
		Output:     max(0, total.Output-booked.Output),
		CacheRead:  max(0, total.CacheRead-booked.CacheRead),
		CacheWrite: max(0, total.CacheWrite-booked.CacheWrite),
	}
	if total.Cost != nil && !rest.IsZero() {
		rest.Cost = new(*total.Cost)
		if booked.Cost != nil {
			*rest.Cost = max(0, *total.Cost-*booked.Cost)
		}
	}
	return rest
}
