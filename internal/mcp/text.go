package mcp

import (
	"regexp"
	"strings"
	"unicode"
)

// colours matches the terminal sequences that loggers write.
var colours = regexp.MustCompile(`\x1b\[[0-9;?]*[A-Za-z]`)

// printable returns one line that can only be text on a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case !unicode.IsPrint(r):
			return unicode.ReplacementChar
		}
		return r
	}, strings.TrimRightFunc(text, unicode.IsSpace))
}
