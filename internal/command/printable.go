package command

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable returns text that can only be text on a terminal. It keeps tabs and
// line feeds, ends a line at a carriage return, and makes other control characters visible.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n', r == '\t':
			return r
		case r == '\r':
			return '\n'
		case r < ' ':
			return '␀' + r
		case steersTerminal(r):
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// PrintableJSON escapes the control characters that JSON allows in a string as they are.
// Without any, it returns data itself.
func PrintableJSON(data []byte) []byte {
	var safe []byte
	copied := 0
	for i, b := range data {
		if b < 0x7f {
			continue
		}
		if r, size := utf8.DecodeRune(data[i:]); steersTerminal(r) {
			safe, copied = fmt.Appendf(append(safe, data[copied:i]...), `\u%04x`, r), i+size
		}
	}
	if copied == 0 {
		return data
	}
	return append(safe, data[copied:]...)
}

// steersTerminal includes the characters that make text read in another order than it has.
func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}
