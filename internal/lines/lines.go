// Package lines reads lines as people and editors save them, above all those of a file with a JSON object on each.
package lines

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFirst bounds the first line, so that a large file of another kind is refused at once.
const maxFirst = 1 << 20

// A Reader skips blank lines, and takes any line ending with a line feed, and UTF-16 with a byte order mark.
type Reader struct {
	// Number is that of the last line that was read, from 1.
	Number int
	// Err is why the lines ended before the file did.
	Err error

	in    *bufio.Reader
	rest  io.LimitedReader
	limit int64
	first []byte
}

// NewReader reads the first line of a file that may hold limit bytes. It is nil if there is none, or after an error.
func NewReader(file io.Reader, limit int64) (_ *Reader, first []byte) {
	r := &Reader{limit: min(limit, maxFirst)}
	r.rest = io.LimitedReader{R: transform.NewReader(file, unicode.BOMOverride(transform.Nop)), N: r.limit + 1}
	r.in = bufio.NewReader(&r.rest)
	r.first = r.next()
	r.rest.N, r.limit = r.rest.N+limit-r.limit, limit
	return r, r.first
}

// All yields the lines, the first one included. Each is a valid JSON object.
func (r *Reader) All() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for line := r.first; line != nil && yield(line); {
			line = r.next()
		}
	}
}

func (r *Reader) next() []byte {
	for number := r.Number + 1; ; number++ {
		line, err := r.in.ReadBytes('\n')
		line = bytes.TrimSpace(line)
		switch {
		case joinedByCR(line):
			r.Err = errors.New("it ends with a carriage return (CR) alone; save the file with LF or CRLF line ends")
		case err == io.EOF && r.rest.N <= 0 && r.first == nil:
			r.Err = errors.New("it is too long to be the header of a session file")
		case err == io.EOF && r.rest.N <= 0:
			r.Err = fmt.Errorf("the file is larger than the limit of %d MiB", r.limit>>20)
		case err != nil && err != io.EOF:
			r.Err = err
		case len(line) > 0:
			r.Err = check(line)
		case err == io.EOF:
			return nil
		default:
			continue
		}
		if r.Number = number; r.Err != nil {
			return nil
		}
		return line
	}
}

// joinedByCR reports whether line is really several. Within an object, a carriage return is only a space.
func joinedByCR(line []byte) bool {
	first, _, more := bytes.Cut(line, []byte("\r"))
	return more && check(first) == nil
}

func check(line []byte) error {
	switch {
	case !utf8.Valid(line):
		return errors.New("it is not UTF-8 text; unpack or convert the file first")
	case line[0] != '{':
		return fmt.Errorf("it begins with %.20q, and a session file has one JSON object on each line", line)
	case !json.Valid(line):
		return fmt.Errorf("it is not one whole JSON object (%w); mend or remove the line", json.Unmarshal(line, new(struct{})))
	}
	return nil
}
