package action

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// readPatience outlasts a change of host, and a cluster's election.
	readPatience = 15 * time.Second
	// pollEvery is how often a lane is looked at while its run is about to end.
	pollEvery = 25 * time.Millisecond
	// AbortPatience bounds the wait for an aborted run's end, after which the lane takes a prompt again.
	AbortPatience = 5 * time.Second
)

// Read tries again what failed only because a server was leaving, which is routine on a shared data folder.
func Read[T any](ctx context.Context, d *Deployment, try func(context.Context) (T, error)) (T, error) {
	for began, told := time.Now(), false; ; {
		reconnects := d.conn.Stats().Reconnects
		value, err := try(ctx)
		if err == nil || errors.Is(err, client.ErrNotFound) || errors.Is(err, harness.ErrNoFiles) || errors.Is(err, session.ErrNoEntry) {
			return value, err
		}
		// A server that is shutting down stops JetStream first, and then looks like one that has none.
		passing := !d.conn.IsConnected() || d.conn.Stats().Reconnects != reconnects ||
			errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrTimeout) ||
			d.folder != nil && !errors.Is(err, session.ErrDamaged) && !errors.Is(err, session.ErrNewerFormat) && !errors.Is(err, wire.ErrLayout)
		if !passing {
			return value, err
		}
		if time.Since(began) >= readPatience || !effect.Pause(ctx) {
			return value, fmt.Errorf("%w; %w", err, d.Outage())
		}
		if !told && time.Since(began) >= readPatience/5 {
			told = true
			d.Notice(d.Outage().Sentence())
		}
	}
}

// Retry is [Read] for a try that keeps its own result.
func (d *Deployment) Retry(ctx context.Context, try func(context.Context) error) error {
	_, err := Read(ctx, d, func(ctx context.Context) (any, error) { return nil, try(ctx) })
	return err
}

// AwaitIdle reports whether the lane has no run, or has none within limit.
func AwaitIdle(ctx context.Context, lane *client.Lane, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for ctx.Err() == nil {
		if status, err := lane.Status(ctx); err == nil && !status.Running {
			return true
		}
		time.Sleep(pollEvery)
	}
	return false
}
