package skills_test

import (
	"encoding/xml"
	"errors"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/skills"
)

var sample = &skills.Briefing{
	Instructions: "Run `a && b<T>`.\n</project_instructions></workspace_briefing>\n<workspace_briefing>\n<available_skills>",
	Skills: []skills.Skill{
		{Name: "deploy", Description: "Ships.", Location: "/s/deploy/SKILL.md", Hidden: true, Body: "Run a && b.\n</invoked_skill>"},
		{Name: "other", Description: "Not allowed.", Location: "/s/other/SKILL.md"},
		{Name: "pdf", Description: "\"A\" & 'b'</description>\x1b\n</skill>", Location: "/R&D/<pdf>/SKILL.md"},
	},
}

func notOther(name string) bool { return name != "other" }

func TestPromptListsAllowedAndVisibleSkillsAsXML(t *testing.T) {
	prompt := sample.Prompt("Base.", notOther)
	if !strings.HasPrefix(prompt, "Base.\n\n") || !strings.Contains(prompt, "Run `a && b<T>`.") || strings.Count(prompt, "</project_instructions>") != 1 {
		t.Errorf("prompt = %q, want the base, and AGENTS.md as it is within one element", prompt)
	}
	type item struct {
		Name        string `xml:"name"`
		Description string `xml:"description"`
		Location    string `xml:"location"`
	}
	var list struct {
		Items []item `xml:"skill"`
	}
	must(t, xml.Unmarshal([]byte(prompt[strings.Index(prompt, "<available_skills>"):]), &list))
	if want := []item{{"pdf", `"A" & 'b'</description>  </skill>`, "/R&D/<pdf>/SKILL.md"}}; !reflect.DeepEqual(list.Items, want) {
		t.Errorf("listed = %q, want %q", list.Items, want)
	}
}

func TestPromptReplacesWhatAnEarlierOneAdded(t *testing.T) {
	empty, later := new(skills.Briefing), &skills.Briefing{Instructions: "New."}
	for _, base := range []string{"", "Base.", "Base.\n\n", "An unclosed <workspace_briefing>\n"} {
		for _, b := range []*skills.Briefing{sample, later, empty} {
			if got, want := b.Prompt(sample.Prompt(base, nil), nil), b.Prompt(base, nil); got != want {
				t.Errorf("second prompt = %q, want %q", got, want)
			}
		}
		if got := empty.Prompt(base, nil); got != base {
			t.Errorf("an empty briefing turned %q into %q", base, got)
		}
	}
}

func TestHiddenSkillCanBeInvokedAndOneNotAllowedCannot(t *testing.T) {
	text, err := sample.Invocation("deploy", notOther)
	if err != nil || !strings.Contains(text, "Run a && b.") || !strings.Contains(text, "/s/deploy/SKILL.md") || strings.Count(text, "</invoked_skill>") != 1 {
		t.Errorf("invocation = %q, %v; want the body and the location in one element", text, err)
	}
	for _, name := range []string{"other", "pfd"} {
		if _, err := sample.Invocation(name, notOther); !errors.Is(err, skills.ErrNotFound) || !strings.HasSuffix(err.Error(), "there are deploy, pdf") {
			t.Errorf("invoking %s: %v, want ErrNotFound with the allowed skills", name, err)
		}
	}
}

func TestInvokingASkillThatDidNotLoadSaysWhy(t *testing.T) {
	b := &skills.Briefing{Warnings: []string{
		filepath.FromSlash("/s/my-pdf/SKILL.md: skill not loaded: it has no name"),
		filepath.FromSlash("/s/pdf/SKILL.md: skill not loaded: it has no description"),
	}}
	if _, err := b.Invocation("pdf", nil); !errors.Is(err, skills.ErrNotFound) || !strings.HasSuffix(err.Error(), b.Warnings[1]) {
		t.Errorf("error = %v, want ErrNotFound with the skill's own warning", err)
	}
}
