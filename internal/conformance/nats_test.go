package conformance

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/pinion/pinion/internal/gateway"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/orchestrator"
	"github.com/pinion/pinion/pkg/tool"
	"github.com/pinion/pinion/pkg/worker"
)

func TestConformanceOverNATS(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	Run(t, fleet{})
}

// fleet runs a scenario on a server of its own. The client, the orchestrator, the
// gateway and the workers each have their own connection, and share nothing else.
type fleet struct{}

func (fleet) Remote() bool { return true }

func (fleet) Start(t *testing.T, setup Setup) Agent {
	t.Helper()
	a := &fleetAgent{t: t, url: testbed.Server(t).ClientURL(), setup: setup}
	a.lane = client.New(a.dial()).Session("scenario")
	a.keep(orchestrator.Start(t.Context(), a.dial(), orchestrator.Config{Hooks: setup.Hooks}))
	a.keep(gateway.Start(a.dial(), gateway.Config{Model: setup.Model}))

	// A scenario's first system message causes no events, so it is stored before the first run.
	opened, err := loop.NewAgent(setup.Config)
	if err == nil {
		err = a.SetTools(t.Context(), setup.Tools)
	}
	if err == nil {
		_, err = a.lane.Send(t.Context(), client.Command{Kind: harness.Append, Messages: opened.State().Messages, Settings: client.Settings{
			Model: setup.ModelID, Thinking: setup.Thinking, Retries: new(0),
			ToolExecution: setup.ToolExecution, SteeringMode: setup.SteeringMode, FollowUpMode: setup.FollowUpMode,
		}})
	}
	if err != nil {
		t.Fatal(err)
	}
	return a
}

type fleetAgent struct {
	t     *testing.T
	url   string
	setup Setup
	lane  *client.Lane
	pools atomic.Int64
}

func (a *fleetAgent) dial() *nats.Conn { return testbed.Dial(a.t, a.url) }

func (a *fleetAgent) keep(service interface{ Shutdown(context.Context) error }, err error) {
	if err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), testbed.Patience)
		defer cancel()
		if err := service.Shutdown(ctx); err != nil {
			a.t.Errorf("shut down %T: %v", service, err)
		}
	})
}

func (a *fleetAgent) Prompt(ctx context.Context, text string) error {
	return a.run(ctx, client.Command{Kind: harness.Prompt, Messages: []llm.Message{llm.User(text)}})
}

func (a *fleetAgent) Continue(ctx context.Context) error {
	return a.run(ctx, client.Command{Kind: harness.Continue})
}

func (a *fleetAgent) run(ctx context.Context, cmd client.Command) error {
	for e, err := range a.lane.Run(ctx, cmd) {
		if err != nil {
			return err
		}
		a.setup.Observe(ctx, e)
	}
	return nil
}

func (a *fleetAgent) Enqueue(ctx context.Context, q loop.Queue, message llm.Message) (err error) {
	if q == loop.Steering {
		_, err = a.lane.Steer(ctx, message)
	} else {
		_, err = a.lane.FollowUp(ctx, message)
	}
	return err
}

func (a *fleetAgent) Clear(ctx context.Context, q loop.Queue) error { return a.lane.Clear(ctx, q) }

func (a *fleetAgent) Abort(ctx context.Context) error {
	_, err := a.lane.Abort(ctx)
	return err
}

func (a *fleetAgent) SetModel(ctx context.Context, id string) error {
	return a.lane.Configure(ctx, client.Settings{Model: id})
}

// SetTools moves the lane to a new pool, since two sets may give one name different
// schemas. The pool also serves the inactive tools, which a hook may turn on.
func (a *fleetAgent) SetTools(ctx context.Context, tools []tool.Tool) error {
	choice, served := new(harness.Choice), slices.Clone(tools)
	for _, t := range tools {
		choice.Names = append(choice.Names, t.Name)
	}
	for _, t := range a.setup.AllTools {
		if !slices.ContainsFunc(served, func(other tool.Tool) bool { return other.Name == t.Name }) {
			served = append(served, t)
		}
	}
	pool := fmt.Sprint("pool", a.pools.Add(1))
	a.keep(worker.Start(a.dial(), worker.Config{Pool: pool, Tools: served}))
	return a.lane.Configure(ctx, client.Settings{Pool: pool, Tools: choice})
}

func (a *fleetAgent) Contents(ctx context.Context) (transcript, steering, followUps []llm.Message, err error) {
	history, err := a.lane.History(ctx)
	if err != nil {
		return nil, nil, nil, err
	}
	for _, entry := range history.Entries {
		transcript = append(transcript, *entry.Message)
	}
	return transcript, history.Status.Steering, history.Status.FollowUps, nil
}
