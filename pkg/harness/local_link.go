package harness

import (
	"context"

	"github.com/pinion/pinion/internal/effect"
)

// A localLink is the [effect.Link] of one of a harness's two executors.
type localLink struct {
	fleet *localFleet
	kind  effect.Kind
}

func (l localLink) Tell(report *effect.Report) {
	report.Kind = l.kind
	l.fleet.tell(report.Effect.Session, Input{Report: report})
}

// Ask holds on to a result until it is stored, or its session has been set aside.
func (l localLink) Ask(ctx context.Context, report *effect.Report) (effect.Answer, error) {
	report.Kind = l.kind
	if report.Take != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, localPatience)
		defer cancel()
	}
	for {
		answer, err := askOwner(ctx, l.fleet, report.Effect.Session, func(answer func(effect.Answer)) Input {
			return Input{Report: report, Answer: answer}
		})
		if err == nil || lasting(err) || !effect.Pause(ctx) {
			return answer, err
		}
	}
}

// Park drops a result that no owner will ever store.
func (localLink) Park(context.Context, *effect.Report) error { return nil }

func (localLink) Reach(context.Context, string) {}

// Claim has no rival: a call is dispatched only by the process that declared it, which runs it once.
func (localLink) Claim(_ context.Context, _ effect.Ref, claim effect.Claim) (effect.Claim, error) {
	return claim, nil
}
