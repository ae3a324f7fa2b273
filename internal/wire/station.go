package wire

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/micro"

	"github.com/pinion/pinion/internal/effect"
)

// lastWords is how long the results of cancelled effects have to get out at a shutdown.
const lastWords = 3 * time.Second

// A Station is what workers and gateways have in common: an executor that hears
// owners' signals, and that is drained before it stops.
type Station struct {
	effect.Executor
	// Context is the one to run effects under. It ends with the Station.
	Context context.Context

	conn    *Conn
	service micro.Service
	stop    func()
	watcher sync.WaitGroup
}

// NewStation starts a station for one kind of effect.
func NewStation(c *Conn, kind effect.Kind, heartbeat time.Duration, log *slog.Logger) (*Station, error) {
	health := NewHealth(c, log)
	s := &Station{conn: c, Executor: effect.Executor{
		Name: ProcessName(), Link: &link{Conn: c, kind: kind, health: health}, Heartbeat: heartbeat,
	}}
	signals, err := c.hearSignals(&s.Executor)
	if err != nil {
		return nil, fmt.Errorf("subscribe to signals: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.Context, s.stop = ctx, func() {
		cancel()
		_ = signals.Unsubscribe() // It fails only on a closed connection.
	}
	s.watcher.Go(func() {
		health.Run(ctx, func(down time.Duration) {
			if down >= effect.GiveUpAfter {
				s.CancelAll()
			}
		})
	})
	return s, nil
}

// Serve makes the station one instance of a NATS service that handles a subject, in place
// of any that it was. It returns once the server knows. It must not be called during Drain.
func (s *Station) Serve(name string, metadata map[string]string, subject string, handler micro.HandlerFunc) (err error) {
	s.stopServing()
	s.service, err = s.conn.Introduce(name, metadata, &micro.EndpointConfig{Subject: subject, Handler: handler})
	if err == nil {
		_ = s.conn.NC.FlushTimeout(requestTimeout) // A server that is away learns of it when it is back.
	}
	return err
}

func (s *Station) stopServing() {
	if s.service != nil {
		_ = s.service.Stop() // It fails only on a closed connection.
	}
}

// Close stops a station that has not been given any effect.
func (s *Station) Close() { _ = s.Drain(context.Background(), func() {}) }

// Drain stops serving, and stops the station once wait returns, which it must when no
// effect is in hand. If ctx ends first, Drain cancels the effects and returns ctx's error.
func (s *Station) Drain(ctx context.Context, wait func()) error {
	defer s.watcher.Wait()
	defer s.stop()
	s.stopServing()
	idle := make(chan struct{})
	go func() {
		defer close(idle)
		wait()
	}()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
	}
	s.CancelAll()
	select {
	case <-idle:
	case <-time.After(lastWords):
	}
	return ctx.Err()
}
