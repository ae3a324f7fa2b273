package summary

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pinion/pinion/internal/tokens"
	"github.com/pinion/pinion/pkg/llm"
)

// fit returns the copies that a compaction keeps. If they need more than room, the
// results share what the other messages leave, and only the largest lose anything.
func fit(messages []llm.Message, room int64) []llm.Message {
	kept := slices.DeleteFunc(slices.Clone(messages), func(m llm.Message) bool { return m.Failed() })
	var blocks []*llm.Block
	room -= tokens.Messages(kept...)
	for i := range kept {
		m := &kept[i]
		if m.Usage = (llm.Usage{}); m.Role == llm.RoleToolResult {
			m.Content, m.Details = slices.Clone(m.Content), changesOf(m).details()
			for j := range m.Content {
				blocks, room = append(blocks, &m.Content[j]), room+tokens.Block(&m.Content[j])
			}
		}
	}
	slices.SortStableFunc(blocks, func(a, b *llm.Block) int { return cmp.Compare(tokens.Block(a), tokens.Block(b)) })
	for i, b := range blocks {
		switch share := room / int64(len(blocks)-i); {
		case tokens.Block(b) <= share:
		case b.Type == llm.BlockImage:
			*b = llm.Text("[An image is left out, since the context has no room for it.]")
		default:
			b.Text = shorten(b.Text, share)
		}
		room -= tokens.Block(b)
	}
	return kept
}

const gap = "\n[%d bytes are left out here, since the context has no room for them.]\n"

// shorten cuts text to about limit tokens. It keeps both ends: a file says at its start what it is, and a command at its end how it went.
func shorten(text string, limit int64) string {
	size, least := tokens.Text(text), tokens.Text(gap)+4
	if size <= max(limit, least) {
		return text
	}
	half := int(int64(len(text)) * max(limit-least, 0) / size / 2)
	// An end may be denser than the whole.
	for half > 0 && tokens.Text(text[:half])+tokens.Text(text[len(text)-half:]) > limit-least {
		half = half * 9 / 10
	}
	head, tail := strings.ToValidUTF8(text[:half], ""), strings.ToValidUTF8(text[len(text)-half:], "")
	return head + fmt.Sprintf(gap, len(text)-2*half) + tail
}
