package replay

import (
	"cmp"
	"context"
	"iter"

	"github.com/pinion/pinion/pkg/session"
)

// A reader is ahead by a few chunks of about chunkBytes.
const (
	chunkBytes  = 512 << 10
	chunksAhead = 4
)

// readAhead lets a server find the next records while the last are shown.
type readAhead struct{ session.Store }

func (s readAhead) Read(ctx context.Context, id string, after session.Position) iter.Seq2[session.Record, error] {
	return func(yield func(session.Record, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		chunks := make(chan []session.Record, chunksAhead)
		var err error
		go func() {
			defer close(chunks)
			err = s.fetch(ctx, id, after, chunks)
		}()
		defer func() {
			cancel()
			for range chunks { // This lets fetch end, and waits for that.
			}
		}()
		for chunk := range chunks {
			for _, record := range chunk {
				if !yield(record, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(session.Record{}, err)
		}
	}
}

func (s readAhead) fetch(ctx context.Context, id string, after session.Position, chunks chan<- []session.Record) error {
	var chunk []session.Record
	defer func() { chunks <- chunk }()
	size := 0
	for record, err := range s.Store.Read(ctx, id, after) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if chunk, size = append(chunk, record), size+len(record.Data); size >= chunkBytes {
			chunks <- chunk
			chunk, size = nil, 0
		}
	}
	return nil
}
