package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxBrackets keeps the parser, which recurses as deep as a file goes, from overflowing the stack.
const maxBrackets = 10_000

// decodeDocument reads JSON as editors save it: with comments, trailing commas or a byte order mark.
func decodeDocument(data []byte) (hujson.ValueTrimmed, error) {
	text, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if err != nil {
		return nil, errors.New("it is not UTF-8, nor UTF-16 with a byte order mark; save it as UTF-8")
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		return nil, fmt.Errorf(`it has more than %d lists and objects; put "mcpServers" in a file of its own`, maxBrackets)
	}
	// The parser ends a comment only at a line feed, even on the last line.
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	root, err := hujson.Parse(append(bytes.TrimRight(text, "\n"), '\n'))
	if err != nil {
		problem := strings.TrimPrefix(err.Error(), "hujson: ")
		// The parser quotes a bad value, which may be a secret.
		if place, _, quotes := strings.Cut(problem, "invalid literal"); quotes {
			problem = place + `invalid value; put text in straight double quotes, on one line, and write \ as \\`
		}
		return nil, errors.New(problem)
	}
	return root.Value, nil
}

// A section is an object of the file. Reading a key uses it up. Problems are
// collected, and name their key but never its value.
type section struct {
	path     string
	members  map[string]hujson.ValueTrimmed
	problems *[]error
}

func newSection(path string, value hujson.ValueTrimmed, problems *[]error) *section {
	s := &section{path, map[string]hujson.ValueTrimmed{}, problems}
	object, ok := value.(*hujson.Object)
	if !ok {
		if value != nil {
			s.fail("", "must be an object, in { }")
		}
		return s
	}
	for _, member := range object.Members {
		key := member.Name.Value.(hujson.Literal).String()
		if s.has(key) {
			s.fail(key, "appears twice; keep one")
		}
		if member.Value.Value.Kind() != 'n' {
			s.members[key] = member.Value.Value
		}
	}
	return s
}

func (s *section) pathOf(key string) string { return strings.Trim(s.path+"."+key, ".") }

func (s *section) fail(key, format string, args ...any) {
	problem := fmt.Sprintf(format, args...)
	if path := s.pathOf(key); path != "" {
		problem = path + ": " + problem
	}
	*s.problems = append(*s.problems, errors.New(printable(problem)))
}

func (s *section) has(key string) bool { return s.members[key] != nil }

func (s *section) keys() []string { return slices.Sorted(maps.Keys(s.members)) }

// oneOf returns whichever spelling of a key is present, or "".
func (s *section) oneOf(spellings ...string) (found string) {
	for _, key := range spellings {
		if s.has(key) && found != "" {
			s.fail("", "has both %q and %q; keep one", found, key)
		} else if s.has(key) {
			found = key
		}
	}
	return found
}

func (s *section) take(key string) hujson.ValueTrimmed {
	value := s.members[key]
	delete(s.members, key)
	return value
}

func (s *section) section(key string) *section {
	return newSection(s.pathOf(key), s.take(key), s.problems)
}

// text also takes a number or a boolean, as people write ports and switches.
func (s *section) text(key string) string { return s.scalar(key, s.take(key)) }

func (s *section) scalar(key string, value hujson.ValueTrimmed) string {
	literal, ok := value.(hujson.Literal)
	switch {
	case value == nil:
		return ""
	case !ok || literal.Kind() == 'n':
		s.fail(key, "must be a string")
		return ""
	case strings.ContainsRune(literal.String(), 0):
		s.fail(key, "cannot hold a NUL character")
	}
	return literal.String()
}

// list returns nil only if the key is absent.
func (s *section) list(key string) []string {
	value := s.take(key)
	array, ok := value.(*hujson.Array)
	if !ok {
		if value != nil {
			s.fail(key, "must be a list of strings, in [ ]")
		}
		return nil
	}
	texts := make([]string, len(array.Elements))
	for i, element := range array.Elements {
		texts[i] = s.scalar(fmt.Sprintf("%s[%d]", key, i), element.Value)
	}
	return texts
}

func (s *section) flag(key string, otherwise bool) bool {
	if !s.has(key) {
		return otherwise
	}
	text := s.text(key)
	if text != "true" && text != "false" {
		s.fail(key, "must be true or false")
	}
	return text == "true"
}
