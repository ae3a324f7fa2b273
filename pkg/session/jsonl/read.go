package jsonl

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"os"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/pkg/session"
)

// batchBytes is about how much is read in one turn.
const batchBytes = 128 << 10

func (s *Store) view(id string, use func(*log) error) error {
	return s.inTurn(id, func(path string) error { return withLog(path, os.O_RDONLY, use) })
}

// Last implements [session.Store].
func (s *Store) Last(_ context.Context, id string) (last session.Position, _ error) {
	err := s.view(id, func(l *log) error {
		end, err := l.end()
		last = end.next - 1
		return err
	})
	return last, err
}

// Read implements [session.Store].
func (s *Store) Read(ctx context.Context, id string, after session.Position) iter.Seq2[session.Record, error] {
	return func(yield func(session.Record, error) bool) {
		c := cursor{after: after}
		for done := false; !done; {
			var batch []record
			err := ctx.Err()
			if err == nil {
				err = s.view(id, func(l *log) (err error) {
					batch, done, err = c.read(l)
					return err
				})
			}
			for _, r := range batch {
				data, err := codec.FromJSON(r.commit)
				if err != nil {
					err = fmt.Errorf("%w: record %d of %s: %w", session.ErrDamaged, r.number, fileName(id), err)
				}
				if !yield(session.Record{Position: r.number, Data: data}, err) || err != nil {
					return
				}
			}
			if err != nil {
				yield(session.Record{}, err)
				return
			}
		}
	}
}

// A cursor reads a log in batches, between which the file is closed, and may be trimmed.
type cursor struct {
	after session.Position
	// at holds for as long as the log begins with the record first.
	at    place
	first session.Position
}

func (c *cursor) read(l *log) (batch []record, done bool, err error) {
	if c.first != l.first {
		c.first, c.at = l.first, l.seek(c.after+1)
	}
	size := 0
	c.at, err = l.walk(c.at, func(r record) bool {
		if r.number > c.after {
			r.commit = bytes.Clone(r.commit)
			batch, size, c.after = append(batch, r), size+len(r.commit), r.number
		}
		return size < batchBytes
	})
	return batch, size < batchBytes, err
}
