package harness

import (
	"cmp"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/observe"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/telemetry"
)

// incidents are the events that explain a gap between a run's requests and calls.
var incidents = []events.Type{
	events.Retry, events.Waiting, events.Deferred, events.Takeover, events.LateResult,
	events.ApprovalRequest, events.ApprovalAnswer, events.CompactionStart, events.CompactionEnd,
}

// place returns where the lane's operation is in the trace of the run that a person started.
func (o *owner) place(l *lane) observe.Place {
	root, _ := l.root()
	return observe.PlaceOf(o.wake.Session, cmp.Or(root.op, l.op).ID, l.op.ID)
}

// tell gives an event to the Reporter once it is stored, so that a displaced owner reports nothing.
func (o *owner) tell(l *lane, e events.Event) {
	ends := e.EndsOperation()
	if l.op == nil || !ends && !slices.Contains(incidents, e.Type) {
		return
	}
	told, scope := new(e), observe.Scope{Reporter: o.Telemetry, Place: o.place(l), Session: o.wake.Session, Lane: l.name, Effect: e.EffectID}
	if !ends {
		o.then = append(o.then, func() { scope.Incident(o.ctx, told) })
		return
	}
	span := telemetry.Span{Name: l.settings.Agent, Model: l.settings.Model, Began: time.UnixMilli(cmp.Or(l.op.Began, now()))}
	if l.caller != nil {
		span.Parent = o.place(l.caller).Run
	}
	o.then = append(o.then, func() { scope.Ended(o.ctx, span, told) })
}
