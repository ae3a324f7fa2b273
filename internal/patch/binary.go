package patch

import (
	"compress/zlib"
	"encoding/binary"
	"io"
)

// binary writes the whole new content, and then the old, with which git apply -R goes back.
func (p *writer) binary(before, after side) error {
	p.printf("GIT binary patch\n")
	for _, s := range []side{after, before} {
		p.printf("literal %d\n", s.size)
		lines := &base85Lines{out: p.out}
		if p.deflate == nil {
			p.deflate = zlib.NewWriter(lines)
		}
		p.deflate.Reset(lines)
		if s.entry != nil {
			if err := p.files.Copy(p.ctx, p.deflate, s.entry); err != nil {
				return err
			}
		}
		if err := p.deflate.Close(); err != nil {
			return err
		}
		if err := lines.flush(); err != nil {
			return err
		}
		p.printf("\n")
	}
	return nil
}

const (
	// base85 is git's alphabet, which is not that of encoding/ascii85.
	base85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	// A line starts with the letter that says how many bytes it has.
	lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

type base85Lines struct {
	out     io.Writer
	pending [len(lengths)]byte
	n       int
	line    []byte
}

func (l *base85Lines) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := copy(l.pending[l.n:], rest)
		if l.n, rest = l.n+n, rest[n:]; l.n == len(l.pending) {
			if err := l.flush(); err != nil {
				return len(data) - len(rest), err
			}
		}
	}
	return len(data), nil
}

func (l *base85Lines) flush() error {
	if l.n == 0 {
		return nil
	}
	clear(l.pending[l.n:])
	l.line = append(l.line[:0], lengths[l.n-1])
	for i := 0; i < l.n; i += 4 {
		v := binary.BigEndian.Uint32(l.pending[i:])
		l.line = append(l.line, base85[v/(85*85*85*85)], base85[v/(85*85*85)%85], base85[v/(85*85)%85], base85[v/85%85], base85[v%85])
	}
	l.n, l.line = 0, append(l.line, '\n')
	_, err := l.out.Write(l.line)
	return err
}
