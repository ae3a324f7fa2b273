package wire

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Beyond so many under way with one stream, reads and writes wait before their time begins to count. Thousands at
// once would all time out and be tried again, and their answers would overrun what a server buffers for a client.
const maxReads, maxWrites = 32, 128

// A gate bounds the requests to each stream by itself, so that one without a leader holds up no other.
type gate struct {
	width   int64
	streams sync.Map
}

func (g *gate) enter(ctx context.Context, stream string) (leave func(), _ error) {
	found, known := g.streams.Load(stream)
	if !known {
		found, _ = g.streams.LoadOrStore(stream, semaphore.NewWeighted(g.width))
	}
	places := found.(*semaphore.Weighted)
	return func() { places.Release(1) }, places.Acquire(ctx, 1)
}

// BeginRead waits until a stream may be read. Unless it fails, call end afterwards.
func (c *Conn) BeginRead(ctx context.Context, stream string) (end func(), _ error) {
	return c.reads.enter(ctx, stream)
}
