package wire

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// QueuedCalls counts, by pool, the calls that no worker has decided about. It asks the stream, since a pool's consumer may not exist.
func (c *Conn) QueuedCalls(ctx context.Context) (map[string]int, error) {
	var info *jetstream.StreamInfo
	stream, err := c.JS.Stream(ctx, callsStream)
	if err == nil {
		info, err = stream.Info(ctx, jetstream.WithSubjectFilter(callSubject("*", "*")))
	}
	if err != nil {
		return nil, fmt.Errorf("count the queued calls: %w", err)
	}
	queued := map[string]int{}
	for subject, count := range info.State.Subjects {
		queued[poolOfCall(subject)] += int(count)
	}
	return queued, nil
}

// Undelivered counts the messages of q that no reader has been given yet.
func (c *Conn) Undelivered(ctx context.Context, q Queue) (int, error) {
	consumer, err := c.JS.Consumer(ctx, q.stream, q.consumer)
	if err != nil {
		return 0, fmt.Errorf("find consumer %s of stream %s: %w", q.consumer, q.stream, err)
	}
	return int(consumer.CachedInfo().NumPending), nil
}
