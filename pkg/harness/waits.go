package harness

import (
	"cmp"
	"slices"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/session"
)

// WaitKind says what keeps a run from going on.
type WaitKind string

// The kinds of waits.
const (
	WaitApproval  WaitKind = "approval"
	WaitWorker    WaitKind = "no_worker"
	WaitGateway   WaitKind = "no_gateway"
	WaitRateLimit WaitKind = "rate_limit"
	WaitRunLimit  WaitKind = "run_limit"
	WaitRetry     WaitKind = "retry"
	WaitDeferred  WaitKind = "deferred"
	WaitStore     WaitKind = "store_full"
	// WaitQueued is for a call that no worker has taken, though its pool has some.
	WaitQueued WaitKind = "queued"
	// WaitProcess is for a run whose embedded process has ended.
	WaitProcess WaitKind = "process_ended"
	// WaitOrchestrator is for a session that needs an owner. No log records it.
	WaitOrchestrator WaitKind = "no_orchestrator"
)

// WaitKinds returns them all.
func WaitKinds() []WaitKind {
	return []WaitKind{
		WaitApproval, WaitWorker, WaitGateway, WaitRateLimit, WaitRunLimit, WaitRetry, WaitDeferred, WaitStore, WaitQueued, WaitProcess, WaitOrchestrator,
	}
}

// A Wait is one that a run is in, Since a time in Unix milliseconds. That time is stored, so every owner gives the same.
//
// Wiring for package orchestrator.
type Wait struct {
	Kind  WaitKind `json:"kind"`
	Since int64    `json:"since"`
}

// Waits returns those that a session's registers record. Only its owner knows which calls are still queued.
//
// Wiring for package orchestrator.
func Waits(state *session.State) (waits []Wait, _ error) {
	for _, name := range named(state.Registers, opPrefix) {
		op, err := readOperation(state.Registers, name)
		if err != nil {
			return nil, err
		}
		waits = op.appendWaits(waits)
	}
	return waits, nil
}

func (op *operation) appendWaits(waits []Wait) []Wait {
	if op == nil {
		return waits
	}
	if op.Waiting != "" && op.Wait.Kind != "" {
		waits = append(waits, op.Wait)
	}
	for _, in := range op.Intents {
		switch {
		case in == nil:
		case in.Question != nil:
			waits = append(waits, Wait{WaitApproval, cmp.Or(in.Paused, op.Began)})
		case in.Deferred != nil:
			waits = append(waits, Wait{WaitDeferred, in.Deferred.Since})
		case in.ID == "" && in.NotBefore != 0 && op.Waiting == "":
			waits = append(waits, Wait{WaitRetry, cmp.Or(in.Paused, op.Began)})
		}
	}
	return waits
}

// showWaits tells [Config.Waiting] of any change to what is stored.
func (o *owner) showWaits() {
	if o.Waiting == nil {
		return
	}
	waits := []Wait{}
	for _, l := range o.lanes {
		waits = l.op.appendWaits(waits)
		for _, in := range l.intents() {
			if in.ID != "" && !in.seen.started && l.op.Waiting == "" && in.kind() == effect.Tool {
				waits = append(waits, Wait{WaitQueued, in.Declared})
			}
		}
	}
	if o.shown == nil || !slices.Equal(waits, o.shown) {
		o.shown = waits
		o.Waiting(waits)
	}
}
