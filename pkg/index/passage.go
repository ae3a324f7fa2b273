package index

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// A long text is indexed in parts of partSize bytes, which overlap so that no phrase is lost between two.
	partSize    = 64 << 10
	partOverlap = 2 * maxText
	// promptSize is how many bytes of a first prompt are listed.
	promptSize = 200
)

// A passage is the text of an entry or of a fact.
type passage struct {
	entry, role, text string
	time              int64
}

// A colour code would otherwise join the word that follows it, as in "31merror".
var colourCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

// add leaves out the messages that a compaction keeps, which are copies.
func (u *update) add(e *session.Entry, committed time.Time) {
	p := passage{entry: e.ID, role: string(e.Type), time: committed.UnixMilli()}
	m := e.Message
	if m != nil {
		p.time = cmp.Or(m.Timestamp, p.time)
	}
	switch e.Type {
	case session.EntryCompaction, session.EntryBranchSummary:
		p.text = e.Summary
	case session.EntryMessage, session.EntryLateResult:
		if m != nil && m.Role != llm.RoleSystem {
			p.role, p.text = string(m.Role), textOf(m)
		}
	}
	if strings.Contains(p.text, "\x1b[") {
		p.text = colourCode.ReplaceAllString(p.text, "")
	}
	if p.text = strings.TrimSpace(p.text); p.text == "" {
		return
	}
	if u.passages = append(u.passages, p); u.prompt == "" && p.role == string(llm.RoleUser) {
		u.prompt = excerpt(p.text, 0, promptSize)
	}
}

func textOf(m *llm.Message) string {
	var texts []string
	for i := range m.Content {
		switch block := &m.Content[i]; block.Type {
		case llm.BlockText:
			texts = append(texts, block.Text)
		case llm.BlockToolCall:
			texts = append(texts, block.Name+argumentsText(block.Arguments))
		}
	}
	if m.ErrorMessage != "" {
		texts = append(texts, m.ErrorMessage)
	}
	return strings.Join(texts, "\n")
}

// argumentsText returns the keys and values without JSON's escapes, which would turn "\nfoo" into the word "nfoo".
func argumentsText(arguments []byte) string {
	var text strings.Builder
	decoder := json.NewDecoder(bytes.NewReader(arguments))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return text.String()
		}
		if _, isBracket := token.(json.Delim); !isBracket && token != nil {
			fmt.Fprint(&text, " ", token)
		}
	}
}

// parts yields all of text, in pieces of at most partSize bytes.
func parts(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for len(text) > partSize {
			end := cutBefore(text, partSize)
			if !yield(text[:end]) {
				return
			}
			text = text[cutBefore(text, end-partOverlap):]
		}
		yield(text)
	}
}

// cutBefore returns a place at or shortly before at, between two words if it can, and else between two characters.
func cutBefore(text string, at int) int {
	const reach = 256
	from := max(at-reach, 0)
	if i := strings.LastIndexFunc(text[from:at], func(r rune) bool { return classOf(r) == separator && r < utf8.RuneSelf }); i >= 0 {
		return from + i + 1
	}
	return runeStart(text, at)
}

func runeStart(text string, at int) int {
	for least := max(at-utf8.UTFMax, 0); at > least && at < len(text) && !utf8.RuneStart(text[at]); {
		at--
	}
	return at
}

// excerpt returns about size bytes of text as one line, with dots where it leaves some out.
func excerpt(text string, from, size int) string {
	from, end := runeStart(text, from), runeStart(text, min(from+size, len(text)))
	line := strings.Join(strings.Fields(strings.ToValidUTF8(text[from:end], string(utf8.RuneError))), " ")
	if from > 0 {
		line = "..." + line
	}
	if end < len(text) {
		line += "..."
	}
	return line
}
