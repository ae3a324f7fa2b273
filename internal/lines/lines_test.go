package lines

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func readAll(file io.Reader, limit int64) (r *Reader, all []string) {
	r, _ = NewReader(file, limit)
	for line := range r.All() {
		all = append(all, string(line))
	}
	return r, all
}

func TestSavedFormsGiveTheSameLines(t *testing.T) {
	const clean = "{\"a\":\"é\"}\n{}\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, file := range []string{clean, wide, "\ufeff" + clean, "{\"a\":\"é\"}\r\n{}", "\n \n{\"a\":\"é\"} \n\n\t{}\n\n"} {
		if r, got := readAll(strings.NewReader(file), 100); r.Err != nil || !slices.Equal(got, []string{`{"a":"é"}`, "{}"}) {
			t.Errorf("lines of %q = %q, %v", file, got, r.Err)
		}
	}
}

func TestErrorHasItsLine(t *testing.T) {
	long := `{"a":"` + strings.Repeat("x", 2<<20) + "\"}\n"
	for want, c := range map[string]struct {
		file   io.Reader
		number int
	}{
		"not UTF-8":        {strings.NewReader("{}\n\n{\"\xff\":1}\n{}"), 3},
		"begins with":      {strings.NewReader("[]"), 1},
		"not one whole":    {strings.NewReader("{}\n{\"a\":"), 2},
		"(CR) alone":       {strings.NewReader("{}\r{}\r"), 1},
		"with LF or CRLF":  {strings.NewReader("\r{}\r\r" + long), 1},
		"to be the header": {strings.NewReader(long), 1},
		"mend or remove":   {strings.NewReader("{}\n{\r\"a\":"), 2},
		"limit of 3 MiB":   {strings.NewReader("{}\n" + long + long), 3},
		"broken pipe":      {io.MultiReader(strings.NewReader("{}\n{}\n"), iotest.ErrReader(errors.New("broken pipe"))), 3},
	} {
		if r, _ := readAll(c.file, 3<<20); r.Err == nil || !strings.Contains(r.Err.Error(), want) || r.Number != c.number {
			t.Errorf("line %d: %v; want line %d and %q", r.Number, r.Err, c.number, want)
		}
	}
}

func TestFileMayFillItsLimit(t *testing.T) {
	for limit, fits := range map[int64]bool{5: false, 6: true} {
		if r, _ := readAll(strings.NewReader("{}\n{}\n"), limit); (r.Err == nil) != fits {
			t.Errorf("with a limit of %d bytes, error = %v", limit, r.Err)
		}
	}
}
