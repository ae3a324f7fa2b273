package past

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/pkg/session"
)

// The cursors that every log has.
const (
	FromSnapshot = ""
	FromStart    = "0"
	FromNow      = "now"
)

// ErrBadCursor refuses a cursor that is no place in a log.
var ErrBadCursor = errors.New("there is no such cursor; watch from a snapshot")

// A Place is a parsed cursor of a watch of all sessions, which reads MARK~MARK~…
type Place [shard.Parts]Mark

// A Mark is a place in one part, which reads POSITION-TIME-LEFT. It follows a record, all but the last Left of its events.
type Mark struct {
	Position session.Position `json:"position"`
	Micros   int64            `json:"micros"`
	Left     uint             `json:"left"`
}

const markFormat = "%d-%d-%d"

// Mark returns the place after all of p.
func (p *Posting) Mark() Mark { return Mark{Position: p.Position, Micros: p.Time.UnixMicro()} }

// Before reports whether m lies earlier in its part than other.
func (m Mark) Before(other Mark) bool {
	return m.Position < other.Position || m.Position == other.Position && m.Left > other.Left
}

// Past returns the position up to which no event is left.
func (m Mark) Past() session.Position {
	if m.Left > 0 {
		return m.Position - 1
	}
	return m.Position
}

// Past returns the positions up to which no event is left.
func (p *Place) Past() (past Positions) {
	for part, mark := range p {
		past[part] = mark.Past()
	}
	return past
}

// Cursor returns p as text.
func (p *Place) Cursor() string {
	if *p == (Place{}) {
		return FromStart
	}
	var text []byte
	for _, m := range p {
		if text = append(text, '~'); m.Position == 0 {
			text = append(text, FromStart...)
		} else {
			text = fmt.Appendf(text, markFormat, m.Position, m.Micros, m.Left)
		}
	}
	return string(text[1:])
}

// FindPlace refuses a cursor from another store, or from before a backup was restored.
func FindPlace(ctx context.Context, log Log, c string) (p Place, _ error) {
	if c == FromSnapshot || c == FromNow {
		return shard.EachPart(func(part int) (Mark, error) {
			latest, err := log.Latest(ctx, part)
			return latest.Mark(), err
		})
	}
	for part, text := range strings.SplitN(c, "~", len(p)) {
		_, _ = fmt.Sscanf(text, markFormat, &p[part].Position, &p[part].Micros, &p[part].Left) // What it leaves out does not come back as c.
	}
	if p.Cursor() != c {
		return p, fmt.Errorf("%.80q is not from a watch of all sessions: %w", c, ErrBadCursor)
	}
	return shard.EachPart(func(part int) (Mark, error) { return FindMark(ctx, log, part, p[part]) })
}

// FindMark is [FindPlace] for one part.
func FindMark(ctx context.Context, log Log, part int, m Mark) (Mark, error) {
	if m.Position == 0 {
		_, err := log.Latest(ctx, part) // Or a store that can never answer would look like an empty one.
		return m, err
	}
	switch next, err := log.Following(ctx, part, m.Position-1); {
	case err != nil:
		return m, err
	case len(next) > 0 && next[0].Position > m.Position && next[0].Time.UnixMicro() >= m.Micros:
		m.Left = 0 // Its session has been deleted.
	case len(next) == 0 || next[0].Position != m.Position || next[0].Time.UnixMicro() != m.Micros:
		return m, fmt.Errorf("the cursor is not from this log: %w", ErrBadCursor)
	}
	return m, nil
}
