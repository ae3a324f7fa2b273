package localtest

import (
	"context"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/skills"
)

// wantCompactionToSay compacts a lane, and looks at what its model is told from then on.
func wantCompactionToSay(t *testing.T, lane *harness.Lane, model *recorder, want string) {
	t.Helper()
	_, err := lane.Compact(t.Context(), "")
	must(t, err)
	wantAnswer(t, lane, prompt("next"), "done")
	if text := textOf(model.at(t, "next")); !strings.Contains(text, want) {
		t.Errorf("the next request lacks %q: %.600q", want, text)
	}
}

func TestFilesThatSubagentsModifiedAreInTheirParentsList(t *testing.T) {
	promptly(t, func(t *testing.T) {
		model := byCue(map[string]llm.Message{
			"early": llmtest.Say(padding), "late": llmtest.Say(padding), "go": llmtest.Reply(handing("self", "child")),
			"child":      llmtest.Reply(fileCall("write", "a", 1), fileCall("read", "b", 1), handing("self", "grandchild")),
			"grandchild": llmtest.Reply(fileCall("write", "c", 1)), "c": llmtest.Fail(llm.ErrorAuth, "no key"),
		})
		lane := open(t, harness.Options{Model: model, Tools: fileTools(), Settings: mayDelegate}).Session("s")
		wantAnswer(t, lane, prompt("early"), padding)
		wantAnswer(t, lane, prompt("go"), "done")
		// This one keeps the subagent's result, so the next has only the copy to go by.
		_, err := lane.Compact(t.Context(), "")
		must(t, err)
		wantAnswer(t, lane, prompt("late"), padding)
		wantCompactionToSay(t, lane, model, "Files modified:\n- \"a\"\n- \"c\"\n")
	})
}

func TestInvokedSkillCanBeReadAgainAfterACompaction(t *testing.T) {
	promptly(t, func(t *testing.T) {
		model := byCue(nil)
		lane := open(t, harness.Options{Model: model, Tools: fileTools(), Brief: func(context.Context, skills.Query) *skills.Briefing {
			return &skills.Briefing{Skills: []skills.Skill{{Name: "deploy", Hidden: true, Location: "/R&D/deploy/SKILL.md", Body: padding}}}
		}}).Session("s")
		_, err := lane.Skill(t.Context(), "deploy", "now", asIs)
		must(t, err)
		wantCompactionToSay(t, lane, model, "Files read:\n- \"/R&D/deploy/SKILL.md\"\n")
	})
}
