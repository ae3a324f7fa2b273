package patch

import (
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const (
	contextLines = 3
	// The search for common lines gives up after about a hundred edits, and calls the rest one change.
	// So a change of more than longChange lines is searched again, up to maxSearches times in a file.
	longChange  = 32
	maxSearches = 100
)

func (p *writer) text(before, after side) {
	a, b := before.lines, after.lines
	searches := maxSearches
	edits := refine(nil, a, b, lcs.Diff{End: len(a), ReplEnd: len(b)}, &searches)
	if len(edits) > 0 {
		p.printf("--- %s\n+++ %s\n", before.label, after.label)
	}
	for len(edits) > 0 {
		n := 1
		for n < len(edits) && edits[n].Start-edits[n-1].End <= 2*contextLines {
			n++
		}
		p.hunk(a, b, edits[:n])
		edits = edits[n:]
	}
}

// refine appends the edits within a span.
func refine(edits []lcs.Diff, a, b []string, span lcs.Diff, searches *int) []lcs.Diff {
	*searches--
	for _, d := range lcs.DiffLines(a[span.Start:span.End], b[span.ReplStart:span.ReplEnd]) {
		d = lcs.Diff{Start: span.Start + d.Start, End: span.Start + d.End, ReplStart: span.ReplStart + d.ReplStart, ReplEnd: span.ReplStart + d.ReplEnd}
		if *searches > 0 && d != span && min(d.End-d.Start, d.ReplEnd-d.ReplStart) > longChange {
			edits = refine(edits, a, b, d, searches)
		} else {
			edits = append(edits, d)
		}
	}
	return edits
}

func (p *writer) hunk(a, b []string, edits []lcs.Diff) {
	first, last := edits[0], edits[len(edits)-1]
	lead, trail := min(contextLines, first.Start), min(contextLines, len(a)-last.End)
	p.printf("@@")
	p.span('-', first.Start-lead, last.End+trail)
	p.span('+', first.ReplStart-lead, last.ReplEnd+trail)
	p.printf(" @@\n")
	at := first.Start - lead
	for _, e := range edits {
		p.lines(' ', a[at:e.Start])
		p.lines('-', a[e.Start:e.End])
		p.lines('+', b[e.ReplStart:e.ReplEnd])
		at = e.End
	}
	p.lines(' ', a[at:at+trail])
}

func (p *writer) span(sign byte, start, end int) {
	// Lines count from one, and an empty span is named by the line before it.
	if p.printf(" %c%d", sign, min(start+1, end)); end-start != 1 {
		p.printf(",%d", end-start)
	}
}

func (p *writer) lines(sign byte, lines []string) {
	for _, line := range lines {
		_ = p.out.WriteByte(sign)
		_, _ = p.out.WriteString(line)
		if !strings.HasSuffix(line, "\n") {
			p.printf("\n\\ No newline at end of file\n")
		}
	}
}
