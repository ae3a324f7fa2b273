// Package past reads the log that all sessions share from any place in it, for watches of all sessions and durable readers.
package past

import (
	"context"
	"iter"
	"math"
	"strings"

	"github.com/pinion/pinion/internal/keys"
	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/pkg/session"
)

// OperationPrefix begins the key of a register that exists only while a lane has an operation.
const OperationPrefix = "op.state."

// A Store is another as it was at Ends. It serves a record that is at hand without reading it again.
type Store struct {
	session.Store
	Ends   Positions
	AtHand *session.Record
}

// Read stops at the end of the session's part.
func (s *Store) Read(ctx context.Context, id string, after session.Position) iter.Seq2[session.Record, error] {
	return func(yield func(session.Record, error) bool) {
		if s.AtHand != nil && s.AtHand.Data != nil {
			yield(*s.AtHand, nil)
			return
		}
		end := s.Ends[shard.PartOf(id)]
		for record, err := range s.Store.Read(ctx, id, after) {
			if record.Position > end || !yield(record, err) {
				return
			}
		}
	}
}

// Nearest returns a session as of its checkpoint, or from its start if that is too late.
func (s *Store) Nearest(ctx context.Context, id string) *session.Session {
	log := session.New(s, id)
	if log.Skip(ctx, math.MaxUint64) != nil || log.Position > s.Ends[shard.PartOf(id)] {
		return session.New(s, id)
	}
	return log
}

// Shrunk keeps no entries, and of an idle session only its counts and identity: no later event repeats anything from before.
func (s *Store) Shrunk(log *session.Session, id string) *session.Session {
	if Idle(log) {
		state := session.State{Position: log.Position, Commits: log.Commits, Sequence: log.Sequence}
		if identity := log.Registers[keys.Identity]; identity != nil {
			state.Registers = map[string]*session.Register{keys.Identity: identity}
		}
		log = session.New(s, id)
		log.State = state
	}
	log.DropEntries()
	return log
}

// Idle reports whether no lane has an operation.
func Idle(log *session.Session) bool {
	for key := range log.Registers {
		if strings.HasPrefix(key, OperationPrefix) {
			return false
		}
	}
	return true
}

// Lacks reports whether a record has been removed since it was read.
func (s *Store) Lacks(ctx context.Context, p *Posting) bool {
	for record, err := range s.Store.Read(ctx, p.Session, p.Position-1) {
		return err == nil && record.Position != p.Position
	}
	return true
}

// fetch reads a record that was too large for its posting.
func (s *Store) fetch(ctx context.Context, p *Posting) (session.Record, error) {
	for record, err := range s.Store.Read(ctx, p.Session, p.Position-1) {
		if err != nil || record.Position == p.Position {
			return record, err
		}
		break
	}
	return session.Record{}, errGone(p)
}
