// Package natsstore keeps sessions in JetStream: a message in a log stream for
// each commit, and a key in the registers bucket for each checkpoint.
package natsstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/session"
)

// checkpointTimeout bounds one try, for which nats.go would wait until any deadline that the caller has.
const checkpointTimeout = 2 * time.Second

// Store implements [session.Store]. An orchestrator creates its streams; until
// one has, the Store is empty and cannot be written.
type Store struct {
	conn   *wire.Conn
	bucket atomic.Pointer[jetstream.KeyValue]
	// readable says that the streams have been found to be in a format that this release knows.
	readable atomic.Bool
}

var _ session.Store = (*Store)(nil)

// New returns the store that nc reaches.
func New(nc *nats.Conn) *Store { return &Store{conn: wire.New(nc)} }

func (s *Store) check(ctx context.Context, id string) error {
	if err := session.CheckName("session", id); err != nil {
		return err
	}
	return s.checkFormat(ctx)
}

// checkFormat leaves a failure to reach the streams to the request that follows, which explains it better.
func (s *Store) checkFormat(ctx context.Context) error {
	if s.readable.Load() {
		return nil
	}
	err := s.conn.CheckFormat(ctx)
	if errors.Is(err, session.ErrNewerFormat) {
		return err
	}
	s.readable.Store(err == nil)
	return nil
}

// Append implements [session.Store]. It sets no message id, because a cluster
// checks that before the fence, and would tell a stale writer that it succeeded.
func (s *Store) Append(ctx context.Context, id string, after session.Position, data []byte) (session.Position, error) {
	if err := s.check(ctx, id); err != nil {
		return 0, err
	}
	data = wire.Abridge(data)
	// The blob of a writer that is then fenced would bring content back to a deleted session.
	if len(data) > s.conn.Room() {
		if last, err := s.Last(ctx, id); err == nil && last > after {
			return 0, session.ErrFenced
		}
	}
	data, err := s.conn.Shrink(ctx, wire.BlobsOf(id), data)
	if err != nil {
		return 0, err
	}
	sequence, err := s.conn.Append(ctx, &nats.Msg{Subject: wire.LogSubject(id), Data: data}, uint64(after))
	if errors.Is(err, wire.ErrConflict) {
		return 0, session.ErrFenced
	}
	return session.Position(sequence), err
}

// Last implements [session.Store].
func (s *Store) Last(ctx context.Context, id string) (session.Position, error) {
	if err := s.check(ctx, id); err != nil {
		return 0, err
	}
	switch last, err := s.conn.Last(ctx, wire.LogStreamOf(id), wire.LogSubject(id)); {
	case last != nil:
		return session.Position(last.Sequence), nil
	case errors.Is(err, wire.ErrNoStream):
		return 0, nil
	default:
		return 0, err
	}
}

// Sessions implements [session.Store].
func (s *Store) Sessions(ctx context.Context) ([]string, error) {
	if err := s.checkFormat(ctx); err != nil {
		return nil, err
	}
	lengths, err := s.lengths(ctx)
	return slices.Collect(maps.Keys(lengths)), err
}

// Trim implements [session.Store]. If only the last record stays, as when a session is
// deleted, it also removes the session's queued calls, parked results, large messages and timers.
func (s *Store) Trim(ctx context.Context, id string, first session.Position) error {
	last, err := s.Last(ctx, id)
	if err != nil {
		return err
	}
	if last > 0 {
		err = s.conn.TrimLog(ctx, id, uint64(min(first, last)))
	}
	if err == nil && last > 0 && first >= last {
		err = s.conn.DropPending(ctx, id)
	}
	if err == nil {
		err = s.SetCheckpoint(ctx, id, nil)
	}
	if err != nil {
		return fmt.Errorf("trim session %s: %w", id, err)
	}
	return nil
}

func (s *Store) registers(ctx context.Context) (jetstream.KeyValue, error) {
	if bucket := s.bucket.Load(); bucket != nil {
		return *bucket, nil
	}
	bucket, err := s.conn.JS.KeyValue(ctx, wire.RegistersBucket)
	if err == nil {
		s.bucket.Store(&bucket)
	}
	return bucket, err
}

// SetCheckpoint implements [session.Store]. It drops a checkpoint that does not fit a message.
func (s *Store) SetCheckpoint(ctx context.Context, id string, data []byte) error {
	if err := s.check(ctx, id); err != nil || len(data) > s.conn.Room() {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, checkpointTimeout)
	defer cancel()
	bucket, err := s.registers(ctx)
	if err == nil {
		_, err = bucket.Put(ctx, id, data)
	}
	return err
}

// Checkpoint implements [session.Store]. A checkpoint that cannot be had counts as none.
func (s *Store) Checkpoint(ctx context.Context, id string) ([]byte, error) {
	if err := s.checkFormat(ctx); err != nil {
		return nil, err
	}
	end, err := s.conn.BeginRead(ctx, wire.RegistersBucket)
	if err != nil {
		return nil, err
	}
	defer end()
	try, cancel := context.WithTimeout(ctx, checkpointTimeout)
	defer cancel()
	if bucket, err := s.registers(try); err == nil {
		if entry, err := bucket.Get(try, id); err == nil && len(entry.Value()) > 0 {
			return entry.Value(), nil
		}
	}
	return nil, ctx.Err()
}
