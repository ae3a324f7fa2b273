package harness

import (
	"errors"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// offerEvery is how often a request that no gateway has taken is offered again.
	offerEvery = 300 * time.Millisecond
	// abortPatience is how long an aborted run waits for what a model had said.
	abortPatience = time.Second
	// claimTrust is the age up to which a missing claim proves that a call never started.
	claimTrust = effect.ClaimLife - 24*time.Hour

	noGateway = "No gateway has taken the model request, so the run waits; start one with: llmgateway"
	noRoom    = "The store is full, so a tool call can be neither started nor withdrawn; raise the limits of the streams PINION_CLAIMS_* and PINION_TOOLS."
)

// pace returns the time between two looks at the clock. For most of a run all its work is with executors or in
// their queue, and nothing is due sooner than a heartbeat. The end of a route, though, needs no silence to prove it.
func (o *owner) pace() time.Duration {
	restless := func(l *lane) bool {
		return l.op != nil && (l.op.Route != "" || l.aborted() || l.stalled() || slices.ContainsFunc(l.op.Intents, func(in *intent) bool {
			return in.ID == "" && !in.Delegated || in.untaken() || in.seen.presumed || in.seen.noted
		}))
	}
	if !o.needed() || slices.ContainsFunc(o.lanes, restless) {
		return tick
	}
	return max(tick, o.heartbeat()/2)
}

// countTime adds the time since its last call to the attempts that have started.
func (o *owner) countTime() {
	now := time.Now()
	// Time in which this process did not run says nothing about any other.
	elapsed := min(now.Sub(o.counted), o.heartbeat())
	o.counted = now
	for _, l := range o.lanes {
		for _, in := range l.intents() {
			if in.seen.started {
				in.seen.silence += elapsed
				in.seen.running += elapsed
			}
		}
	}
}

// watch does what the passing of time means for an intent.
func (o *owner) watch(l *lane, in *intent) {
	if in.cancelling() && o.watchCancelling(l, in) || in.ID == "" {
		return
	}
	if l.aborts(in) {
		o.cancel(in.ID)
	}
	switch {
	case in.seen.started:
		o.watchStarted(l, in)
	case in.kind() == effect.Model:
		o.watchOffer(l, in)
	default:
		o.watchDispatch(l, in)
	}
}

func (o *owner) watchStarted(l *lane, in *intent) {
	// Silence counts only while this process could have heard.
	in.seen.silence = min(in.seen.silence, o.Fleet.SteadyFor())
	cancelled := in.seen.cancelled
	overdue := in.kind() == effect.Model && !cancelled.IsZero() && time.Since(cancelled) >= abortPatience || o.overran(l, in)
	limit := o.silence()
	if in.seen.presumed {
		// Most likely no gateway ever had all of the request.
		limit = min(limit, 3*o.heartbeat())
	}
	if in.seen.silence >= 2*o.heartbeat() && !in.seen.noted {
		l.note(in)
	}
	if !overdue && in.seen.silence < limit && !o.Fleet.Dead(in.Target) {
		return
	}
	switch result, err := o.Fleet.Parked(o.ctx, in.kind(), o.ref(in.ID)); {
	case err != nil:
		in.seen.silence = 0
	case result != nil:
		o.onResult(l, in, result)
	case in.Deferred != nil:
		l.undeclare(in)
	default:
		o.giveUp(l, in)
	}
}

// misdirected reports whether an attempt waits in a place where nobody should take it.
func (o *owner) misdirected(l *lane, in *intent) bool {
	return in.Target != l.target(in) || o.Fleet.Dead(in.Target) || o.misplaced(l, in)
}

func (o *owner) watchOffer(l *lane, in *intent) {
	if o.misdirected(l, in) {
		l.undeclare(in)
		return
	}
	if time.Since(in.seen.sent) >= offerEvery {
		o.send(l, in)
	}
	if min(time.Since(in.seen.began), o.Fleet.SteadyFor()) >= o.heartbeat() {
		in.Unstarted, l.dirty = true, l.dirty || !in.Unstarted
		o.wait(l, WaitGateway, noGateway)
	}
}

func (o *owner) watchDispatch(l *lane, in *intent) {
	age := time.Since(time.UnixMilli(in.Declared))
	switch {
	case age > claimTrust:
		in.seen.started = true
	case l.aborted(), age > effect.StartWithin, o.misdirected(l, in):
		_, err := o.withdraw(l, in)
		o.explainFull(l, err)
	case time.Since(in.seen.sent) >= o.heartbeat():
		in.seen.sent = time.Now()
		if in.seen.held || !o.lookForClaim(l, in) {
			o.send(l, in)
			o.explainQueueing(l, in)
		}
	}
}

// withdraw ends an attempt at a call, unless a worker has claimed it first.
func (o *owner) withdraw(l *lane, in *intent) (withdrawn bool, err error) {
	claim, err := o.Fleet.Claim(o.ctx, o.ref(in.ID), effect.Claim{})
	if err != nil {
		return false, err
	}
	o.onClaim(l, in, &claim)
	return claim.Withdrawn(), nil
}

// lookForClaim reports whether a call turns out to have a claim, and acts on it.
func (o *owner) lookForClaim(l *lane, in *intent) bool {
	claim, _ := o.Fleet.Claimed(o.ctx, o.ref(in.ID)) // Without an answer the call is sent again, which is harmless.
	if claim != nil {
		o.onClaim(l, in, claim)
	}
	return claim != nil
}

func (o *owner) onClaim(l *lane, in *intent, claim *effect.Claim) {
	if claim.Withdrawn() {
		l.undeclare(in)
	} else {
		in.seen.executor = processName(claim.Executor)
		o.onStart(l, in)
	}
}

// onStart notes that an executor has an attempt, which ends a wait for one.
func (o *owner) onStart(l *lane, in *intent) {
	if !in.seen.started && l.op.Waiting != o.noProcess(l) {
		l.stopWaiting()
	}
	in.seen.started, in.seen.presumed = true, false
}

func (o *owner) explainFull(l *lane, err error) {
	if errors.Is(err, session.ErrFull) {
		o.wait(l, WaitStore, noRoom)
	}
}

// explainQueueing tells a pool whose workers are busy from one without any that
// could take the call. It withdraws a call whose tool seems gone for good.
func (o *owner) explainQueueing(l *lane, in *intent) {
	if o.Fleet.SteadyFor() < o.heartbeat() {
		return
	}
	reason, gone := o.lookForTool(l, in.Effect, &in.seen.lacked)
	if gone == nil {
		if reason != "" && l.op.Waiting == "" {
			o.wait(l, WaitWorker, reason)
		}
		return
	}
	if withdrawn, _ := o.withdraw(l, in); withdrawn {
		o.settle(l, in, &loop.Outcome{Err: gone})
	}
}
