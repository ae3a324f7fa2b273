// Package words fits names, numbers and outside text into sentences.
package words

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// List separates names by commas.
func List[T ~string](names []T) string {
	texts := make([]string, len(names))
	for i, name := range names {
		texts[i] = string(name)
	}
	return strings.Join(texts, ", ")
}

// Either is [List] with "or" before the last of two names or more.
func Either[T ~string](names []T) string {
	last := len(names) - 1
	return List(names[:last]) + " or " + string(names[last])
}

// Count returns n and a noun whose plural ends in s.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// Flat returns text on one line, with single spaces.
func Flat(text string) string { return strings.Join(strings.Fields(text), " ") }

// Head returns what is UTF-8 in the first limit bytes of text.
func Head(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(limit, len(text))], "")
}

// Clip cuts text after at most limit bytes, between characters, and marks the cut.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + "…"
}
