package index

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Text is split here and not by SQLite, whose tokenizers take a whole Chinese sentence for
// one word, or else need three characters to find anything.

type class int

const (
	separator class = iota
	// A run of letters is a word.
	letter
	// A single is a word by itself: a symbol, or a character of a script that has no spaces between words.
	single
	// An attached character belongs to the one before it.
	attached
)

var unspaced = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Bopomofo,
	unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

func classOf(r rune) class {
	switch {
	case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
		return letter
	case r < utf8.RuneSelf, r == utf8.RuneError:
		return separator
	// The vowels and finals of decomposed Hangul, and the voicing marks of half-width kana, count as letters in Unicode.
	case unicode.IsMark(r), '\u1160' <= r && r <= '\u11ff', r == 'ﾞ', r == 'ﾟ':
		return attached
	case unicode.Is(unicode.So, r), r == 'ー', r == 'ｰ':
		return single
	case !unicode.IsLetter(r) && !unicode.IsNumber(r):
		return separator
	case unicode.In(r, unspaced...):
		return single
	}
	return letter
}

// words yields the offset of each word in text, and its folded form.
func words(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		start, within := 0, separator
		for i, r := range text {
			c := classOf(r)
			if c == attached || c == within && c != single {
				continue
			}
			if within != separator && !yield(start, fold(text[start:i])) {
				return
			}
			start, within = i, c
		}
		if within != separator {
			yield(start, fold(text[start:]))
		}
	}
}

// termsOf returns the folded words of text, each followed by a space.
func termsOf(text string) string {
	var terms strings.Builder
	terms.Grow(len(text) + 1)
	for _, word := range words(text) {
		terms.WriteString(word)
		terms.WriteByte(' ')
	}
	return terms.String()
}

var (
	caseless = cases.Fold()
	// Unicode does not take these for letters with accents, but someone without the key does.
	plainLetters = strings.NewReplacer("ø", "o", "ł", "l", "đ", "d", "ħ", "h", "ı", "i", "æ", "ae", "œ", "oe")
)

// fold removes the differences of case, accents, width and composition.
func fold(word string) string {
	r, size := utf8.DecodeRuneInString(word)
	switch {
	case !strings.ContainsFunc(word, func(r rune) bool { return r >= utf8.RuneSelf }):
		return strings.ToLower(word)
	case size == len(word) && unicode.Is(unicode.Unified_Ideograph, r):
		return word
	}
	return norm.NFC.String(plainLetters.Replace(strings.Map(dropAccent, caseless.String(norm.NFKD.String(word)))))
}

// dropAccent keeps the marks that make another letter, such as those of kana and of Indian scripts.
func dropAccent(r rune) rune {
	const lastArabic = '\u06ff'
	if r <= lastArabic && unicode.Is(unicode.Mn, r) || unicode.Is(unicode.Variation_Selector, r) {
		return -1
	}
	return r
}
