//go:build linux

package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
)

func TestEventsShowsRunsToAPersonAndSaysHowToGoOn(t *testing.T) {
	begin(t)
	model := newStall()
	s := embedded(t, inTurn(replies(llm.Text("a\x1b[2Jb\rforged line"), bash("c", "seq 2")), model, says("Again.")))
	one := s.start("events", "s")
	one.Await("no session s yet")
	run := s.start("run", "--session", "s", "go \x1b]0;title\a")
	one.Await("| Pondering")
	all := s.start("events")
	all.Await("| Pondering")
	close(model.release)
	finish(t, run, 0)
	all.Await("agent_end")
	one.Await("agent_end")

	// This one hosts the server, which the other takes over.
	one.Signal(os.Interrupt)
	out := finish(t, one, 0)
	contains(t, out.stdout, "s/main - snapshot", "s/main 1 agent_start", "user: go", "| a␛[2Jb\n    | forged line\n",
		"tool_execution_start  bash seq 2", "tool_execution_end  bash: 1 2", "assistant: Pondering is over.", "agent_end  completed")
	lacks(t, out.stdout, "\nforged line")
	wantPlain(t, out.stdout)
	s.pinion(0, "run", "--session", "s", "again")
	all.Await("assistant: Again.")
	contains(t, all.Stdout.String(), "snapshot", "running", "| Pondering", "agent_end")

	cursor := regexp.MustCompile(`Go on with: pinion events --from (\S+) s `).FindStringSubmatch(out.stderr)
	if cursor == nil {
		t.Fatalf("no cursor in %q", out.stderr)
	}
	next := s.start("events", "s", "--json", "--from", cursor[1])
	next.Await("agent_end")
	next.Signal(os.Interrupt)
	rest := finish(t, next, 0).stdout
	equal(t, "first event", eventsIn(t, rest)[0].Type, events.AgentStart)
	equal(t, "runs", strings.Count(rest, "pinion.agent_start"), 1)

	complains(t, s.pinion(2, "events", "s", "--from", "999"), "--from", "ends at event")
	complains(t, s.pinion(2, "events", "--from", cursor[1]), "--from", "not from a watch of all sessions")
	complains(t, s.pinion(2, "events", "a.*"), "session")
	complains(t, s.pinion(2, "events", ""), "session")
}

func TestEventsStartsNoRun(t *testing.T) {
	begin(t)
	s := embedded(t, newStall())
	run := s.start("run", "--session", "s", "go")
	run.Await("Pondering")
	run.Kill()
	before := s.pinion(0, "replay", "s", "--json").stdout
	for _, args := range [][]string{{"events", "s", "--json"}, {"events", "--json"}} {
		s.start(args...).Await(`"running":true`)
	}
	equal(t, "the log under two watchers", s.pinion(0, "replay", "s", "--json").stdout, before)
	s.wantRequests(1)
}

func TestEventsTellsALostServerFromAQuietSession(t *testing.T) {
	begin(t)
	s := remote(t, nil)
	server := s.launch("nats-server")["nats-server"]
	watch := s.start("events", "s")
	watch.Await("snapshot")
	server.Kill()
	watch.Await("Waiting, because NATS does not answer")
	s.launch("nats-server")
	watch.Await("NATS answers again")
}
