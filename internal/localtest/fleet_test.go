package localtest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/orchestrator"
	"github.com/pinion/pinion/pkg/tool"
	"github.com/pinion/pinion/pkg/worker"
)

// The harness leaves no claim, which to a fleet would otherwise prove that the call had never started.
func TestFleetAndHarnessTakeTurnsWithoutRepeatingACall(t *testing.T) {
	t.Parallel()
	ctx, nc, quiet := patient(t), jetStream(t).NC, slog.New(slog.DiscardHandler)
	remote, push := client.New(nc), newGate("push", tool.ReplayNever)
	w, err := worker.Start(nc, worker.Config{Tools: []tool.Tool{push.tool}, Log: quiet})
	must(t, err)
	defer func() { must(t, w.Shutdown(context.WithoutCancel(ctx))) }()
	onFleet := func(do func()) {
		o, err := orchestrator.Start(ctx, nc, orchestrator.Config{Log: quiet, Heartbeat: 100 * time.Millisecond, Silence: 300 * time.Millisecond})
		must(t, err)
		defer func() { must(t, o.Shutdown(ctx)) }()
		do()
	}
	onFleet(func() { must(t, remote.Session("s").Configure(ctx, harness.Settings{Model: "test/m"})) })

	opts := harness.Options{Store: remote.Store(), Model: llmtest.Script(llmtest.Call("push", "{}"), llmtest.Say("done")), Tools: []tool.Tool{push.tool}}
	h := open(t, opts)
	send(t, h.Session("s"), prompt("go"))
	<-push.started
	kill(h)
	close(push.opened)

	onFleet(func() {
		for e, err := range remote.Session("s").Run(ctx, harness.Command{Kind: harness.Resume}) {
			if must(t, err); e.Type == events.TurnEnd {
				break
			}
		}
	})
	lane := open(t, opts).Session("s")
	wantAnswer(t, lane, prompt("go"), "done")
	wantTexts(t, lane, "go", "", "interrupted", "done")
	if len(push.started) != 0 {
		t.Error("push started again")
	}
}
