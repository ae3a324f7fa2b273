package effect

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pinion/pinion/pkg/llm"
)

func TestStreamedTakesEachByteOnce(t *testing.T) {
	var s Streamed
	for _, p := range []Progress{{Text: "abc"}, {Text: "abc"}, {Text: "cde", Offset: 2}, {Text: "b", Offset: 1}, {Text: "f", Offset: 5}} {
		s.Add(&p)
	}
	for have, want := range map[int]string{0: "abcdef", 4: "ef", 6: "", 99: "", -1: "abcdef"} {
		got := ""
		for p := range s.Pieces(map[int]int{0: have}) {
			got += p.Text
		}
		if got != want {
			t.Errorf("after %d bytes come %q, want %q", have, got, want)
		}
	}
}

func TestStreamedKeepsAWholeReplyAndTheEndOfAnOutput(t *testing.T) {
	var reply, output Streamed
	piece := strings.Repeat("€", 1000)
	for i := range 1000 {
		reply.Add(&Progress{Delta: &llm.Delta{Type: llm.BlockText, Text: piece}, Offset: i * len(piece)})
		output.Add(&Progress{Text: piece, Offset: i * len(piece)})
	}
	kept := func(s *Streamed) (size int) {
		for p := range s.Pieces(nil) {
			_, text := p.Part()
			if size += len(text); !utf8.ValidString(text) || p.Offset+len(text) > s.Size() {
				t.Fatalf("the piece at %d is cut badly", p.Offset)
			}
		}
		return size
	}
	if whole, end := kept(&reply), kept(&output); whole != 3e6 || output.Size() != 3e6 || end < keptOutput-utf8.UTFMax || end > 2*keptOutput {
		t.Errorf("%d bytes of the reply are kept, and %d of the output", whole, end)
	}
}
