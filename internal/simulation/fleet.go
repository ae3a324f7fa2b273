package simulation

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/skills"
	"github.com/pinion/pinion/pkg/tool"
)

const (
	callAckWait = 2 * time.Second
	// noticeAfter is how long NATS can be away before a process's probes show it.
	noticeAfter = 3 * time.Second
)

// fleet is the [harness.Fleet] of one orchestrator, for one session.
type fleet struct{ *line }

// A listener is an owner's subscription to its session.
type listener struct {
	*line
	hear func(harness.Input)
}

func (f fleet) Listen(session string, deliver func(harness.Input)) (stop func(), err error) {
	w, me := f.w, &listener{line: f.line, hear: deliver}
	w.locked(func() { w.listeners[session] = append(w.listeners[session], me) })
	return func() {
		w.locked(func() {
			w.listeners[session] = slices.DeleteFunc(w.listeners[session], func(l *listener) bool { return l == me })
		})
	}, nil
}

// A letter makes a message into an input for one owner. What the owner answers goes to respond.
type letter[T any] func(owner *line, respond func(T, error)) harness.Input

// toOwners gives a message to all who listen to a session, displaced owners included. The lock must be held.
func toOwners[T any](w *World, session string, kind Kind, open letter[T], respond func(T, error)) (heard bool) {
	for _, owner := range w.listeners[session] {
		heard = heard || owner.alive()
		owner.deliver(kind, func() { owner.hear(open(owner.line, respond)) })
	}
	return heard
}

func (f fleet) Publish(e *events.Event) {
	if f.awake() {
		f.w.locked(func() { f.w.sawEvent(f.Process, e) })
	}
}

// askPool has a worker work out an answer.
func askPool[T any](ctx context.Context, l *line, pool string, answer func() T) (T, error) {
	return request(ctx, l, Question, func(respond func(T, error)) {
		worker := l.w.pick(Worker, pool)
		if worker == nil {
			respond(*new(T), errNoResponders)
			return
		}
		worker.deliver(Question, func() {
			worker.line("questions").send(Question, func() { respond(answer(), nil) })
		})
	})
}

// Tools asks a worker, which can fail in more ways than the roster of a real orchestrator.
func (f fleet) Tools(ctx context.Context, pool string) ([]tool.Spec, error) {
	return askPool(ctx, f.line, pool, func() []tool.Spec { return f.w.tools })
}

func (f fleet) Check(ctx context.Context, pool, name string, args json.RawMessage) (json.RawMessage, string, error) {
	if !f.w.serves(name) {
		return nil, "", errNoResponders
	}
	args, err := askPool(ctx, f.line, pool, func() json.RawMessage { return append([]byte(" "), args...) })
	return args, "", err
}

// Brief answers as for a pool without a workspace.
func (f fleet) Brief(context.Context, string, skills.Query) (*skills.Briefing, error) {
	return new(skills.Briefing), nil
}

// Dispatch forgets a call once it is acknowledged. JetStream drops a copy for a
// while longer, but not across a restart, so only the claim may be relied on.
func (f fleet) Dispatch(ctx context.Context, call *effect.Call) error {
	w, key, pool := f.w, f.w.attemptAt(call.Effect).name, call.Pool
	if call.Stay != nil {
		pool = ownQueue(pool, call.Stay.Worker)
	}
	_, err := jetStream(ctx, f.line, Dispatch, func() (any, error) {
		w.attempts[call.Effect].call = callOf(call.Args).Name
		if w.calls[pool] == nil {
			w.calls[pool] = newQueue(w, Worker, pool, callAckWait, (*Process).runCall)
		}
		w.calls[pool].add(key, call)
		return nil, nil
	})
	return err
}

func (f fleet) Offer(offer *effect.Offer) {
	f.w.attemptAt(offer.Effect)
	f.awake()
	f.send(Offer, func() {
		if gateway := f.w.pick(Gateway, offer.Route); gateway != nil {
			gateway.deliver(Offer, func() { gateway.work(func() { gateway.runOffer(offer) }) })
		}
	})
}

func (f fleet) Signal(signal effect.Signal) {
	w := f.w
	w.attemptAt(signal.Effect)
	if f.awake() && signal.Cancel {
		w.locked(func() { w.sawCancel(f.Process, signal.Effect) })
	}
	f.send(Signal, func() {
		for _, p := range w.processes {
			if p.Role == Worker || p.Role == Gateway {
				p.deliver(Signal, func() { p.executor.Signal(signal) })
			}
		}
	})
}

func (f fleet) Claim(ctx context.Context, call effect.Ref, claim effect.Claim) (effect.Claim, error) {
	return f.claim(ctx, Withdraw, call, claim)
}

func (l *line) claim(ctx context.Context, kind Kind, call effect.Ref, claim effect.Claim) (effect.Claim, error) {
	return jetStream(ctx, l, kind, func() (effect.Claim, error) {
		if _, taken := l.w.claims[call]; !taken {
			l.w.claims[call] = claim
		}
		return l.w.claims[call], nil
	})
}

func (f fleet) Claimed(ctx context.Context, call effect.Ref) (*effect.Claim, error) {
	return jetStream(ctx, f.line, Read, func() (*effect.Claim, error) {
		if claim, taken := f.w.claims[call]; taken {
			return &claim, nil
		}
		return nil, nil
	})
}

func (f fleet) Parked(ctx context.Context, _ effect.Kind, ref effect.Ref) (*effect.Result, error) {
	key := f.w.attemptAt(ref).name
	return jetStream(ctx, f.line, Read, func() (*effect.Result, error) {
		if parked := f.w.parked.items[key]; parked != nil {
			return parked.body.open().Result, nil
		}
		return nil, nil
	})
}

func (f fleet) SetTimer(ctx context.Context, session string, due time.Time) error {
	_, err := jetStream(ctx, f.line, Timer, func() (any, error) {
		f.w.sequence++
		f.w.timers.add(fmt.Sprint("timer ", f.w.sequence), timer{session: session, due: due})
		return nil, nil
	})
	return err
}

func (f fleet) Dead(route string) bool {
	f.awake()
	return read(f.w, func() bool { return f.w.ended[route] })
}

// SteadyFor assumes the worst: that a short break goes unnoticed, and that a freeze does.
func (f fleet) SteadyFor() time.Duration {
	f.awake()
	f.w.mu.Lock()
	defer f.w.mu.Unlock()
	since := f.born
	for _, away := range []span{f.cut, f.w.outage} {
		if noticed := away.from.Add(noticeAfter); noticed.Before(away.until) && noticed.Before(time.Now()) {
			since = latest(since, away.until)
		}
	}
	return max(0, time.Since(since))
}
