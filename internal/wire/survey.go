package wire

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/pinion/pinion/internal/effect"
)

// A Surveyed stream is one of a deployment's, as an orchestrator would make it and as it is.
type Surveyed struct {
	Wanted jetstream.StreamConfig
	// Info is nil if the stream is missing.
	Info *jetstream.StreamInfo
	// Vital says that a promise is broken if the stream drops a message early.
	Vital bool
}

// A Survey is what the streams hold.
type Survey struct {
	Streams []Surveyed
	// Calls counts, by pool, those that no worker has taken.
	Calls map[string]int
	// Awake counts the sessions that have or need an owner. Parked results and Timers wait for one.
	Awake, Parked, Timers uint64
}

// Survey needs no right but to ask about a stream by its name.
func (c *Conn) Survey(ctx context.Context) (*Survey, error) {
	s, vital := new(Survey), vitalStreams()
	for _, config := range streams() {
		isVital := slices.ContainsFunc(vital, func(v jetstream.StreamConfig) bool { return v.Name == config.Name })
		s.Streams = append(s.Streams, Surveyed{Wanted: config, Vital: isVital})
	}
	var group errgroup.Group
	for i := range s.Streams {
		group.Go(func() error { return s.Streams[i].look(ctx, c) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, stream := range s.Streams {
		if stream.Info == nil {
			continue
		}
		switch state := &stream.Info.State; stream.Wanted.Name {
		case wakesStream:
			s.Awake = state.Msgs
		case timersStream:
			s.Timers = state.Msgs
		case parkedStream(effect.Tool), parkedStream(effect.Model):
			s.Parked += state.Msgs
		case callsStream:
			var err error
			if s.Calls, err = c.QueuedCalls(ctx); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (s *Surveyed) look(ctx context.Context, c *Conn) error {
	stream, err := c.JS.Stream(ctx, s.Wanted.Name)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil
	case err != nil:
		return fmt.Errorf("ask about stream %s: %w", s.Wanted.Name, err)
	}
	s.Info = stream.CachedInfo()
	return nil
}
