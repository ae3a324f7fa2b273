//go:build linux

package e2e

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/explain"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
)

// explained waits until a session's report has these kinds of wait and no others, and returns the first.
// It checks that people are told the same as scripts, and the parts too.
func (s *site) explained(id string, kinds []explain.Kind, parts ...string) explain.Wait {
	s.t.Helper()
	var report explain.Report
	defer func() {
		if s.t.Failed() {
			s.t.Logf("the last report, in place of %v: %+v", kinds, report.Waits)
		}
	}()
	testbed.Eventually(s.t, "the session waits as expected", func() bool {
		p := s.start("explain", id, "--json")
		if p.Wait() != 0 {
			return false // Its first command has yet to be sent.
		}
		report = records[explain.Report](s.t, p.Stdout.String())[0]
		return slices.EqualFunc(report.Waits, kinds, func(w explain.Wait, kind explain.Kind) bool { return w.Kind == kind })
	})
	w := report.Waits[0]
	if w.Since.After(time.Now()) || time.Since(w.Since) > 5*testbed.Patience {
		s.t.Errorf("the wait for %s began at %v", w.Kind, w.Since)
	}
	text := s.pinion(0, "explain", id).stdout
	contains(s.t, text, "Since:", w.Process, "To do:")
	contains(s.t, text, parts...)
	return w
}

func waits(kinds ...explain.Kind) []explain.Kind { return kinds }

func TestExplainNamesEachThingThatARunOnAFleetWaitsFor(t *testing.T) {
	begin(t)
	thinks := newStall()
	s := remote(t, inTurn(thinks, replies(gated), replies(marks("other")), says("Done."), says("Done.")))
	s.launch("nats-server")
	complains(t, s.pinion(1, "explain", "s"), "no orchestrator has run")
	timers := []string{"--lease", "1s", "--heartbeat", "200ms", "--silence", "1h"}
	// The first orchestrator makes the streams, in which a command can leave its wake.
	s.launch("orchestrator")["orchestrator"].Kill()
	run := s.start("run", "--session", "s", "--pool", "gpu", "--json", "go")
	s.explained("s", waits(explain.NoOrchestrator), "Start one with: orchestrator")
	first := s.service("orchestrator", timers...)
	equal(t, "pool", s.explained("s", waits(explain.NoWorker), "is waiting", "Pool gpu has no worker", "toolworker --pool gpu").Pool, "gpu")
	worker := s.service("toolworker", "--pool", "gpu", "--slots", "1", "--heartbeat", "200ms")
	s.explained("s", waits(explain.NoGateway), "Start one with: llmgateway")
	s.service("llmgateway", "--heartbeat", "200ms")
	run.Await("Pondering")
	asked := s.explained("s", waits(explain.Model), "is running", "is getting the reply of "+modelName)
	s.pinion(0, "follow-up", "s", "more")
	close(thinks.release)

	s.awaitGated()
	called := s.explained("s", waits(explain.Tool), "is running", "bash")
	other := s.start("run", "--session", "other", "--pool", "gpu", "go")
	s.explained("other", waits(explain.WorkersBusy), "All workers of pool gpu are busy", "--slots")

	worker.Signal(syscall.SIGSTOP)
	equal(t, "the silent process", s.explained("s", waits(explain.Silent), "stopped reporting").Process, called.Process)
	worker.Signal(syscall.SIGCONT)
	first.Kill()
	gone := s.explained("s", waits(explain.NoOrchestrator, explain.Tool), "is waiting", "Start one with: orchestrator")
	s.service("orchestrator", timers...)
	run.Await("pinion.takeover")
	s.openGate()
	finish(t, other, 0)

	seen := eventsIn(t, finish(t, run, 0).stdout)
	reply := slices.IndexFunc(seen, func(e events.Event) bool { return e.Type == events.MessageEnd && e.EffectID == asked.EffectID })
	equal(t, "the processes", []string{gone.Process, asked.Process, called.Process},
		[]string{ofType(seen, events.AgentStart)[0].Process, seen[reply].Process, ofType(seen, events.ToolExecutionEnd)[0].Process})
	if gone.Process == "" || asked.Process == "" || called.Process == "" {
		t.Errorf("a process has no name: %q, %q, %q", gone.Process, asked.Process, called.Process)
	}
	text := s.pinion(0, "explain", "s").stdout
	contains(t, text, "is idle", "ended as completed", "The model gave its answer")
	for _, share := range []string{"no worker", "no gateway for", "model " + modelName, "tool bash", "takeover"} {
		contains(t, text, "TIME WENT TO", "\n"+share)
	}
	equal(t, "the account of the export", s.fromFile(0, s.exported("s"), "explain").stdout, text)
}

