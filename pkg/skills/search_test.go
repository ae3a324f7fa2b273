package skills_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/skills"
)

func TestSkillsAreFoundAtAnyLevelAndTheNearestWins(t *testing.T) {
	s := newSite(t)
	s.expect("", nil)
	for _, folder := range []string{
		project + "b", project + "group/sub/a", team + "b", team + "c", home + "c", home + "d",
		project + "b/examples/inner", project + "node_modules/dependency", project + ".trash/old",
	} {
		s.skill(folder)
	}
	s.write(home+"README.md", "no skill")
	s.write(home+"SKILL.md", "stray")
	b := s.expect("a b c d", map[string]string{
		team + "b/SKILL.md": s.path(project+"b/SKILL.md") + " has the name b too",
		home + "c/SKILL.md": s.path(team+"c/SKILL.md") + " has the name c too",
		home + "SKILL.md":   "no front matter",
	})
	want := skills.Skill{Name: "b", Description: "About b.", Location: s.path(project + "b/SKILL.md")}
	if b.Skills[1] != want {
		t.Errorf("skill = %+v, want %+v", b.Skills[1], want)
	}
	if got := s.brief("c").Skills; got[2].Body != "Body of c." || got[1].Body != "" {
		t.Errorf("skills = %+v, want a body only in the one that was asked for", got)
	}
}

func TestIgnoreFilesApplyToTheirOwnFolders(t *testing.T) {
	s := newSite(t)
	for _, folder := range strings.Fields("wip-a wip-b wip-c top file one/top one/wip-d one/wip-e one/local two/local") {
		s.skill(project + folder)
	}
	s.skill(home + "wip-f")
	s.write("work/.gitignore", ".agents/\n") // People keep private skills out of git this way.
	s.write(project+".gitignore", "# drafts\nwip-*/\n!wip-b\n/top\nfile/SKILL.md\n")
	s.write(project+".ignore", "!wip-c\n")
	s.write(project+"one/.ignore", "local\n!wip-e\n")
	s.expect("local top wip-b wip-c wip-e wip-f", nil)
}

func TestHugeFoldersAreBoundedAndLeaveTheOthersAlone(t *testing.T) {
	t.Run("deep", func(t *testing.T) {
		s := newSite(t)
		s.skill(project + "1/2/3/4/5/6/7/near")
		s.skill(project + "1/2/3/4/5/6/7/8/far")
		s.expect("near", map[string]string{project + "1/2/3/4/5/6/7/8/far": "more than 8 folders deep"})
	})
	t.Run("wide", func(t *testing.T) {
		s := newSite(t)
		s.skill(project + "before")
		s.skill(home + "elsewhere")
		s.write(project+"junk/file", "")
		for i := range 10_000 {
			must(t, os.Link(s.path(project+"junk/file"), s.path(fmt.Sprint(project, "junk/", i))))
		}
		s.expect("before elsewhere", map[string]string{project: "ended after 10000 files and folders"})
	})
	t.Run("many", func(t *testing.T) {
		s := newSite(t)
		for i := range 501 {
			s.skill(fmt.Sprint(home, "s", i))
		}
		if b := s.brief(""); len(b.Skills) != 500 || len(b.Warnings) != 1 || !strings.Contains(b.Warnings[0], "at most 500") {
			t.Errorf("%d skills and warnings %q, want 500 and the limit", len(b.Skills), b.Warnings)
		}
	})
	t.Run("broken", func(t *testing.T) {
		s := newSite(t)
		for i := range 60 {
			s.write(fmt.Sprint(home, i, "/SKILL.md"), "")
		}
		if got := s.brief("").Warnings; len(got) != 51 || !strings.HasPrefix(got[50], "10 more warnings") {
			t.Errorf("warnings = %q, want 50 and a count of the rest", got)
		}
	})
}

func TestSearchThatIsCutShortSaysSo(t *testing.T) {
	s := newSite(t)
	s.skill(project + "a")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if b := s.env.Brief(ctx, skills.Query{}); len(b.Skills) != 0 || len(b.Warnings) != 1 || !strings.Contains(b.Warnings[0], "ran out of time") {
		t.Errorf("briefing = %+v, want one warning and no more work", b)
	}
}

func BenchmarkBrief(b *testing.B) {
	for _, count := range []int{0, 50, 500} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			s := newSite(b)
			for i := range count {
				s.write(fmt.Sprint(home, "s", i, "/SKILL.md"),
					fmt.Sprintf("---\nname: s%d\ndescription: %s\n---\n%s", i, strings.Repeat("word ", 50), strings.Repeat("Nineteen characters\n", 256)))
			}
			for b.Loop() {
				if got := s.brief(""); len(got.Skills) != count {
					b.Fatalf("%d skills and warnings %q", len(got.Skills), got.Warnings)
				}
			}
		})
	}
}
