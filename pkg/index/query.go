package index

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// maxText is how many bytes can be searched for.
	maxText = 1024

	// A snippet has about snippetSize bytes, of which up to snippetLead come before the match.
	snippetSize = 160
	snippetLead = 40
)

// CheckText reports why text cannot be searched for, if it cannot.
func CheckText(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("the text to search for is empty")
	case len(text) > maxText:
		return fmt.Errorf("the text to search for has %d bytes; give at most %d", len(text), maxText)
	case !utf8.ValidString(text):
		return errors.New("the text to search for is not UTF-8")
	}
	return nil
}

type query struct {
	// literal is looked for as it is, if it has no words.
	literal string
	words   []string
	// phrase and prefixes are in FTS5's language: all words side by side, and each field anywhere.
	phrase, prefixes string
}

// parseQuery keeps the words of one field together, so that a/b.go does not match a stray "a", "b" and "go".
func parseQuery(text string) *query {
	q := &query{literal: strings.TrimSpace(text), words: strings.Fields(termsOf(text)), phrase: quote(termsOf(text))}
	for field := range strings.FieldsSeq(text) {
		if terms := termsOf(field); terms != "" {
			q.prefixes += " " + quote(terms)
			// A word that the user has ended, as in "C++" or "read(", is whole.
			if last, _ := utf8.DecodeLastRuneInString(field); classOf(last) != separator || last == '*' {
				q.prefixes += "*"
			}
		}
	}
	return q
}

func quote(terms string) string { return `"` + strings.ReplaceAll(terms, `"`, `""`) + `"` }

func (q *query) snippet(text string) string {
	at := q.locate(text)
	from := max(min(at-snippetLead, len(text)-snippetSize), 0)
	if space := strings.IndexAny(text[from:at], " \n"); from > 0 && space >= 0 {
		from += space + 1
	}
	return excerpt(text, from, snippetSize)
}

// locate returns where text has the longest run of the query's words, a whole word counting for more than its start.
func (q *query) locate(text string) (best int) {
	if len(q.words) == 0 {
		return max(strings.Index(text, q.literal), 0)
	}
	// runs[i] is the run that ends with the latest word of text and the ith of the query, counted from 1.
	type run struct{ start, score int }
	runs, top := make([]run, len(q.words)+1), 0
	for at, word := range words(text) {
		for i := len(q.words); i > 0; i-- {
			if runs[i] = (run{}); !strings.HasPrefix(word, q.words[i-1]) {
				continue
			}
			if runs[i] = runs[i-1]; runs[i].score == 0 {
				runs[i].start = at
			}
			if runs[i].score += 2 * len(q.words[i-1]); word == q.words[i-1] {
				runs[i].score++
			}
			if runs[i].score > top {
				best, top = runs[i].start, runs[i].score
			}
		}
	}
	return best
}
