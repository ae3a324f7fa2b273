package effect

import (
	"cmp"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/pinion/pinion/pkg/llm"
)

const (
	// maxPiece bounds the text of one progress report, so that it always fits a message.
	maxPiece = 16 << 10
	// keptOutput is how much of the end of a tool's output is at least kept. A reply is kept whole.
	keptOutput = 128 << 10
)

// Streamed is what an attempt has streamed so far. Its executor keeps it for the
// next owner, and its owner for watchers who join late. The zero Streamed is empty.
type Streamed struct{ blocks []*streamedBlock }

// A streamedBlock is one block of a reply, or else, without a head, a tool's output.
type streamedBlock struct {
	head  *llm.Delta
	index int
	start int
	text  []byte
}

func (b *streamedBlock) end() int { return b.start + len(b.text) }

// Part returns the index of the block that p belongs to, and its text.
func (p *Progress) Part() (index int, text string) {
	if p.Delta != nil {
		return p.Delta.Index, p.Delta.Text
	}
	return 0, p.Text
}

func (s *Streamed) block(index int) *streamedBlock {
	if i := slices.IndexFunc(s.blocks, func(b *streamedBlock) bool { return b.index == index }); i >= 0 {
		return s.blocks[i]
	}
	return nil
}

// End returns the offset of a block's next piece.
func (s *Streamed) End(index int) int {
	if b := s.block(index); b != nil {
		return b.end()
	}
	return 0
}

// Size counts all the bytes that were streamed, kept or not.
func (s *Streamed) Size() (size int) {
	for _, b := range s.blocks {
		size += b.end()
	}
	return size
}

// Add takes what is new in p. If p leaves a gap, its block starts again from there.
func (s *Streamed) Add(p *Progress) {
	index, text := p.Part()
	b := s.block(index)
	if b == nil {
		b = &streamedBlock{index: index}
		s.blocks = append(s.blocks, b)
		slices.SortFunc(s.blocks, func(a, b *streamedBlock) int { return cmp.Compare(a.index, b.index) })
	}
	if d := p.Delta; d != nil {
		had := cmp.Or(b.head, d)
		b.head = &llm.Delta{Index: index, Type: d.Type, ID: cmp.Or(had.ID, d.ID), Name: cmp.Or(had.Name, d.Name)}
	}
	if p.Offset < b.start || p.Offset > b.end() {
		b.start, b.text = max(p.Offset, 0), nil
	}
	b.text = append(b.text, text[min(max(b.end()-p.Offset, 0), len(text)):]...)
	if b.head == nil && len(b.text) > 2*keptOutput {
		cut := runeStart(b.text, len(b.text)-keptOutput)
		b.start, b.text = b.start+cut, slices.Clone(b.text[cut:])
	}
}

// Pieces yields what a reader lacks who has the blocks that are in ends up to there.
func (s *Streamed) Pieces(ends map[int]int) iter.Seq[*Progress] {
	return func(yield func(*Progress) bool) {
		for _, b := range s.blocks {
			at, begun := ends[b.index]
			for at = min(max(at, b.start), b.end()); at < b.end() || !begun; begun = true {
				rest := b.text[at-b.start:]
				text := string(rest[:runeStart(rest, maxPiece)])
				p := &Progress{Text: text, Offset: at}
				if b.head != nil {
					p.Text, p.Delta = "", &llm.Delta{Index: b.index, Type: b.head.Type, Text: text}
					if !begun {
						p.Delta.ID, p.Delta.Name = b.head.ID, b.head.Name
					}
				}
				if at += len(text); !yield(p) {
					return
				}
			}
		}
	}
}

// runeStart returns the first place from at on where text can be cut, or its end.
func runeStart[T string | []byte](text T, at int) int {
	for limit := at + utf8.UTFMax - 1; at < min(limit, len(text)) && !utf8.RuneStart(text[at]); {
		at++
	}
	return min(at, len(text))
}
