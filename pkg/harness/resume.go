package harness

import (
	"cmp"

	"github.com/pinion/pinion/pkg/events"
)

func (o *owner) abort(l *lane, route string) {
	if l.op == nil {
		return
	}
	l.machine.Abort()
	l.op.Aborted, l.op.Waiting, l.dirty = l.op.Kind != Prompt, "", true
	if route != "" && o.Fleet.Dead(l.op.Route) {
		l.op.Route = route // A deferred reply has yet to be cancelled.
	}
}

func (o *owner) resume(l *lane, route string) error {
	if l.op != nil {
		for _, member := range o.family(l) {
			o.reroute(member, route)
		}
		return nil
	}
	if err := l.mayResume(); err != nil {
		return err
	}
	opts := o.options(l)
	if l.unanswered() {
		return l.machine.Continue(opts)
	}
	if l.machine.RunQueued(opts) == nil {
		return nil
	}
	return o.askAgain(l, opts)
}

// reroute sends an operation's effects to the process that resumes it, unless its own is alive.
func (o *owner) reroute(l *lane, route string) {
	if o.Fleet.Dead(l.op.Route) || l.op.Route == "" && route != "" && !o.served(l.pool()) {
		l.op.Route, l.op.Waiting, l.dirty = route, "", true
	}
	if reason := cmp.Or(l.op.Waiting, l.delay()); reason != "" {
		// Whoever resumes has not seen the event that said so.
		o.emit(l, events.Event{Type: events.Waiting, Reason: reason})
	}
}

func (o *owner) served(pool string) bool {
	_, err := o.Fleet.Tools(o.ctx, pool)
	return err == nil
}
