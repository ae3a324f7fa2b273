package paint

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/toolcall"
	"github.com/pinion/pinion/internal/words"
	"github.com/pinion/pinion/pkg/llm"
)

// A call that is not open shows this many lines. The session has the rest.
const (
	tailLines   = 5
	resultLines = 8
	diffLines   = 40
	// gistRows and rowsPerLine bound what one long line can take of the screen.
	gistRows    = 3
	rowsPerLine = 3
)

// A Call is a tool call at some point of its life.
type Call struct {
	Name string
	// Args may be cut short, while the model is writing them.
	Args json.RawMessage
	// Running says that it has started, and Output is its progress so far. Only the end of that is read.
	Running bool
	Output  string
	// Result is set once it has ended, and says whether it failed.
	Result *llm.Message
	// Open shows all of the result.
	Open bool
}

// Call paints a call: its name and gist, and below them the end of its output so far, or its result.
func (t Theme) Call(c Call, width int) []string {
	width = max(width, MinWidth)
	mark, body := rowOf(muted, "○ "), []row(nil)
	switch {
	case c.Result != nil && c.Result.IsError:
		mark, body = rowOf(look{tone: Failure, bold: true}, "✗ "), c.outcome(width-2)
	case c.Result != nil:
		mark, body = rowOf(look{tone: Success}, "✓ "), c.outcome(width-2)
	case c.Running || c.Output != "":
		mark, body = rowOf(look{tone: Accent}, "● "), tail(c.Output, width-2)
	}
	return t.lines(beside(mark, spaces(2), append(c.heading(width-2), body...)))
}

func (c Call) heading(width int) []row {
	heading := rowOf(look{bold: true}, opening(c.Name, width))
	if gist := toolcall.Gist(c.Args); gist != "{}" && json.Valid(c.Args) {
		first, rest, _ := strings.Cut(strings.TrimSpace(gist), "\n")
		if heading = heading.add(look{}, " "+opening(first, gistRows*width)); rest != "" {
			heading = heading.add(muted, " ("+moreLines(1+strings.Count(rest, "\n"))+")")
		}
	}
	return atMost(gistRows, heading.wrap(width), width)
}

// atMost ends the last row that it keeps with an ellipsis, if there were more.
func atMost(limit int, rows []row, width int) []row {
	if len(rows) > limit {
		rows = rows[:limit]
		rows[limit-1] = slices.Clip(rows[limit-1]).add(muted, "…").cut(width)
	}
	return rows
}

func (c Call) outcome(width int) []row {
	outcome := toolcall.OutcomeOf(c.Result)
	text := strings.TrimRight(command.Printable(outcome.Text), "\n")
	var rows []row
	switch changes := toolcall.Changes(c.Name, c.Args); {
	case outcome.Diff != "":
		lines := parseDiff(outcome.Diff)
		if len(lines) > 0 && lines[0].sign == "" {
			lines = lines[1:] // The heading has named the file.
		}
		rows = c.diff(lines, width)
	case c.Result.IsError:
		rows = c.output(look{}, text, width)
	case len(changes) == 1 && changes[0].Whole && changes[0].New != "":
		rows = c.diff(parseDiff("@@ -0,0 +1 @@\n"+toolcall.Change{New: strings.TrimSuffix(changes[0].New, "\n")}.Unified()), width)
	case c.Name == "read" && !c.Open && strings.Contains(text, "\n"):
		rows = c.output(muted, words.Count(1+strings.Count(text, "\n"), "line"), width)
	default:
		rows = c.output(muted, text, width)
	}
	for _, denial := range outcome.Denials {
		warning := look{tone: Warning}
		rows = append(rows, marked(rowOf(warning, "!"), warning, "Sandbox: "+denial, width)...)
	}
	return rows
}

func (c Call) diff(lines []diffLine, width int) []row {
	if c.Open {
		return diffRows(lines, width)
	}
	if extra := len(lines) - diffLines; extra > 1 {
		lines = slices.Replace(lines, diffLines/2, diffLines/2+extra, diffLine{sign: gapSign, text: moreLines(extra)})
	}
	for i := range lines {
		lines[i].text = clip(lines[i].text, width/4)
	}
	return diffRows(lines, width)
}

func (c Call) output(l look, text string, width int) []row {
	if text == "" {
		return nil
	} else if c.Open {
		return barred(prose(l, text, width-2))
	}
	paint := func(lines []string) (rows []row) {
		for _, line := range lines {
			rows = append(rows, atMost(rowsPerLine, rowOf(l, clip(line, rowsPerLine*width)).wrap(width-2), width-2)...)
		}
		return barred(rows)
	}
	first, between, last := toolcall.Ends(text, resultLines)
	if between == 0 {
		return paint(first)
	}
	return slices.Concat(paint(first), []row{rowOf(muted, gapSign+" "+moreLines(between)).cut(width)}, paint(last))
}

// tail has a row for each line, so that the screen does not jump as the output goes by.
func tail(output string, width int) (rows []row) {
	for output = strings.TrimRight(output, "\r\n"); output != "" && len(rows) < tailLines; {
		start := strings.LastIndexByte(output, '\n') + 1
		line := strings.TrimSuffix(output[start:], "\r")
		line = line[strings.LastIndexByte(line, '\r')+1:] // A progress bar draws over itself.
		rows, output = append(rows, rowOf(muted, clip(line, width)).cut(width-2)), output[:max(start-1, 0)]
	}
	slices.Reverse(rows)
	return barred(rows)
}

// barred keeps a tool's words apart from everyone else's.
func barred(rows []row) []row {
	bar := rowOf(muted, "│ ")
	return beside(bar, bar, rows)
}
