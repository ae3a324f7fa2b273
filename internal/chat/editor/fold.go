package editor

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/lines"
	"github.com/pinion/pinion/internal/words"
)

const (
	// tabMark stands for a tab, which the text area would turn into spaces.
	tabMark   = "⇥"
	foldStart = "[paste "
	// shortest is about the length of a placeholder.
	shortest = 20
)

// A size is the most that is shown unfolded.
type size struct{ lines, characters int }

var (
	pastable = size{10, 1000}
	// editable applies to a whole message that comes back, which may well have been typed.
	editable = size{100, 5000}
)

func (s size) holds(text string) bool {
	return linesIn(text) <= s.lines && utf8.RuneCountInString(text) <= s.characters
}

func linesIn(text string) int { return 1 + strings.Count(strings.TrimSuffix(text, "\n"), "\n") }

// folds has the text of each placeholder.
type folds map[string]string

// shown returns what stands for text in the text area.
func (f *folds) shown(text string, limit size) string {
	text = lines.Unix(text)
	if limit.holds(text) && survives(text) {
		return strings.ReplaceAll(text, "\t", tabMark)
	}
	amount := words.Count(utf8.RuneCountInString(text), "character")
	if n := linesIn(text); n > 1 {
		amount = words.Count(n, "line")
	}
	if *f == nil {
		*f = folds{}
	}
	placeholder := fmt.Sprintf("%s%d: %s]", foldStart, len(*f)+1, amount)
	(*f)[placeholder] = text
	return placeholder
}

// survives reports whether text is safe to show, and would come out of the text area as it went in.
func survives(text string) bool {
	return command.Printable(text) == text && !strings.ContainsAny(text, tabMark+string(utf8.RuneError)) && !strings.Contains(text, foldStart)
}

func (f folds) expand(shown string) string {
	pairs := []string{tabMark, "\t"}
	for placeholder, text := range f {
		pairs = append(pairs, placeholder, text)
	}
	return strings.NewReplacer(pairs...).Replace(shown)
}

// widen stretches a range of the shown text over any placeholder that it starts or ends within.
func (f folds) widen(shown string, from, to int) (start, end int) {
	start, _ = f.around(shown, from)
	_, end = f.around(shown, to)
	return start, end
}

func (f folds) around(shown string, offset int) (start, end int) {
	if start = strings.LastIndexByte(shown[:offset], '['); start >= 0 {
		end = start + strings.IndexByte(shown[start:], ']') + 1
		if _, isFold := f[shown[start:end]]; isFold && offset < end {
			return start, end
		}
	}
	return offset, offset
}
