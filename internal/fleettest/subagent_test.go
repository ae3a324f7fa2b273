//go:build unix

package fleettest

import (
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

// delegating returns a prompt whose reply hands each task to an agent.
func delegating(agent string, tasks ...string) client.Command {
	var calls []string
	for _, task := range tasks {
		calls = append(calls, call(harness.SubagentTool, object{"agent": agent, "task": task}))
	}
	cmd := promptOf(strings.Join(calls, "\n"))
	cmd.Settings.Subagents = &harness.Choice{Names: []string{agent}}
	return cmd
}

// withTwoSubagents returns once one subagent is in a command, and another in mid-reply.
func withTwoSubagents(t *testing.T, timers timers) (f *fleet, orchestrator, gateway *node) {
	f, orchestrator, gateway, _ = oneOfEach(t, timers)
	f.send("s", delegating(harness.Self, callGated("bash", "child"), hold))
	f.awaitStarts("child", 1)
	f.awaitHeld(1)
	return f, orchestrator, gateway
}

// wantAnswers checks that the main lane's run had one subagent for each answer, and got those.
func (f *fleet) wantAnswers(want ...string) {
	f.Helper()
	stored := f.finished("s", "done")
	var got []string
	for _, result := range stored.on(session.MainLane).of(events.TurnEnd)[0].ToolResults {
		got = append(got, result.Text())
	}
	if children := len(stored.of(events.LaneOpen)); children != len(want) || !slices.Equal(got, want) {
		f.Errorf("%d subagents gave %q, want one each for %q", children, got, want)
	}
	f.wantStarts("child", 1)
	if results := stored.results(); !strings.Contains(toJSON(results), realResult) {
		f.Errorf("results = %+v, want the command's real one among them", results)
	}
}

func TestSubagentsOutliveTheirOrchestrator(t *testing.T) {
	parallel(t)
	f, orchestrator, _ := withTwoSubagents(t, patient)
	orchestrator.Kill()
	orchestrator.start()
	f.awaitStored("s", events.Takeover)
	f.open("child")
	close(f.model.release)

	f.wantAnswers("done", wholeReply)
	if requests := f.model.held.Load(); requests != 1 {
		t.Errorf("the provider was asked for the subagent's reply %d times, want once", requests)
	}
}

func TestSubagentsOutliveTheirGateway(t *testing.T) {
	parallel(t)
	f, _, gateway := withTwoSubagents(t, impatient)
	gateway.Kill()
	gateway.start()
	f.open("child")
	f.awaitHeld(2)
	close(f.model.release)

	f.wantAnswers("done", wholeReply)
}

func TestAbortStopsRunningSubagents(t *testing.T) {
	parallel(t)
	f, _, _ := withTwoSubagents(t, patient)
	requests := len(f.provider.Requests())
	f.send("s", client.Command{Kind: harness.Abort})

	// Neither gate opens, so a subagent can end only by being stopped.
	stored, _ := f.awaitStored("s", events.AgentEnd)
	ends := stored.of(events.AgentEnd)
	if len(ends) != 3 || slices.ContainsFunc(ends, func(e events.Event) bool { return e.Outcome != events.Aborted }) {
		t.Errorf("the runs ended with %s, want both subagents aborted and then their parent", toJSON(ends))
	}
	if more := len(f.provider.Requests()) - requests; more > 0 {
		t.Errorf("the provider got %d requests after the abort", more)
	}
}

func TestSubagentWorksInItsOwnPool(t *testing.T) {
	parallel(t)
	f, _, _, _ := oneOfEach(t, patient)
	cmd := delegating("builder", callGated("bash", "child"))
	cmd.Agents = harness.Agents{"builder": {Settings: client.Settings{Pool: "build"}}}
	f.send("s", cmd)

	testbed.Eventually(t, "the parent says that the pool is missing", func() bool {
		status, err := f.client.Session("s").Status(t.Context())
		return err == nil && strings.Contains(status.Waiting, "--pool build")
	})
	f.workspace = t.TempDir() // Only the new worker's commands leave their marks here.
	f.open("child")
	f.worker("--pool", "build").start()
	f.wantAnswers("done")
}
