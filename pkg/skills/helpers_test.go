package skills_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/coding"
	"github.com/pinion/pinion/pkg/skills"
)

// The folders of a site's skills.
const (
	project = "work/.agents/skills/"
	team    = "team/"
	home    = "home/.agents/skills/"
)

// A site is a folder with a workspace, a configured folder of skills and a home.
type site struct {
	testing.TB
	dir string
	env *coding.Local
}

func newSite(t testing.TB) *site {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	s := &site{TB: t, dir: dir}
	must(t, os.Mkdir(s.path("work"), 0o755))
	s.env, err = coding.OpenLocal(coding.LocalConfig{Workspace: s.path("work"), SkillDirs: []string{s.path(team), s.path(home)}})
	must(t, err)
	t.Cleanup(func() { must(t, s.env.Close()) })
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

// place returns the path of name, whose folder then exists.
func (s *site) place(name string) string {
	must(s, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	return s.path(name)
}

func (s *site) write(name, content string) {
	must(s, os.WriteFile(s.place(name), []byte(content), 0o644))
}

// skill writes a valid skill that is named after its folder.
func (s *site) skill(folder string) {
	s.write(folder+"/SKILL.md", fmt.Sprintf("---\nname: %s\ndescription: About %[1]s.\n---\nBody of %[1]s.\n", filepath.Base(folder)))
}

func (s *site) brief(skill string) *skills.Briefing {
	return s.env.Brief(s.Context(), skills.Query{Skill: skill})
}

// expect checks the names of the skills, and that each warning is about a path of warnings and has its phrase.
func (s *site) expect(names string, warnings map[string]string) *skills.Briefing {
	s.Helper()
	b := s.brief("")
	var got []string
	for _, skill := range b.Skills {
		got = append(got, skill.Name)
	}
	if strings.Join(got, " ") != names {
		s.Errorf("skills = %q, want %q", got, names)
	}
	if len(b.Warnings) != len(warnings) {
		s.Errorf("warnings = %q, want %d", b.Warnings, len(warnings))
	}
	for name, phrase := range warnings {
		if !slices.ContainsFunc(b.Warnings, func(w string) bool { return strings.HasPrefix(w, s.path(name)+": ") && strings.Contains(w, phrase) }) {
			s.Errorf("warnings = %q, want one about %s with %q", b.Warnings, name, phrase)
		}
	}
	return b
}
