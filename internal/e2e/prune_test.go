//go:build linux

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/index"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
)

// obedient runs a prompt that begins with a dollar sign, fails at "fail", and meters each reply.
var obedient = llm.ModelFunc(func(ctx context.Context, req llm.Request, emit func(llm.Delta)) (llm.Message, error) {
	last, reply := req.Messages[len(req.Messages)-1], llmtest.Say("Done.")
	if command, found := strings.CutPrefix(last.Text(), "$ "); found && last.Role == llm.RoleUser {
		reply = llmtest.Reply(bash("c1", command))
	} else if last.Text() == "fail" {
		return refuses(400, "no such luck").Stream(ctx, req, emit)
	}
	reply.Usage = llm.Usage{Input: 70, Output: 3}
	return llmtest.Script(reply).Stream(ctx, req, emit)
})

// spill has an output too long for a result, with a text that the command does not have.
const spill = "$ seq 3000; printf 'canary%s' output"

func TestTroubleIsFoundAndOnlyIdleSessionsArePruned(t *testing.T) {
	begin(t)
	s := embedded(t, obedient)
	for _, args := range [][]string{{}, {"--dry-run"}, {"--user", ""}, {"--label", "team="}} {
		s.pinion(2, append([]string{"prune"}, args...)...)
	}
	complains(t, s.pinion(2, "prune", "--idle", "6m"), "--idle must be a time in days")
	complains(t, s.pinion(2, "sessions", "--state", "stuck"), "--state must be set-aside, newer, interrupted, waiting, running, failed or idle")
	s.pinion(0, "run", "--session", "done", "--user", "u-17", "--label", "team=red", spill)
	s.pinion(1, "run", "--session", "failed", "--user", "u-17", "fail")
	s.pinion(1, "run", "--session", "stopped", "--user", "u-42", "--max-turns", "1", "$ true")
	asking := s.start("run", "--session", "asking", "--user", "u-17", "--ask", "bash", "$ true")
	asking.Await("pinion approve")
	inState := func(state string) (found string) {
		for _, summary := range records[index.Summary](t, s.pinion(0, "sessions", "--json", "--state", state).stdout) {
			found += summary.ID + " of " + summary.User + ": " + summary.Reason + "\n"
		}
		return found
	}
	contains(t, inState("failed"), "stopped of u-42: The run has had 1 of its 1 turns", "failed of u-17: ", "no such luck")
	equal(t, "the sessions that wait", inState("waiting"), "asking of u-17: A call of bash waits for approval.\n")
	asking.Kill()
	contains(t, s.pinion(0, "sessions", "--state", "interrupted").stdout, "asking", "u-17", "interrupted, 1 to approve: The process")

	contains(t, strings.Join(testbed.FilesWith(t, s.data, "canaryoutput"), " "), "index.db", "jetstream", "tools")
	equal(t, "a prune of old sessions", s.pinion(0, "prune", "--idle", "1h").stdout, "")
	out := s.pinion(0, "prune", "--user", "u-17", "--json")
	equal(t, "the pruned", out.stdout, `{"id":"done"}`+"\n"+`{"id":"failed"}`+"\n")
	contains(t, out.stderr, "Session asking stays")
	for _, path := range testbed.FilesWith(t, s.data, "canaryoutput") {
		contains(t, path, "jetstream")
	}
	contains(t, s.pinion(0, "usage", "--label", "team=red", "--by", "user,session").stdout, "u-17", "(deleted)", " 140 ", "Total", " 140 ")

	config := plant(t, "config.yaml", "retention:\n  idle: 1ms\n")
	s.start("serve", "--listen", "127.0.0.1:0", "--config", config).Await(`msg="session pruned" session=stopped`)
	testbed.Eventually(t, "the server has erased its index", func() bool {
		data, err := os.ReadFile(filepath.Join(s.data, "index.db"))
		return err == nil && !strings.Contains(string(data), "--max-turns")
	})
}
