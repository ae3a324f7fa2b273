package cli

import (
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/pinion/pinion/internal/command"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func writeJSON(out io.Writer, record []byte) error {
	_, err := out.Write(append(command.PrintableJSON(record), '\n'))
	return err
}

// asLines returns text as whole, printable lines.
func asLines(text string) string {
	if text = command.Printable(text); text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return text
}

func indent(text, margin string) string {
	var out strings.Builder
	for line := range strings.Lines(asLines(text)) {
		if line != "\n" {
			out.WriteString(margin)
		}
		out.WriteString(line)
	}
	return out.String()
}

// oneLine returns text as part of a line, with at most limit characters of it.
func oneLine(text string, limit int) string {
	var line []byte
	for word := range strings.FieldsSeq(text) {
		if line = append(append(line, ' '), shorten(word, limit)...); utf8.RuneCount(line) > limit+1 {
			break
		}
	}
	return shorten(command.Printable(strings.TrimPrefix(string(line), " ")), limit)
}

func shorten(text string, limit int) string {
	for i := range text {
		if limit--; limit < 0 {
			return text[:i] + "..."
		}
	}
	return text
}
