package coding_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/sandbox"
	"github.com/pinion/pinion/pkg/coding"
	"github.com/pinion/pinion/pkg/skills"
)

func plantSkill(t *testing.T, dir string) {
	plant(t, dir, "SKILL.md", fmt.Sprintf("---\nname: %s\ndescription: d\n---\nBody of %[1]s\n", filepath.Base(dir)))
	plant(t, dir, "scripts/run", "#!/bin/sh\necho ran "+filepath.Base(dir))
}

func link(t *testing.T, path, target string) {
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.Symlink(target, path))
}

func TestUsersSkillsCanBeReadAndRunButOpenNothingElse(t *testing.T) {
	eachTier(t, func(t *testing.T, tier sandbox.Tier) {
		home := newHome(t)
		own := filepath.Join(home, skills.Folder)
		r := newRig(t, tier, coding.LocalConfig{SkillDirs: []string{own}})
		r.sh("true") // Skills that come later count too, and with no Brief in between.

		plantSkill(t, own+"/plain")
		plantSkill(t, home+"/src/linked")
		link(t, own+"/linked", "../../src/linked")
		plantSkill(t, home+"/src/team/member")
		link(t, own+"/team", home+"/src/team")
		plantSkill(t, home+"/dotfiles/stowed")
		link(t, own+"/stowed/SKILL.md", home+"/dotfiles/stowed/SKILL.md")
		link(t, own+"/stowed/scripts", home+"/dotfiles/stowed/scripts")

		key, beside := plant(t, home, ".ssh/key", canary), plant(t, home, "src/team/notes", canary)
		link(t, own+"/plain/key", key)
		link(t, own+"/keys", home+"/.ssh")
		link(t, own+"/fake/SKILL.md", key)
		plant(t, home, "SKILL.md", "---\nname: all\ndescription: d\n---\n")
		link(t, own+"/all", home)

		for _, folder := range []string{"plain", "linked", "team/member", "stowed"} {
			dir, name := filepath.Join(own, folder), filepath.Base(folder)
			wantPhrases(t, r.succeed("read", args{"path": dir + "/SKILL.md"}).Text(), "Body of "+name)
			if got := r.sh(dir + "/scripts/run"); got != "ran "+name {
				t.Errorf("the script of %s printed %q", folder, got)
			}
			if err := r.env.WriteFile(t.Context(), dir+"/SKILL.md", nil); !errors.Is(err, coding.ErrPermission) {
				t.Errorf("writing to %s: %v, want it read-only", folder, err)
			}
		}
		r.denies("touch " + own + "/plain/new || touch " + own + "/linked/new")
		secrets := []string{key, beside, own + "/plain/key", own + "/keys/key", own + "/fake/SKILL.md", own + "/all/.ssh/key"}
		r.denies("cat " + strings.Join(secrets, " "))
		for _, path := range secrets {
			if _, err := r.env.Open(t.Context(), path); !errors.Is(err, coding.ErrOutside) {
				t.Errorf("reading %s: %v, want it outside", path, err)
			}
		}
		if b := r.env.(*coding.Local).Brief(t.Context(), skills.Query{}); len(b.Skills) != 4 || !strings.Contains(fmt.Sprint(b.Warnings), "whole home folder") {
			t.Errorf("briefing = %+v, want the four skills and a warning of the link to the home", b)
		}
	})
}

func TestFolderOfSkillsOpensNeitherTheHomeNorWhatIsHidden(t *testing.T) {
	home := newHome(t)
	key, token := plant(t, home, ".ssh/key", canary), plant(t, home, "skills/token", canary)
	plantSkill(t, home+"/data/kept")
	link(t, home+"/skills/kept", home+"/data/kept")
	w := openWorkspace(t, coding.LocalConfig{SkillDirs: []string{home, home + "/skills"}, Sandbox: coding.Sandbox{Hidden: []string{token, home + "/data"}}})
	for _, path := range []string{key, token, home + "/skills/kept/SKILL.md"} {
		if _, err := w.env.Open(t.Context(), path); !errors.Is(err, coding.ErrOutside) {
			t.Errorf("reading %s: %v, want it outside", path, err)
		}
	}
	if b := w.env.(*coding.Local).Brief(t.Context(), skills.Query{}); len(b.Skills) != 0 || len(b.Warnings) != 2 {
		t.Errorf("briefing = %+v, want only a warning for each folder", b)
	}
}
