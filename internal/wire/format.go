package wire

import (
	"context"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/pkg/session"
)

const (
	// formatKey, in the metadata of the log's first stream, holds the version of the streams and subjects
	// that sessions are kept in. A stream without it, such as one that an operator made, has the first.
	formatKey   = "pinion.format"
	storeFormat = 1
)

func checkFormat(log *jetstream.StreamConfig) error {
	if found, _ := strconv.Atoi(log.Metadata[formatKey]); found > storeFormat {
		return fmt.Errorf("%w (stream %s has version %d, and this program reads %d)", session.ErrNewerFormat, log.Name, found, storeFormat)
	}
	return nil
}

// CheckFormat fails with [session.ErrNewerFormat] if a later release has laid the streams out.
func (c *Conn) CheckFormat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout/4)
	defer cancel()
	log, err := c.JS.Stream(ctx, LogStream(0))
	if err != nil {
		return err
	}
	return checkFormat(&log.CachedInfo().Config)
}
