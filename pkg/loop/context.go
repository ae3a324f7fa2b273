package loop

import (
	"crypto/sha256"
	"slices"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/pkg/llm"
)

// A span is a stretch of the transcript, or of the held messages by key. A list
// of messages that a hook returns is kept as spans, so that only what the hook
// made up is stored again.
type span struct {
	Held bool `json:"held"`
	From int  `json:"from"`
	Len  int  `json:"len"`
}

func heldIn(spans []span) []int {
	var keys []int
	for _, s := range spans {
		for i := 0; s.Held && i < s.Len; i++ {
			keys = append(keys, s.From+i)
		}
	}
	return keys
}

func (m *Machine) expand(spans []span) []llm.Message {
	var messages []llm.Message
	for _, s := range spans {
		if !s.Held {
			messages = append(messages, m.transcript[s.From:s.From+s.Len]...)
		}
		for i := 0; s.Held && i < s.Len; i++ {
			messages = append(messages, *m.held[s.From+i])
		}
	}
	return messages
}

// describe is the inverse of expand. It holds the messages that are new.
func (m *Machine) describe(messages []llm.Message) []span {
	known := m.places()
	var spans []span
	for i := range messages {
		sum := digest(&messages[i])
		place, ok := known[sum]
		if !ok {
			place = span{Held: true, From: m.hold(new(messages[i].Clone())), Len: 1}
			known[sum] = place
		}
		if n := len(spans) - 1; n >= 0 && spans[n].Held == place.Held && m.follows(spans[n], place, sum) {
			spans[n].Len++
		} else {
			spans = append(spans, place)
		}
	}
	return spans
}

// follows reports whether the message after s is the one at place, or its equal.
func (m *Machine) follows(s, place span, sum [sha256.Size]byte) bool {
	next := s.From + s.Len
	return next == place.From || !s.Held && next < len(m.transcript) && m.digests[next] == sum
}

// places finds every message that a hook may have been shown, by its digest.
func (m *Machine) places() map[[sha256.Size]byte]span {
	for i := len(m.digests); i < len(m.transcript); i++ {
		m.digests = append(m.digests, digest(&m.transcript[i]))
	}
	known := make(map[[sha256.Size]byte]span, len(m.digests))
	for _, key := range slices.Concat(heldIn(m.run.Context), heldIn(m.run.Built)) {
		known[digest(m.held[key])] = span{Held: true, From: key, Len: 1}
	}
	for i, sum := range slices.Backward(m.digests) {
		known[sum] = span{From: i, Len: 1}
	}
	return known
}

func digest(message *llm.Message) [sha256.Size]byte { return sha256.Sum256(codec.Marshal(message)) }

// Context returns the messages that the run works from, which the caller must not change.
// They are the transcript, unless a hook has chosen others.
func (m *Machine) Context() []llm.Message {
	if m.run == nil || m.run.Since == 0 {
		return slices.Clip(m.transcript)
	}
	return append(m.expand(m.run.Context), m.transcript[m.run.Since:]...)
}

// Replace puts a shorter transcript in place of both the transcript and the context. During a
// run, it takes the place of the outcome of a pending [CallModel], and the request is made up again.
func (m *Machine) Replace(transcript []llm.Message) {
	if r := m.run; r != nil {
		r.Replaced, r.First = r.Replaced+len(m.transcript)-r.First, len(transcript)
		r.Context, r.Since, r.Built, r.Reply, r.Batch = nil, 0, nil, 0, batch{}
		r.Phase, r.Pending, r.Again = phaseBuild, nil, true
	}
	m.transcript, m.digests = transcript, nil
	m.sweep()
}

// ModelID returns the model of the run, which a hook may have changed.
func (m *Machine) ModelID() string { return m.run.ModelID }

// Request returns the request of a pending [CallModel] effect.
func (m *Machine) Request() llm.Request {
	messages := m.Context()
	if m.hooked(buildContext) {
		messages = m.expand(m.run.Built)
	}
	for i := range messages {
		if messages[i].Role.Custom() {
			messages = slices.DeleteFunc(slices.Clone(messages), func(message llm.Message) bool { return message.Role.Custom() })
			break
		}
	}
	return llm.Request{Model: m.run.ModelID, Thinking: m.run.Thinking, Messages: messages, Tools: m.activeTools(m.transcript)}
}

// applyTurnHook takes the answer of a hook that is not about one call.
func (m *Machine) applyTurnHook(kind EffectKind, outcome *Outcome) {
	r, update := m.run, &outcome.update
	err := outcome.Err
	if err == nil {
		err = validate(slices.Concat(update.Messages, update.Append))
	}
	if err == nil && outcome.Tools != nil {
		err = m.setTools(outcome.Tools)
	}
	if err != nil {
		r.Failure = failureText(err)
		return
	}
	if kind == prepareNextTurn && outcome.Tools != nil {
		r.Refreshes = false // A refresh must not bring back what a hook took away.
	}
	switch {
	case kind == finishTurn:
		r.Decision = outcome.decision
	case kind == buildContext:
		r.Built = m.describe(update.Messages)
	case update.Messages != nil:
		r.Context, r.Since = m.describe(update.Messages), len(m.transcript)
	}
	if update.ModelID != "" {
		r.ModelID = update.ModelID
	}
	if update.Thinking != "" {
		r.Thinking = update.Thinking
	}
	for i := range update.Append {
		r.Incoming = slices.Insert(r.Incoming, i, m.hold(new(update.Append[i].Clone())))
	}
	m.sweep()
}
