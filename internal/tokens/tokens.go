// Package tokens guesses how many tokens a provider will count, without its tokenizer.
package tokens

import (
	"slices"
	"unicode/utf8"

	"github.com/pinion/pinion/pkg/llm"
)

const (
	// BytesEach holds for ASCII. Other text has about a token for every three bytes.
	BytesEach = 4
	// Image is about what a picture of the largest size that providers keep costs.
	Image = 1600
	// framing is what a message or a block costs beyond its text.
	framing = 3
)

// Text guesses from the bytes of text.
func Text[T ~string | ~[]byte](text T) int64 {
	wide := 0
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			wide++
		}
	}
	return int64((len(text)-wide)/BytesEach + wide/3)
}

// Messages guesses from the bytes of those messages that reach a provider.
func Messages(messages ...llm.Message) (sum int64) {
	for i := range messages {
		if m := &messages[i]; !m.Role.Custom() && !m.Failed() {
			sum += framing
			for j := range m.Content {
				sum += Block(&m.Content[j])
			}
		}
	}
	return sum
}

// Block guesses from the bytes of b.
func Block(b *llm.Block) int64 {
	if b.Type == llm.BlockImage {
		return Image
	}
	return framing + Text(b.Text) + Text(b.Thinking) + Text(b.Name) + Text(b.Arguments)
}

// Tools guesses from the bytes of defs.
func Tools(defs []llm.ToolDef) (sum int64) {
	for _, def := range defs {
		sum += framing + Text(def.Name) + Text(def.Description) + Text(def.Parameters)
	}
	return sum
}

// Context returns the size of what a request sends. The last reply's usage covers
// all that came before it far better than bytes do, so only the rest is guessed.
func Context(req *llm.Request) int64 {
	for i := range slices.Backward(req.Messages) {
		if m := &req.Messages[i]; m.Role == llm.RoleAssistant && !m.Failed() && m.Usage.Tokens() > m.Usage.Output {
			rest := req.Messages[i+1:]
			size := Bounded(m.Usage.Tokens()) + Messages(rest...) - replaced(req.Messages) + replaced(req.Messages[:i])
			return max(size, Messages(rest...)-replaced(rest))
		}
	}
	return Tools(req.Tools) + Messages(req.Messages...) - replaced(req.Messages)
}

// replaced returns the size of the system messages that a later prompt has taken the place of. Those are not sent.
func replaced(messages []llm.Message) (size int64) {
	all := int64(0)
	for i := range messages {
		if m := &messages[i]; m.Role == llm.RoleSystem {
			if m.ReplacesPrompt {
				size = all
			}
			all += Messages(*m)
		}
	}
	return size
}

// Bounded keeps a count that came from outside from overflowing a sum.
func Bounded(tokens int64) int64 { return min(max(tokens, 0), 1<<32) }
