package harness

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/skills"
	"github.com/pinion/pinion/pkg/tool"
)

// localPatience bounds the wait for an answer that an owner need not give.
const localPatience = 5 * time.Second

// A localFleet is the [Fleet] and the [Transport] of a [Harness]. It serves every pool and every route.
type localFleet struct {
	owners          Config
	worker, gateway effect.Executor
	model           llm.Model
	specs           []tool.Spec
	tools           map[string]*tool.Tool
	brief           func(context.Context, skills.Query) *skills.Briefing

	// running ends when the harness does. Close closes drain, and waits for quiet.
	running          context.Context
	stop             context.CancelCauseFunc
	drain, quiet     chan struct{}
	owning, scanning sync.WaitGroup

	mu     sync.Mutex
	seats  map[string]*localSeat
	timers map[localTimer]*time.Timer
	feeds  map[string][]*localFeed
	// inHand has each attempt from its start until its result is stored.
	inHand map[effect.Ref]bool
}

func newLocalFleet(opts *Options) (*localFleet, error) {
	specs, err := tool.Specs(opts.Tools)
	if err != nil {
		return nil, err
	}
	f := &localFleet{
		model: opts.Model, specs: specs, tools: map[string]*tool.Tool{}, brief: opts.Brief,
		drain: make(chan struct{}), quiet: make(chan struct{}),
		seats: map[string]*localSeat{}, timers: map[localTimer]*time.Timer{}, feeds: map[string][]*localFeed{}, inHand: map[effect.Ref]bool{},
	}
	for _, t := range opts.Tools {
		t.Timeout = cmp.Or(t.Timeout, effect.DefaultTimeout)
		f.tools[t.Name] = &t
	}
	f.running, f.stop = context.WithCancelCause(context.Background())
	f.worker.Link, f.gateway.Link = localLink{f, effect.Tool}, localLink{f, effect.Model}
	f.worker.Telemetry, f.gateway.Telemetry = opts.Telemetry, opts.Telemetry
	return f, nil
}

func (f *localFleet) Tools(context.Context, string) ([]tool.Spec, error) { return f.specs, nil }

// toolNamed has a stand-in for a tool that only an earlier process had, since no worker will come with it.
func (f *localFleet) toolNamed(name string) *tool.Tool {
	if t := f.tools[name]; t != nil {
		return t
	}
	return &tool.Tool{Spec: tool.Spec{Name: name}, Run: func(context.Context, json.RawMessage) (tool.Result, error) {
		return tool.Result{}, fmt.Errorf("the program no longer has the tool %s, so this call did not run", name)
	}}
}

func (f *localFleet) Check(_ context.Context, _, name string, args json.RawMessage) (json.RawMessage, string, error) {
	valid, err := f.toolNamed(name).Check(args)
	if err != nil {
		return nil, err.Error(), nil
	}
	return valid, "", nil
}

func (f *localFleet) Brief(ctx context.Context, _ string, q skills.Query) (*skills.Briefing, error) {
	if f.brief == nil {
		return new(skills.Briefing), nil
	}
	return cmp.Or(f.brief(ctx, q), new(skills.Briefing)), nil
}

func (f *localFleet) Dispatch(_ context.Context, call *effect.Call) error {
	call.Args = bytes.Clone(call.Args) // The owner keeps the original.
	f.carryOut(call.Effect, func() { f.worker.RunCall(f.running, call, f.toolNamed(call.Tool), func() {}) })
	return nil
}

// Offer leaves a request to the next Open once the harness is closing. A call
// cannot be left so, since nothing would prove then that it had not started.
func (f *localFleet) Offer(offer *effect.Offer) {
	if !ready(f.drain) {
		f.carryOut(offer.Effect, func() { f.gateway.RunOffer(f.running, offer, f.model, math.MaxInt) })
	}
}

func (f *localFleet) carryOut(ref effect.Ref, run func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.inHand[ref] {
		return
	}
	f.inHand[ref] = true
	go func() {
		defer func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			delete(f.inHand, ref)
			f.noteQuiet()
		}()
		run()
	}()
}

// Signal drops a request for a report. A result finds each new owner by itself.
func (f *localFleet) Signal(signal effect.Signal) {
	if signal.Cancel {
		f.worker.Signal(signal)
		f.gateway.Signal(signal)
	}
}

// localClaim stands for every call, since each starts when it is dispatched, and none is ever withdrawn.
var localClaim = effect.Claim{Executor: "harness"}

func (f *localFleet) Claim(context.Context, effect.Ref, effect.Claim) (effect.Claim, error) {
	return localClaim, nil
}

func (f *localFleet) Claimed(context.Context, effect.Ref) (*effect.Claim, error) {
	return new(localClaim), nil
}

// Parked knows that no result will come for an attempt that this process does not have in hand.
func (f *localFleet) Parked(_ context.Context, _ effect.Kind, ref effect.Ref) (*effect.Result, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.inHand[ref] {
		return nil, nil
	}
	return &effect.Result{Orphaned: true}, nil
}

func (f *localFleet) Keeper(context.Context, string, string, string) string { return "" }

func (f *localFleet) Dead(string) bool         { return false }
func (f *localFleet) SteadyFor() time.Duration { return math.MaxInt64 }
