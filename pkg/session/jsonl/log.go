package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"

	"github.com/pinion/pinion/pkg/session"
)

// A log is a session's open file. One that does not exist is empty.
type log struct {
	path string
	file *os.File
	size int64
	// first is the number of the first record, and start the offset after the header. Both are zero without one.
	first session.Position
	start int64
	// err is the first failure to read, after which the file seems to end.
	err error
}

// withLog gives use the log at path, which is opened with flag.
func withLog(path string, flag int, use func(*log) error) error {
	l := &log{path: path}
	// To open a FIFO would block.
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return use(l)
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return fmt.Errorf("%w: %s is not a file; move it away", session.ErrDamaged, path)
	}
	var err error
	if l.file, err = os.OpenFile(path, flag, 0); err != nil {
		return err
	}
	defer l.file.Close() //nolint:errcheck // Whatever was written has been synced.
	if l.size, err = l.file.Seek(0, io.SeekEnd); err == nil {
		err = l.readHeader()
	}
	if err == nil {
		err = use(l)
	}
	if l.err != nil {
		return l.err
	}
	return err
}

func (l *log) readHeader() (err error) {
	for line := range l.lines(0, l.size) {
		switch l.first, err = parseHeader(line.text); {
		case err == nil:
			l.start = line.end()
		case errors.Is(err, session.ErrNewerFormat):
			return fmt.Errorf("%s: %w", l.path, err)
		case bytes.HasPrefix(headerLine(1), line.text) && line.offset == 0:
			l.size = 0 // The header is the last line, and torn.
		default:
			return l.damage(line.offset, err)
		}
		break
	}
	return nil
}

// A line's text has its line break, if there is one, and lasts until the next line is read.
type line struct {
	offset int64
	text   []byte
}

func (l line) end() int64 { return l.offset + int64(len(l.text)) }

// lines yields the lines between two offsets that are not blank, or only a byte order mark.
func (l *log) lines(from, to int64) iter.Seq[line] {
	return func(yield func(line) bool) {
		scanner := bufio.NewScanner(io.NewSectionReader(l.file, from, to-from))
		scanner.Buffer(nil, maxLine)
		scanner.Split(splitLines)
		for offset := from; l.err == nil && scanner.Scan(); offset += int64(len(scanner.Bytes())) {
			if text := scanner.Bytes(); len(bytes.TrimLeft(text, blanks+"\ufeff")) > 0 && !yield(line{offset, text}) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			l.err = fmt.Errorf("%w: %s has a line of more than %d MiB", session.ErrDamaged, l.path, maxLine>>20)
		} else if err != nil {
			l.err = err
		}
	}
}

func splitLines(data []byte, atEOF bool) (advance int, token []byte, _ error) {
	if advance = bytes.IndexByte(data, '\n') + 1; advance == 0 && atEOF {
		advance = len(data)
	}
	if advance > 0 {
		token = data[:advance]
	}
	return advance, token, nil
}

// damage describes the line at offset. Only this counts lines, since that means reading all that come before.
func (l *log) damage(offset int64, problem error) error {
	number, before, buffer := 1, io.NewSectionReader(l.file, 0, offset), make([]byte, 64<<10)
	for err := error(nil); err == nil; {
		var n int
		n, err = before.Read(buffer)
		number += bytes.Count(buffer[:n], []byte("\n"))
	}
	return fmt.Errorf("%w: %s, line %d: %w; restore the file, or cut it off before that line", session.ErrDamaged, l.path, number, problem)
}
