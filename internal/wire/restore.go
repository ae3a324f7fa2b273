package wire

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// lostKey marks a stream of wakes that was made beside a log with sessions, as after a restore, until those have been woken.
const lostKey = "pinion.lost-wakes"

func (c *Conn) wakesConfig(ctx context.Context) (jetstream.StreamConfig, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := c.JS.Stream(ctx, wakesStream)
	if err != nil {
		return jetstream.StreamConfig{}, fmt.Errorf("open stream %s: %w", wakesStream, err)
	}
	return stream.CachedInfo().Config, nil
}

// FirstWake returns the sequence at which the stream of wakes began, and whether unfinished sessions may lack theirs.
func (c *Conn) FirstWake(ctx context.Context) (sequence uint64, lost bool, err error) {
	config, err := c.wakesConfig(ctx)
	return config.FirstSeq, config.Metadata[lostKey] != "", err
}

// WakesRestored notes that every unfinished session has been woken.
func (c *Conn) WakesRestored(ctx context.Context) error {
	config, err := c.wakesConfig(ctx)
	if delete(config.Metadata, lostKey); err == nil {
		_, err = c.JS.UpdateStream(ctx, config)
	}
	return err
}
