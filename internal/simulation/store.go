package simulation

import (
	"context"
	"iter"

	"github.com/pinion/pinion/pkg/session"
)

// store is the World's log as an owner reaches it, over the network.
type store struct{ *line }

func (s store) Append(ctx context.Context, id string, after session.Position, data []byte) (session.Position, error) {
	return jetStream(ctx, s.line, Commit, func() (session.Position, error) {
		if s.w.full {
			return 0, session.ErrFull
		}
		position, err := s.w.log.Append(ctx, id, after, data)
		if err == nil {
			s.w.sawCommit(s.Process, id)
		}
		return position, err
	})
}

func (s store) Last(ctx context.Context, id string) (session.Position, error) {
	return jetStream(ctx, s.line, Read, func() (session.Position, error) { return s.w.log.Last(ctx, id) })
}

func (s store) Read(ctx context.Context, id string, after session.Position) iter.Seq2[session.Record, error] {
	return func(yield func(session.Record, error) bool) {
		// The log only grows, so its end is all that has to travel.
		end, err := s.Last(ctx, id)
		if err != nil {
			yield(session.Record{}, err)
			return
		}
		for record, err := range s.w.log.Read(ctx, id, after) {
			if record.Position > end || !yield(record, err) {
				return
			}
		}
	}
}

func (s store) Sessions(ctx context.Context) ([]string, error) {
	return jetStream(ctx, s.line, Read, func() ([]string, error) { return s.w.log.Sessions(ctx) })
}

func (s store) Trim(ctx context.Context, id string, first session.Position) error {
	_, err := jetStream(ctx, s.line, Read, func() (any, error) { return nil, s.w.log.Trim(ctx, id, first) })
	return err
}

func (s store) SetCheckpoint(ctx context.Context, id string, data []byte) error {
	_, err := jetStream(ctx, s.line, Read, func() (any, error) { return nil, s.w.log.SetCheckpoint(ctx, id, data) })
	return err
}

func (s store) Checkpoint(ctx context.Context, id string) ([]byte, error) {
	return jetStream(ctx, s.line, Read, func() ([]byte, error) { return s.w.log.Checkpoint(ctx, id) })
}
