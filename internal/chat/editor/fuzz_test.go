package editor

import (
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/lines"
)

func FuzzPasteIsSentWholeAndShownSafely(f *testing.F) {
	f.Add("a\tb\r\n\x1b[2J", "[paste 1: 2 lines]")
	f.Add("é⇥", strings.Repeat("line\n", 11))
	f.Fuzz(func(t *testing.T, first, second string) {
		h := host{Editor: New(Config{})}
		h.do("paste:"+first, "paste:"+second)
		if got, want := h.Text(), lines.Unix(first)+lines.Unix(second); got != want {
			t.Fatalf("text = %q, want %q", got, want)
		}
		if shown := ansi.Strip(h.View()); command.Printable(shown) != shown {
			t.Fatalf("shown: %q", shown)
		}
	})
}

func FuzzMentionNamesItsPath(f *testing.F) {
	f.Add("a b/\"c\".png")
	f.Add("`a` ('/b c' \\")
	f.Fuzz(func(t *testing.T, path string) {
		end := 0
		for w := range wordsOf(path) {
			if w.start < end || w.end <= w.start || w.end > len(path) {
				t.Fatalf("%q has the word %+v after byte %d", path, w, end)
			}
			end = w.end
		}
		if unfit(path) {
			return // No such file is offered.
		}
		if got := slices.Collect(wordsOf(mentionOf(path))); len(got) != 1 || got[0].text != path || !got[0].mention {
			t.Fatalf("%s has the words %+v", mentionOf(path), got)
		}
	})
}
