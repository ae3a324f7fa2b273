//go:build unix

package skills_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/pinion/pinion/pkg/coding"
)

func (s *site) link(name, target string) { must(s, os.Symlink(s.path(target), s.place(name))) }

func TestLinkInTheWorkspaceBringsInOnlyWhatReadCouldRead(t *testing.T) {
	s := newSite(t)
	s.skill("private/secret")
	s.link("work/AGENTS.md", "private/secret/SKILL.md")
	s.link(project+"file/SKILL.md", "private/secret/SKILL.md")
	s.link(project+"folder", "private")
	s.link("work/door", "private/secret")
	s.link(home+"secret", "work/door") // The user's link, but the model's second half.
	s.skill("work/docs/inside")
	s.link(project+"inside", "work/docs/inside")
	s.skill(home + "shared")
	s.link(project+"shared", home+"shared")

	const outside = "leads outside the workspace"
	b := s.expect("inside shared", map[string]string{
		"work/AGENTS.md": outside, project + "file/SKILL.md": outside, project + "folder": outside, home + "secret": outside,
	})
	if b.Instructions != "" {
		t.Errorf("instructions = %q, want none", b.Instructions)
	}
	if _, err := s.env.Open(t.Context(), s.path("private/secret/SKILL.md")); !errors.Is(err, coding.ErrOutside) {
		t.Errorf("reading the links' target: %v, want it refused", err)
	}

	must(t, os.Remove(s.path("work/AGENTS.md")))
	s.write("work/CLAUDE.md", "Be brief.")
	s.link("work/AGENTS.md", "work/CLAUDE.md")
	if got := s.brief("").Instructions; got != "Be brief." {
		t.Errorf("instructions = %q, want those of the link within the workspace", got)
	}
}

func TestFolderThatKeepsTurningIntoALinkBringsNothingIn(t *testing.T) {
	s := newSite(t)
	s.skill("private/secret")
	s.skill("work/real/open")
	s.link("work/link", "private")
	at := s.place(project + "swapped")
	done := make(chan struct{})
	go func() {
		defer close(done)
		for range 400 {
			for _, name := range []string{"work/real", "work/link"} {
				_, _ = os.Rename(s.path(name), at), os.Rename(at, s.path(name))
			}
		}
	}()
	for swapping := true; swapping; {
		if b := s.brief("secret"); strings.Contains(fmt.Sprint(b.Skills), "secret") {
			t.Errorf("skills = %+v, want none from outside", b.Skills)
		}
		select {
		case <-done:
			swapping = false
		default:
		}
	}
}

func TestLoopsAndFIFOsHoldNothingUp(t *testing.T) {
	for _, root := range []string{project, home} {
		s := newSite(t)
		s.skill(root + "good")
		s.link(root+"group/up", root)
		s.link(root+"self", root+"self")
		s.link(root+"gone", root+"nothing")
		s.link(root+"note", root+"good/SKILL.md")
		s.link(root+"pipe", root+".ignore")
		for _, name := range []string{"work/AGENTS.md", root + "fifo/SKILL.md", root + ".ignore"} {
			must(t, syscall.Mkfifo(s.place(name), 0o644))
		}
		const odd = "not a regular file"
		s.expect("good", map[string]string{
			"work/AGENTS.md": odd, root + "fifo/SKILL.md": odd, root + ".ignore": odd, root + "self": "symbolic links", root + "gone": "a link to nothing",
		})
	}
}
