package simulation

import (
	"testing"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
)

// freezeOnlyWorker runs a turn for each call, and freezes the worker at a moment of the first until that has been given up.
// The seeds seldom get there, and the judge does the rest.
func freezeOnlyWorker(t *testing.T, seed uint64, moment func(*World, *Process) bool, calls ...time.Duration) (started bool) {
	Run(t, Options{Seed: seed, Private: true}, func(t *testing.T, w *World) {
		w.SetTools(tool.Spec{Name: Never, Files: tool.ChangesFiles})
		worker, lane := w.Start(Worker, Orchestrator, Gateway), w.Lane("s", session.MainLane)
		var script []Turn
		for _, takes := range calls {
			script = append(script, Turn{Calls: []Call{{Tool: Never, Takes: takes}}})
		}
		lane.Prompt("go", script...)
		w.Until("the moment", func() bool { return moment(w, worker) })
		started = len(w.Executions("go.0.0")) > 0
		worker.Freeze(2 * effect.DefaultSilence)
		if lane.Await(events.AgentEnd); !Interrupted(lane.Await(events.ToolExecutionEnd).Result) {
			t.Error("the first call was not given up")
		}
	})
	return started
}

func TestInterruptedCallThatGoesOnChangesNoLaterSnapshot(t *testing.T) {
	running := func(w *World, _ *Process) bool { return len(w.Executions("go.0.0")) > 0 }
	freezeOnlyWorker(t, 1, running, 2*time.Minute, 3*time.Minute)
}

func TestCallThatIsGivenUpDuringItsRestoreNeverStarts(t *testing.T) {
	restoring := func(w *World, p *Process) bool {
		return read(w, func() bool { return len(p.executor.Keeper.(*keeper).stays) > 0 })
	}
	inTime := false
	for seed := range uint64(10) {
		inTime = !freezeOnlyWorker(t, seed, restoring, time.Minute) || inTime
	}
	if !inTime {
		t.Error("no restore was slow enough to be frozen")
	}
}
