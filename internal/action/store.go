package action

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/session"
)

type patientStore struct {
	session.FileStore
	d *Deployment
}

// PatientStore returns a store that rides out a change of host or an election at each step. A fork,
// an export, an import or a deletion cannot be tried again as a whole, as a read can.
func (d *Deployment) PatientStore() session.Store {
	return patientStore{d.Store().(session.FileStore), d}
}

// Append gives up in the end. Its caller would try for ever, as an owner must.
func (s patientStore) Append(ctx context.Context, id string, after session.Position, data []byte) (session.Position, error) {
	answers := []error{session.ErrFenced, session.ErrFull, session.ErrDamaged, session.ErrNewerFormat, session.ErrUnwritable}
	for began := time.Now(); ; {
		position, err := s.FileStore.Append(ctx, id, after, data)
		switch {
		case err == nil, slices.ContainsFunc(answers, func(answer error) bool { return errors.Is(err, answer) }):
			return position, err
		case time.Since(began) < readPatience && effect.Pause(ctx):
		case errors.Is(s.d.conn.LastError(), nats.ErrPermissionViolation):
			return 0, fmt.Errorf("%w: %w; use a NATS user that may write the log", session.ErrUnwritable, s.d.conn.LastError())
		default:
			return 0, fmt.Errorf("%w: %w; %w", session.ErrUnwritable, err, s.d.Outage())
		}
	}
}

func (s patientStore) Last(ctx context.Context, id string) (session.Position, error) {
	return Read(ctx, s.d, func(ctx context.Context) (session.Position, error) { return s.FileStore.Last(ctx, id) })
}

func (s patientStore) Sessions(ctx context.Context) ([]string, error) {
	return Read(ctx, s.d, s.FileStore.Sessions)
}

func (s patientStore) Trim(ctx context.Context, id string, first session.Position) error {
	_, err := Read(ctx, s.d, func(ctx context.Context) (any, error) { return nil, s.FileStore.Trim(ctx, id, first) })
	return err
}

func (s patientStore) Lots(ctx context.Context, id string) ([]string, error) {
	return Read(ctx, s.d, func(ctx context.Context) ([]string, error) { return s.FileStore.Lots(ctx, id) })
}

func (s patientStore) FreeLots(ctx context.Context, id string, lots []string) error {
	return s.d.Retry(ctx, func(ctx context.Context) error { return s.FileStore.FreeLots(ctx, id, lots) })
}

func (s patientStore) Read(ctx context.Context, id string, after session.Position) iter.Seq2[session.Record, error] {
	return func(yield func(session.Record, error) bool) {
		for at, more := after, true; more; {
			var err error
			// Each try that gets further has its own patience.
			more, err = Read(ctx, s.d, func(ctx context.Context) (bool, error) {
				from := at
				for record, err := range s.FileStore.Read(ctx, id, from) {
					switch {
					case err != nil && at == from:
						return false, err
					case err != nil:
						return true, nil
					case !yield(record, nil):
						return false, nil
					}
					at = record.Position
				}
				return false, nil
			})
			if err != nil {
				yield(session.Record{}, err)
			}
		}
	}
}

// MakeStreams lets a command write a session without an orchestrator. On a fleet, only those make streams.
func (d *Deployment) MakeStreams(ctx context.Context) error {
	conn := wire.New(d.conn)
	_, err := Read(ctx, d, func(ctx context.Context) (any, error) {
		if d.folder != nil {
			return nil, conn.SetUp(ctx, 0)
		}
		return shard.EachPart(func(part int) (jetstream.Stream, error) { return conn.JS.Stream(ctx, wire.LogStream(part)) })
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return Outage("this NATS server lacks the streams of the log; start an orchestrator on it first")
	}
	return err
}
