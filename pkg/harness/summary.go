package harness

import (
	"cmp"
	"errors"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/summary"
	"github.com/pinion/pinion/internal/tokens"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// A request for a summary that overflows is made again at half its size, up to
	// maxHalvings times, unless it had less than minHalved tokens.
	maxHalvings = 4
	minHalved   = 4000
)

// A summarizing is a summary that is being made, for a compaction or a rewind. Meanwhile
// the lane's context stays as it is, and the operation's only intent is for the summary.
type summarizing struct {
	// Trigger is empty in a rewind, which goes to Target and shares the first Shared entries of its context with that.
	Trigger      events.Trigger `json:"trigger"`
	Target       string         `json:"target"`
	Shared       int            `json:"shared"`
	KeepFiles    bool           `json:"keepFiles"`
	Plan         summary.Plan   `json:"plan"`
	Instructions string         `json:"instructions"`

	// Request waits for the compaction. Refusal is the overflow that it fails with if there is none.
	Request *intent         `json:"request"`
	Refusal *effect.Refusal `json:"refusal"`

	// Hooking says that the hook has yet to answer.
	Hooking bool `json:"hooking"`
	// What is too long for one request takes several. Text covers the messages up to Done,
	// and the request that is under way, of Asked tokens, those up to Next.
	Text     string        `json:"text"`
	Done     summary.Place `json:"doneTo"`
	Next     summary.Place `json:"nextTo"`
	Asked    int64         `json:"asked"`
	Halvings int           `json:"halvings"`
}

// prior returns the compaction that the lane's context starts with, or nil.
func (l *lane) prior() *session.Entry {
	if len(l.history) > 0 && l.history[0].Type == session.EntryCompaction {
		return &l.history[0]
	}
	return nil
}

// material returns what a summary has to cover: an earlier summary, and the messages after it.
func (l *lane) material(s *summarizing) (previous string, messages []llm.Message) {
	prior := l.prior()
	if s.Trigger == "" {
		messages = session.Transcript(l.history[s.Shared:])
	} else {
		messages = l.machine.Context()[:s.Plan.Cut]
	}
	if prior != nil && s.Shared == 0 {
		previous = prior.Summary
	}
	return previous, summary.Spoken(messages, prior)
}

func (o *owner) beginSummary(l *lane, s *summarizing) {
	l.op.Summary, l.op.Summaries, l.op.Waiting, l.dirty = s, l.op.Summaries+1, "", true
	if s.Hooking = o.Summarize != nil; !s.Hooking {
		o.continueSummary(l)
	}
}

// continueSummary asks for the next part of a summary, or ends it if it is whole.
func (o *owner) continueSummary(l *lane) {
	s := l.op.Summary
	if previous, messages := l.material(s); s.Done.Messages < len(messages) {
		l.op.Intents = append(l.op.Intents, &intent{Effect: loop.Effect{Kind: loop.CallModel}})
	} else {
		s.Text = cmp.Or(s.Text, previous)
		o.endSummary(l, nil)
	}
}

// summaryRequest is made up only when a gateway takes it, which is when the model's window is known.
func (l *lane) summaryRequest() llm.Request {
	s := l.op.Summary
	if window := l.limits().Window; window > 0 && (s.Plan.Window == 0 || window < s.Plan.Window) {
		s.Plan.Window = window
	}
	previous, messages := l.material(s)
	request, next := summary.Request(messages, s.Done, cmp.Or(s.Text, previous), s.Instructions, s.Plan.Window)
	s.Next, s.Asked, l.dirty = next, tokens.Context(&request), true
	return request
}

// onSummaryReply takes the outcome of a summary's intent.
func (o *owner) onSummaryReply(l *lane, outcome *loop.Outcome) {
	s, err := l.op.Summary, outcome.Err
	refusal, _ := errors.AsType[*llm.Error](err)
	switch {
	case l.aborted():
	case err == nil:
		s.Text, err = summary.Of(&outcome.Reply)
		s.Done = s.Next
	case refusal != nil && refusal.Kind == llm.ErrorContextOverflow && s.Halvings < maxHalvings && s.Asked >= minHalved:
		s.Plan.Window, s.Halvings, err = s.Asked/2, s.Halvings+1, nil
	}
	if err != nil || l.aborted() {
		o.endSummary(l, err)
	} else {
		o.continueSummary(l)
	}
	o.advance(l)
}

// endSummary ends a compaction or a rewind. Unless all went well, the lane is as it was.
func (o *owner) endSummary(l *lane, err error) {
	s, end := l.op.Summary, events.Event{Outcome: events.Completed}
	switch {
	case l.aborted():
		end.Outcome = events.Aborted
	case errors.Is(err, ErrDeclined):
		end.Outcome, end.Reason = events.Declined, err.Error()
	case err != nil:
		end.Outcome, end.Reason = events.Failed, err.Error()
		if refusal, ok := errors.AsType[*llm.Error](err); ok {
			end.ErrorKind = refusal.Kind
		}
	}
	l.op.Summary, l.dirty = nil, true
	if s.Trigger == "" {
		o.endRewind(l, s, end)
	} else {
		o.endCompaction(l, s, end)
	}
}