func TestExplainNamesTheLimitThatHoldsARequestBack(t *testing.T) {
	begin(t)
	thinks := newStall()
	s := remote(t, inTurn(thinks, says("Second.")))
	s.launch("nats-server", "orchestrator", "toolworker")
	s.service("llmgateway", "--config", plant(t, "config.yaml", "providers:\n  openai: {limits: {concurrency: 1}}\n"))
	s.start("run", "first").Await("Pondering")
	run := s.start("run", "--session", "s", "second")
	s.explained("s", waits(explain.RateLimit), "is waiting", "openai", "raise its limits")
	close(thinks.release)
	finish(t, run, 0)
	contains(t, s.pinion(0, "explain", "s").stdout, "rate limit of "+modelName)
}

func TestExplainSaysWhenARetryIsDue(t *testing.T) {
	begin(t)
	s := fleet(t, llm.ModelFunc(func(context.Context, llm.Request, func(llm.Delta)) (llm.Message, error) {
		return llm.Message{}, &llm.Error{Status: 429, Message: "Slow\x1b[2J down.", RetryAfter: 5 * time.Minute}
	}))
	s.pinion(0, "run", "--detach", "--session", "s", "go")
	w := s.explained("s", waits(explain.Retry), "Attempt 2", "rate_limit", "Slow", "Next:", "pinion abort s")
	equal(t, "the delay", w.Until.Sub(w.Since).Round(time.Minute), 5*time.Minute)
	wantPlain(t, s.pinion(0, "explain", "s").stdout)
	s.pinion(0, "abort", "s")
	contains(t, s.pinion(0, "explain", "s").stdout, "ended as aborted", "pinion resume s", "failures of "+modelName)
}

func TestExplainFollowsADeferredReplyAndTheEndOfItsProcess(t *testing.T) {
	s, _, run := suspended(t)
	s.explained("s", waits(explain.Deferred), "later/slow has deferred its reply")
	run.Kill()
	s.explained("s", waits(explain.ProcessEnded, explain.Deferred), "has ended", "pinion resume s --data")
}

func TestExplainFindsTheApprovalThatASubagentWaitsFor(t *testing.T) {
	begin(t)
	s := fleet(t, byPrompt(map[string]llm.Message{"split": llmtest.Reply(delegate("call_1", "", "mark")), "mark": llmtest.Reply(marks("one"))}))
	run := s.start("run", "--session", "s", "--ask", "bash", "split")
	run.Await(howToAnswer)
	id := approvalIDs(run.Stderr.String())[0]
	s.explained("s", waits(explain.Subagent, explain.Approval), "The subagent on lane sub-", "Lane sub-", "of bash waits for a person", "pinion approve s "+id)
	s.pinion(0, "approve", "s", id)
	finish(t, run, 0)
	contains(t, squeezed(s.pinion(0, "explain", "s").stdout), "approval of bash", "Total unknown 4", "of that, subagents unknown 2")
}

func TestExplainSaysWhyEachRunEndedAndWhatItCost(t *testing.T) {
	begin(t)
	s := embedded(t, inTurn(diligent, diligent, refuses(401, "Bad key."), diligent, diligent))
	s.configure(prices)
	s.pinion(1, "run", "--session", "s", "--budget", "1.50", "work")
	s.pinion(1, "resume", "s", "--budget", "10")
	s.pinion(0, "resume", "s")
	for run, parts := range map[string][]string{
		"1": {"Run 1 of 3", "ended as stopped", "2 turns", "budget of $1.50", "pinion resume s", "tool read", "Total $2.0000 2 2000 200"},
		"2": {"ended as failed", "Bad key", "valid key"},
		"3": {"ended as completed", modelName + " $2.0000 2"},
	} {
		contains(t, strings.Join(strings.Fields(s.pinion(0, "explain", "s", "--run", run).stdout), " "), parts...)
	}
}
