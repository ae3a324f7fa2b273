package mcp

import (
	"encoding/base64"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/pinion/pinion/internal/words"
)

const (
	redacted = "[redacted]"
	// Shorter values, such as "true" or "debug", also occur in ordinary text. They are
	// hidden only if their name says that they are secret.
	shortestSecret      = 8
	shortestNamedSecret = 4
	// Servers quote tokens cut short, so any run this long from one is hidden too.
	telltaleLength = 12
)

var secretName = regexp.MustCompile(`(?i)key|token|secret|pass|pwd|auth|cookie|credential`)

// secrets are the values of one server's configuration that no log or error may show.
type secrets struct {
	// pieces are the texts to hide, by their length.
	pieces map[int]map[string]bool
}

func (s *secrets) add(name, value string) {
	if filepath.IsAbs(value) {
		if _, err := os.Stat(value); err == nil {
			return // An error is of little use without the folder that it is about.
		}
	}
	if len(value) >= shortestSecret || len(value) >= shortestNamedSecret && secretName.MatchString(name) {
		quoted := strconv.Quote(value)
		s.addForms(value, quoted[1:len(quoted)-1], url.QueryEscape(value))
	}
	// The token of "Bearer token" or of "a=b; c=d" may be quoted alone.
	for _, word := range strings.FieldsFunc(value, func(r rune) bool { return unicode.IsSpace(r) || r == '=' || r == ';' }) {
		if len(word) >= shortestSecret {
			s.addForms(word)
		}
	}
	if u, err := url.Parse(value); err == nil && u.Host != "" {
		s.addURL(u)
	}
}

// addURL takes in the parts of an address where services put tokens.
func (s *secrets) addURL(u *url.URL) {
	if u.User != nil {
		password, _ := u.User.Password()
		s.add("user", u.User.Username())
		s.add("password", password)
		s.add("basic", base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)))
	}
	for name, values := range u.Query() {
		for _, value := range values {
			s.add(name, value)
		}
	}
	for segment := range strings.SplitSeq(u.Path, "/") {
		if len(segment) >= telltaleLength {
			s.addForms(segment, url.PathEscape(segment))
		}
	}
}

func (s *secrets) addForms(forms ...string) {
	if s.pieces == nil {
		s.pieces = map[int]map[string]bool{}
	}
	for _, form := range forms {
		n := min(len(form), telltaleLength)
		if s.pieces[n] == nil {
			s.pieces[n] = map[string]bool{}
		}
		for i := 0; i+n <= len(form); i++ {
			s.pieces[n][form[i:i+n]] = true
		}
	}
}

func (s *secrets) hide(text string) string {
	if len(s.pieces) == 0 {
		return text
	}
	var clean strings.Builder
	hiddenUntil := -1
	for i := range len(text) {
		for n, pieces := range s.pieces {
			if i+n <= len(text) && pieces[text[i:i+n]] {
				if i > hiddenUntil {
					clean.WriteString(redacted)
				}
				hiddenUntil = max(hiddenUntil, i+n)
			}
		}
		if i >= hiddenUntil {
			clean.WriteByte(text[i])
		}
	}
	return clean.String()
}

// maxLine bounds one piece of a server's text in a log or an error.
const maxLine = 2000

// line makes a server's words fit for a log or an error: secret-free, printable and short.
func (s *secrets) line(text string) string {
	// Cutting first bounds the work, and leaves room to recognise a secret that straddles the limit.
	text = s.hide(colours.ReplaceAllString(words.Clip(text, 2*maxLine), ""))
	return words.Clip(printable(text), maxLine)
}
