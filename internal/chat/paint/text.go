package paint

import (
	"strings"

	"github.com/pinion/pinion/internal/words"
)

// Plain wraps text as it is.
func (t Theme) Plain(text string, width int) []string { return t.Note(Normal, text, width) }

// Note wraps text in a tone.
func (t Theme) Note(tone Tone, text string, width int) []string {
	return t.lines(prose(look{tone: tone}, text, max(width, MinWidth)))
}

// Line returns as much of text as fits on one line, with single spaces between its words.
func (t Theme) Line(tone Tone, text string, width int) string {
	width = max(width, MinWidth)
	return t.lines([]row{rowOf(look{tone: tone}, opening(text, width)).cut(width)})[0]
}

// User paints what a person has said.
func (t Theme) User(text string, width int) []string {
	mark := rowOf(look{tone: Accent, bold: true}, "›")
	return t.lines(marked(mark, look{bold: true}, strings.Trim(text, "\r\n"), max(width, MinWidth)))
}

// Thinking paints a model's reasoning: all of it if open, and otherwise one line with its start.
func (t Theme) Thinking(text string, open bool, width int) []string {
	width, text = max(width, MinWidth), strings.TrimSpace(text)
	aside := look{tone: Muted, italic: true}
	if !open {
		start := strings.ReplaceAll(opening(text, width), "**", "")
		return t.lines([]row{rowOf(muted, "▸ Thinking  ").add(aside, start).trimEnd().cut(width)})
	}
	rows := beside(spaces(2), spaces(2), prose(aside, text, width-2))
	return t.lines(append([]row{rowOf(muted, "▾ Thinking")}, rows...))
}

// opening returns the first words of text: enough to fill a line, and few however long it is.
func opening(text string, width int) string {
	return words.Flat(clip(text, width))
}

// clip drops what cannot be within width columns of the start, unless nearly all before it is invisible.
func clip(text string, width int) string {
	const bytesPerColumn = 32
	return words.Clip(text, width*bytesPerColumn)
}

func moreLines(n int) string { return words.Count(n, "more line") }
