package editor

import (
	"iter"
	"path/filepath"
	"strings"
)

// A word is a range of a message, which may name a file.
type word struct {
	start, end int
	// text is without the @ of a mention, and without quotes and escapes.
	text    string
	mention bool
}

// isSpace knows only the spaces that a terminal escapes. The names of macOS's screenshots have another.
func isSpace(b byte) bool { return b == ' ' || b == '\t' || b == '\n' }

// wordsOf reads paths as terminals write them when a file is dragged in. It skips what is in backticks.
func wordsOf(text string) iter.Seq[word] {
	return func(yield func(word) bool) {
		for at := 0; at < len(text); {
			switch {
			case isSpace(text[at]) || text[at] == '(':
				at++
			case text[at] == '`':
				at += codeLength(text[at:])
			default:
				w := wordAt(text, at)
				if at = w.end; !yield(w) {
					return
				}
			}
		}
	}
}

// codeLength measures the code that text starts with, or its backticks alone if none close it.
func codeLength(text string) int {
	ticks := len(text) - len(strings.TrimLeft(text, "`"))
	if inside := strings.Index(text[ticks:], text[:ticks]); inside >= 0 {
		return inside + 2*ticks
	}
	return ticks
}

func wordAt(text string, start int) word {
	w := word{start: start, end: start, mention: text[start] == '@'}
	if w.mention {
		w.end++
	}
	// In prose a quote is only an apostrophe or a quotation, which can hold words of its own.
	rest := text[w.end:]
	quotes := rest != "" && (rest[0] == '"' || rest[0] == '\'') && (w.mention || isWholePath(rest[1:]))
	var plain []byte
	for quote := byte(0); w.end < len(text); w.end++ {
		switch b := text[w.end]; {
		case b == '\n' || quote == 0 && (isSpace(b) || b == '`'):
			w.text = string(plain)
			return w
		case b == '\\' && quote != '\'' && filepath.Separator == '/' && w.end+1 < len(text) && text[w.end+1] != '\n':
			w.end++
			plain = append(plain, text[w.end])
		case quotes && quote == 0 && (b == '"' || b == '\''):
			quote = b
		case quote != 0 && b == quote:
			quote = 0
		default:
			plain = append(plain, b)
		}
	}
	w.text = string(plain)
	return w
}

func isWholePath(text string) bool {
	return filepath.IsAbs(text) || strings.HasPrefix(text, "~/") || strings.HasPrefix(text, "file://")
}

// mentionOf is the reverse of wordAt.
func mentionOf(path string) string {
	if !strings.ContainsAny(path, " \"'`\\") {
		return "@" + path
	}
	return `@"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + `"`
}
