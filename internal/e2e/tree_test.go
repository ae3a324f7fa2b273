//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session"
)

// drawing returns the tree of session s without its ids and system messages.
func (s *site) drawing(args ...string) (lines []string) {
	text := s.pinion(0, append([]string{"tree", "s"}, args...)...).stdout
	for _, entry := range records[session.Entry](s.t, s.pinion(0, "tree", "s", "--json").stdout) {
		text = strings.Replace(text, "* "+entry.ID+" ", "* ", 1)
	}
	for line := range strings.Lines(text) {
		if !strings.Contains(line, "system: ") {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

func TestRewindAndBranchGrowOneTree(t *testing.T) {
	onBoth(t, func(t *testing.T, deploy deployer) {
		s := chatted(t, deploy, says("Went to other."))
		entries := s.entries("s")
		s.pinion(0, "label", "s", entries[2].ID, "first answer")
		s.pinion(0, "name", "s", "Counting")
		contains(t, s.pinion(0, "sessions").stdout, "Counting")

		contains(t, s.pinion(0, "rewind", "s", "first answer").stderr, "is now at "+entries[2].ID, "files of the workspace stay")
		s.pinion(0, "run", "--session", "s", "other")
		wantOutline(t, s.lastRequest(), "user: one", "assistant: About one.", "user: other")
		s.pinion(0, "branch", "s", "side", "--at", entries[4].ID)
		s.pinion(0, "run", "--session", "s", "--lane", "side", "aside")
		wantOutline(t, s.lastRequest(), "user: one", "assistant: About one.", "user: two", "assistant: About two.", "user: aside")
		equal(t, "tree", s.drawing(), []string{
			"* user: one",
			"* [first answer] assistant: About one.",
			"├─* user: two",
			"│ * assistant: About two.",
			"│ ├─* user: aside",
			"│ │ * (side) assistant: About aside.",
			"│ * user: three",
			"│ * assistant: About three.",
			"* user: other",
			"* (main) assistant: About other.",
		})
		equal(t, "the last line for lane side", s.drawing("--lane", "side")[9], "* (side) assistant: About aside.")

		contains(t, s.pinion(0, "rewind", "s", entries[6].ID, "--instructions", "be short").stdout, "Went to other.")
		contains(t, textOfAll(s.lastRequest()), "About other.", "be short")
		lacks(t, textOfAll(s.lastRequest()), "About one.")
		s.pinion(0, "run", "--session", "s", "--lane", "new", "four")
		contains(t, textOfAll(s.lastRequest()), "About three.", "Went to other.", "four")

		var names []string
		for _, lane := range records[harness.LaneStatus](t, s.pinion(0, "lanes", "s", "--json").stdout) {
			names = append(names, lane.Name)
		}
		equal(t, "lanes", names, []string{"main", "new", "side"})
		s.pinion(0, "fork", "s", "--at", "first answer", "--to", "copy")
		wantOutline(t, s.stored("copy"), "user: one", "assistant: About one.")
		s.pinion(0, "rewind", "s", "start")
		s.pinion(0, "run", "--session", "s", "anew")
		wantOutline(t, s.lastRequest(), "user: anew")
		contains(t, s.lastRequest()[0].Text(), "coding agent")
	})
}

func TestMistakesAboutTheTreeChangeNothing(t *testing.T) {
	begin(t)
	s := chatted(t, embedded)
	entries := s.entries("s")
	s.pinion(0, "label", "s", entries[1].ID, "twice\x1b[2J")
	s.pinion(0, "label", "s", entries[2].ID, "twice\x1b[2J")
	before := s.pinion(0, "tree", "s").stdout
	wantPlain(t, before)

	complains(t, s.pinion(1, "rewind", "s", "nowhere"), "nowhere", "pinion tree s")
	complains(t, s.pinion(2, "rewind", "s", ""), "empty")
	complains(t, s.pinion(1, "rewind", "s", "twice\x1b[2J"), "several entries")
	complains(t, s.pinion(1, "rewind", "s", entries[1].ID, "--summarize"), "no reply left")
	complains(t, s.pinion(1, "rewind", "s", entries[1].ID, "--lane", "typo"), "lane typo", "not found")
	complains(t, s.pinion(1, "branch", "s", "main"), "exists already")
	complains(t, s.pinion(1, "branch", "s", "side", "--at", "nowhere"), "pinion tree s")
	complains(t, s.pinion(1, "label", "s", "nowhere", "x"), "pinion tree s")
	complains(t, s.pinion(2, "label", "s", "start", "x"), "start is the place before", "pinion tree s")
	complains(t, s.pinion(2, "fork", "s", "--at", "start"), "start is the place before", "pinion tree s")
	complains(t, s.pinion(2, "name", "s", strings.Repeat("x", 2000)), "at most")
	complains(t, s.pinion(1, "name", "nobody", "x"), "not found")
	equal(t, "tree", s.pinion(0, "tree", "s").stdout, before)
}

func TestSessionWithoutAMainLaneTakesFactsAndBranches(t *testing.T) {
	begin(t)
	s := embedded(t, inTurn(says("One.")))
	s.pinion(0, "run", "--session", "s", "--lane", "side", "--ask", "bash", "one")
	s.pinion(0, "branch", "s", "twig", "--lane", "side")
	lanes := records[harness.LaneStatus](t, s.pinion(0, "lanes", "s", "--json").stdout)
	equal(t, "the new lane's settings", lanes[1].Settings, lanes[0].Settings)
	s.pinion(0, "name", "s", "Counting")
	s.pinion(0, "label", "s", lanes[0].Leaf, "first")
	contains(t, s.pinion(0, "sessions").stdout, "Counting")
	contains(t, s.pinion(0, "tree", "s").stdout, "[first]")
}

func TestRewindToACallWithoutItsResultRunsNothingAgain(t *testing.T) {
	begin(t)
	s := embedded(t, inTurn(replies(bash("call_1", "echo start >> starts")), says("Done."), says("Again."), says("On.")))
	s.pinion(0, "run", "--session", "s", "go")
	entries := s.entries("s")
	s.pinion(0, "rewind", "s", entries[3].ID)
	equal(t, "the answer to the result", s.pinion(0, "resume", "s").stdout, "Again.\n")
	s.pinion(0, "rewind", "s", entries[2].ID)
	s.pinion(0, "resume", "s")
	s.pinion(0, "run", "--session", "s", "on")
	wantOutline(t, s.lastRequest(), "user: go", "call call_1", "result call_1", "user: on")
	s.wantOneStart()
}

func TestLanesOfASessionRunAtOnce(t *testing.T) {
	begin(t)
	s := embedded(t, answering(func(req llm.Request) llm.Message {
		switch req.Messages[len(req.Messages)-1].Text() {
		case "wait":
			return llmtest.Reply(gated)
		case "open":
			return llmtest.Reply(bash("call_open", "touch gate"))
		}
		return llmtest.Say("Done.")
	}))
	waiting := s.start("run", "--session", "s", "wait")
	s.awaitGated()
	s.pinion(0, "run", "--session", "s", "--lane", "other", "open")
	finish(t, waiting, 0)
	s.wantOneStart()
}
