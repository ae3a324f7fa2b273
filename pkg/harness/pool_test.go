package harness_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	sim "github.com/pinion/pinion/internal/simulation"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/tool"
)

// wantDeclared compares what each system message adds and removes.
func wantDeclared(t *testing.T, lane *sim.Lane, want ...string) {
	t.Helper()
	var got []string
	for _, m := range lane.Transcript() {
		if m.Role == llm.RoleSystem {
			var added []string
			for _, def := range m.ToolsAdded {
				added = append(added, def.Name)
			}
			got = append(got, fmt.Sprint("+", added, " -", m.ToolsRemoved))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("declared = %q\nwant %q", got, want)
	}
}

const firstTools = "+[never safe prepared] -[]"

func TestRunPicksUpNewAndChangedToolsAtItsNextTurn(t *testing.T) {
	story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
		lane.Prompt("go", calling(sim.Never, time.Minute), calling("new", 0))
		w.Started("go.0.0")
		w.SetTools(tool.Spec{Name: "new"}, tool.Spec{Name: sim.Never, Description: "changed"})
		w.Rest()
		wantStarts(t, w, "go.1.0", 1)
		wantDeclared(t, lane, firstTools, "+[never new] -[never]")

		lane.Prompt("again")
		w.Rest()
		wantDeclared(t, lane, firstTools, "+[never new] -[never]", "+[] -[safe prepared]")
	})
}

func TestNewToolThatTheLaneMayNotCallIsNotOffered(t *testing.T) {
	story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
		lane.Send(harness.Command{Kind: harness.Configure, Settings: harness.Settings{Tools: &harness.Choice{Names: []string{sim.Never}}}})
		lane.Prompt("go", calling(sim.Never, time.Minute), calling("new", 0))
		w.Started("go.0.0")
		w.SetTools(tool.Spec{Name: "new"}, tool.Spec{Name: sim.Never})
		// A change of the choice is for the next run.
		lane.Send(harness.Command{Kind: harness.Configure, Settings: harness.Settings{Tools: &harness.Choice{All: true}}})
		w.Rest()
		wantStarts(t, w, "go.1.0", 0)
		if got := llm.DeclaredTools(lane.Transcript()); len(got) != 1 {
			t.Errorf("tools = %+v, want only %s", got, sim.Never)
		}
	})
}

func TestCallToAToolThatHasGoneWaitsAndThenFails(t *testing.T) {
	for _, name := range []string{sim.Never, sim.Prepared} {
		for _, returns := range []bool{true, false} {
			t.Run(fmt.Sprint(name, " returns=", returns), func(t *testing.T) {
				story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
					lane.Prompt("go", sim.Turn{Takes: time.Minute, Calls: []sim.Call{{Tool: name}}})
					w.Started("go.0")
					w.SetTools(tool.Spec{Name: sim.Safe})
					if reason := lane.Await(events.Waiting).Reason; !strings.Contains(reason, "has the tool "+name) {
						t.Errorf("reason = %q, want the missing tool", reason)
					}
					want := slices.Clone(oneCall)
					if time.Sleep(10 * time.Second); returns {
						w.SetTools(tool.Spec{Name: name})
					} else {
						want[2] = "toolResult: no worker has the tool " + name + " any more, so this call did not run"
					}
					w.Rest()
					wantTranscript(t, lane, want...)
				})
			})
		}
	}
}

// The workers of the simulation ignore timeouts, as one in another language might.
func TestCallThatOnlySendsHeartbeatsIsGivenUpAfterItsTimeout(t *testing.T) {
	story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
		w.SetTools(tool.Spec{Name: sim.Safe, Replay: tool.ReplaySafe, Timeout: time.Minute})
		lane.Prompt("go", calling(sim.Safe, 1000*time.Hour))
		w.Rest()
		run := wantStarts(t, w, "go.0.0", 1)[0]
		wantWithin(t, "the call", run.Began, run.Ended, 80*time.Second)
		if got := lane.Await(events.ToolExecutionEnd).Result.Text(); !strings.Contains(got, "after its limit of 1m0s") {
			t.Errorf("result = %q, want the limit", got)
		}
	})
}
