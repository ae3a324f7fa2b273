package cli

import (
	"strings"
	"testing"
)

func TestPatchIsTextOnATerminalHoweverItIsCut(t *testing.T) {
	const patch, want = "+é\x1b[2J\r-forged\r\n+\u009b\xff\n", "+é␛[2J␍-forged␍\n+\ufffd\ufffd\n"
	for cut := range len(patch) {
		var out strings.Builder
		text := &printableText{out: &out}
		_, _ = text.Write([]byte(patch[:cut]))
		_, _ = text.Write([]byte(patch[cut:]))
		if out.String() != want {
			t.Errorf("cut at %d: %q, want %q", cut, out.String(), want)
		}
	}
}
