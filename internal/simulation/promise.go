package simulation

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
)

// ReplyFails is the message of an outage that is the failure of the deferred reply itself.
const ReplyFails = "the reply has failed"

// A Promise is a reply that the provider has deferred.
type Promise struct {
	// Asked counts the questions about it, and Cancelled says that one was to stop.
	Asked     int
	Cancelled bool

	of    *Execution
	reply llm.Message
	ready time.Time
	// outages are the provider's answers to the next questions.
	outages []llm.Error
	// lost says that one of them was final.
	lost   bool
	askers []effect.Ref
}

// Promise returns the latest deferral of a reply.
func (w *World) Promise(name string) (latest Promise) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, e := range w.executions {
		if p := w.promises[string(e.ref.ID)]; p != nil && e.Name == name {
			latest = *p
		}
	}
	return latest
}

// promise keeps a reply back, under the id of the effect that asked for it.
func (w *World) promise(e *Execution, turn Turn, reply llm.Message) llm.Message {
	handle, first := string(e.ref.ID), w.Promise(e.Name).of == nil
	w.locked(func() {
		w.promises[handle] = &Promise{of: e, reply: reply, ready: time.Now().Add(turn.Defers)}
		if first {
			w.promises[handle].outages = turn.Outages
		}
	})
	return llm.Message{Role: llm.RoleAssistant, StopReason: llm.StopDeferred, Handle: handle}
}

// askAfter is the provider's answer to a request with a handle.
func (l *line) askAfter(ctx context.Context, ref effect.Ref, request llm.Request) (llm.Message, error) {
	if !sleep(ctx, 20*time.Millisecond+l.jitter()) || !l.awake() {
		return llm.Message{}, context.Canceled
	}
	l.w.mu.Lock()
	defer l.w.mu.Unlock()
	p := l.w.promises[request.Handle]
	p.Asked, p.askers, l.w.attempts[ref].asks = p.Asked+1, append(p.askers, ref), true
	switch {
	case len(p.outages) > 0:
		outage := p.outages[0]
		p.outages, p.lost = p.outages[1:], outage.Kind == llm.ErrorBadRequest || outage.Message == ReplyFails
		if outage.Message == ReplyFails {
			p.ready, p.of.failed = time.Now().Add(effect.ClaimLife), true
			return llm.Message{StopReason: llm.StopError}, &outage
		}
		return llm.Message{StopReason: llm.StopError, Handle: request.Handle}, &outage
	case request.Cancel:
		p.Cancelled = true
		return llm.Message{StopReason: llm.StopAborted, Usage: llm.Usage{Input: p.reply.Usage.Input}}, nil
	case time.Now().Before(p.ready):
		return llm.Message{StopReason: llm.StopDeferred, Handle: request.Handle}, nil
	}
	return p.reply.Clone(), nil
}

// judgePromise: a stored promise is kept, or cancelled, or said not to be; and it is booked once.
func (w *World) judgePromise(handle string, p *Promise) {
	var stored, kept, noted bool
	for _, e := range w.history(p.of.ref.Session).events {
		stored = stored || e.Type == events.Deferred && e.Message.Handle == handle
		kept = kept || e.Type == events.MessageEnd && p.of.signed(e.Message)
		noted = noted || e.Type == events.MessageEnd && strings.Contains(e.Message.ErrorMessage, handle)
	}
	if stored && p.of.summary == nil && !kept && !noted && !p.Cancelled && !p.lost {
		w.failf("promises are kept: the deferred reply %s was neither fetched nor cancelled", p.of.Name)
	}
	var booked llm.Usage
	for _, ref := range append(slices.Clip(p.askers), p.of.ref) {
		booked = booked.Add(w.booked(ref))
	}
	if kept && !sameUsage(booked, p.reply.Usage) || booked.Input > p.reply.Usage.Input {
		w.failf("booked once: the deferred reply %s spent %+v, and the ledger has %+v", p.of.Name, p.reply.Usage, booked)
	}
}
