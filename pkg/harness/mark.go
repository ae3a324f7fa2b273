package harness

import (
	"context"
	"fmt"
	"iter"

	"github.com/pinion/pinion/pkg/session"
)

// A mark is a parsed cursor of [WatchAll], which reads POSITION-TIME-LEFT.
// It follows a record, all but the last left of its events.
type mark struct {
	position session.Position
	micros   int64
	left     uint
}

const markFormat = "%d-%d-%d"

func markOf(p *Posting) mark { return mark{position: p.Position, micros: p.Time.UnixMicro()} }

func (m mark) cursor() Cursor {
	if m.position == 0 {
		return FromStart
	}
	return Cursor(fmt.Sprintf(markFormat, m.position, m.micros, m.left))
}

// findMark refuses a cursor from another store, or from before a backup was restored.
func findMark(ctx context.Context, transport WideTransport, c Cursor) (m mark, err error) {
	switch c {
	case FromStart:
		_, err = transport.Latest(ctx) // Or a store that can never answer would look like an empty one.
		return m, err
	case FromSnapshot, FromNow:
		latest, err := transport.Latest(ctx)
		return markOf(&latest), err
	}
	if _, err = fmt.Sscanf(string(c), markFormat, &m.position, &m.micros, &m.left); err != nil || m.cursor() != c {
		return m, fmt.Errorf("%.80q is not from a watch of all sessions: %w", c, ErrBadCursor)
	}
	switch next, err := transport.Following(ctx, m.position-1); {
	case err != nil:
		return m, err
	case len(next) > 0 && next[0].Position > m.position && next[0].Time.UnixMicro() >= m.micros:
		m.left = 0 // Its session has been deleted.
	case len(next) == 0 || next[0].Position != m.position || next[0].Time.UnixMicro() != m.micros:
		return m, fmt.Errorf("%s is not from this log: %w", c, ErrBadCursor)
	}
	return m, nil
}

// A pastStore is a store as it was at a position. It serves a record that is at hand without reading it again.
type pastStore struct {
	session.Store
	end    session.Position
	atHand *session.Record
}

func (s *pastStore) Read(ctx context.Context, id string, after session.Position) iter.Seq2[session.Record, error] {
	return func(yield func(session.Record, error) bool) {
		if s.atHand != nil && s.atHand.Data != nil {
			yield(*s.atHand, nil)
			return
		}
		for record, err := range s.Store.Read(ctx, id, after) {
			if record.Position > s.end || !yield(record, err) {
				return
			}
		}
	}
}

// lacks reports whether a record has been removed since it was read.
func (s *pastStore) lacks(ctx context.Context, p *Posting) bool {
	for record, err := range s.Store.Read(ctx, p.Session, p.Position-1) {
		return err == nil && record.Position != p.Position
	}
	return true
}
