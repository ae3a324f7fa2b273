package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/skills"
)

const (
	// briefTimeout is shorter than an orchestrator waits, so that a slow search ends in a warning, and the run starts.
	briefTimeout = 1500 * time.Millisecond
	briefers     = 4
	// maxQueries may wait. An orchestrator asks again for one that is dropped.
	maxQueries = 4096
)

// answerQueries does so until the worker takes no more calls.
func (w *Worker) answerQueries() error {
	queries := make(chan *nats.Msg, maxQueries)
	err := w.listen(wire.BriefSubject(w.pool, w.name), func(msg *nats.Msg) {
		select {
		case queries <- msg:
		default:
		}
	})
	if err != nil {
		return fmt.Errorf("subscribe to queries for skills: %w", err)
	}
	for range briefers {
		w.loops.Go(func() {
			for {
				select {
				case msg := <-queries:
					if err := w.answerQuery(msg); err != nil {
						w.log.Warn("query for skills not answered", "error", err)
					}
				case <-w.working.Done():
					return
				}
			}
		})
	}
	return nil
}

func (w *Worker) answerQuery(msg *nats.Msg) error {
	ctx := w.station.Context
	q, err := wire.Unpack[skills.Query](ctx, w.conn, wire.ToolShelf, msg.Data)
	if err != nil {
		return err
	}
	data, err := wire.Pack(ctx, w.conn, wire.ToolShelf, w.briefing(ctx, *q))
	if err != nil {
		return err
	}
	return msg.Respond(data)
}

func (w *Worker) briefing(ctx context.Context, q skills.Query) (b *skills.Briefing) {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	defer func() {
		if p := recover(); p != nil {
			b = &skills.Briefing{Warnings: []string{fmt.Sprintf("worker %s panicked in its search for skills: %v", w.name, p)}}
		}
	}()
	if w.keeper != nil {
		return w.briefFromSnapshot(ctx, q)
	}
	return w.brief(ctx, q)
}
