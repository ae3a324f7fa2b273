package natsstore

import (
	"context"
	"fmt"
	"iter"

	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/session"
)

// Read implements [session.Store]. The leader says where the log ends, and any
// replica may supply the way there.
func (s *Store) Read(ctx context.Context, id string, after session.Position) iter.Seq2[session.Record, error] {
	return func(yield func(session.Record, error) bool) {
		end, err := s.Last(ctx, id)
		for at := after; err == nil && at < end; {
			var batch []wire.Logged
			if batch, err = s.conn.Following(ctx, wire.LogStreamOf(id), wire.LogSubject(id), uint64(at)); err == nil && len(batch) == 0 {
				err = fmt.Errorf("the log ends at %d, before its last message", at)
			}
			for i := 0; i < len(batch) && err == nil; i++ {
				at = session.Position(batch[i].Sequence)
				var data []byte
				data, err = s.conn.Expand(ctx, wire.BlobsOf(id), batch[i].Data)
				if err == nil && !yield(session.Record{Position: at, Data: wire.Unabridge(data)}, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(session.Record{}, err)
		}
	}
}
