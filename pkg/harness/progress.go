package harness

import (
	"cmp"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/events"
)

const (
	// sightRoom bounds the text in the answer to one glance, and pieceFraming is what a piece takes beside its text.
	sightRoom    = 256 << 10
	pieceFraming = 128
)

// onProgress keeps a piece for watchers who join late, and publishes it as a transient event.
func (o *owner) onProgress(l *lane, in *intent, p *effect.Progress) error {
	if in.kind() == effect.Model && (p.Delta == nil || l.op.Summary != nil) {
		return nil
	} else if in.kind() == effect.Tool && p.Delta != nil {
		p = &effect.Progress{Text: p.Text, Offset: p.Offset, Again: p.Again} // A worker cannot speak for a model.
	}
	seen := &in.seen
	index, _ := p.Part()
	// A worker that does not repeat its output when it is asked leaves a hole for good.
	if p.Again || p.Offset <= seen.streamed.End(index) || !seen.missed.IsZero() && time.Since(seen.missed) > o.heartbeat() {
		seen.streamed.Add(p)
	} else {
		o.askAgainFor(in)
	}
	if p.Again {
		seen.missed = time.Time{}
		return nil // Subscribers may have it from the last owner, in other pieces.
	}
	seen.tail = effect.ExtendTail(seen.tail, p.Text)
	if err := o.prove(proofLife); err != nil {
		return fencedOrNil(err)
	}
	o.Fleet.Publish(new(progressEvent(o.wake.Session, o.log.Sequence, l.sighted(in), p)))
	return nil
}

// askAgainFor asks an executor to repeat what it has streamed, of which this owner has missed some.
func (o *owner) askAgainFor(in *intent) {
	if in.seen.missed.IsZero() {
		in.seen.missed = time.Now()
		o.Fleet.Signal(effect.Signal{Effect: o.ref(in.ID), Repeat: true})
	}
}

func progressEvent(id string, after uint64, of *effect.Sighted, p *effect.Progress) events.Event {
	e := events.Event{Session: id, Lane: of.Lane, Time: time.Now().UTC(), After: after, EffectID: string(of.ID), Offset: p.Offset}
	if of.Tool == "" {
		e.Type, e.Delta = events.MessageUpdate, p.Delta
	} else {
		e.Type, e.Text = events.ToolExecutionUpdate, p.Text
		e.ToolCallID, e.ToolName, e.CallIndex = of.CallID, of.Tool, of.CallIndex
	}
	return e
}

func (l *lane) sighted(in *intent) *effect.Sighted {
	s := &effect.Sighted{
		ID: in.ID, Lane: l.name, Started: in.seen.started, Executor: in.seen.executor, SilentMS: in.seen.silence.Milliseconds(),
		Overdue: in.seen.noted,
	}
	if in.kind() == effect.Tool {
		call, _ := l.machine.Call(in.Effect)
		s.Tool, s.CallID, s.CallIndex = call.Name, call.ID, in.Effect.Call
	}
	return s
}

// sight must follow a flush, so that its attempts are those of its sequence.
func (o *owner) sight(glance *effect.Glance) *effect.Sight {
	ends := map[effect.ID]map[int]int{}
	for _, end := range glance.Ends {
		if ends[end.Effect] == nil {
			ends[end.Effect] = map[int]int{}
		}
		ends[end.Effect][end.Index] = end.Offset
	}
	sight, room := &effect.Sight{Owner: o.Name, Sequence: o.log.Sequence}, min(sightRoom, cmp.Or(glance.Room/2, sightRoom))
	for _, l := range o.lanes {
		for _, in := range l.intents() {
			if in.ID == "" {
				continue
			}
			attempt := l.sighted(in)
			for p := range in.seen.streamed.Pieces(ends[in.ID]) {
				if sight.More = room <= 0; sight.More || glance.Brief {
					break
				}
				_, text := p.Part()
				attempt.Pieces, room = append(attempt.Pieces, p), room-len(text)-pieceFraming
			}
			sight.Attempts = append(sight.Attempts, *attempt)
		}
	}
	return sight
}
