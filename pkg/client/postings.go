package client

import (
	"context"
	"errors"

	"github.com/pinion/pinion/internal/past"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

// These make transport a [harness.WideTransport]. A position is a sequence of a part's stream.

func (t transport) SubscribeAll() (harness.Feed, error) { return t.Subscribe("*") }

func (t transport) Latest(ctx context.Context, part int) (past.Posting, error) {
	last, err := t.conn.LastLogged(ctx, part)
	if last == nil {
		return past.Posting{}, unlessEmpty(err)
	}
	p, _ := postingOf(part, last)
	return p, nil
}

func (t transport) Following(ctx context.Context, part int, after session.Position) (postings []past.Posting, _ error) {
	for next := uint64(after); len(postings) == 0; {
		batch, err := t.conn.Following(ctx, wire.LogStream(part), wire.LogSubjects, next)
		if len(batch) == 0 {
			return nil, unlessEmpty(err)
		}
		for i := range batch {
			if p, ours := postingOf(part, &batch[i]); ours {
				postings = append(postings, p)
			}
		}
		next = batch[len(batch)-1].Sequence
	}
	return postings, nil
}

// unlessEmpty passes over the error of a deployment in which no orchestrator has run yet.
func unlessEmpty(err error) error {
	if errors.Is(err, wire.ErrNoStream) {
		return nil
	}
	return err
}

func postingOf(part int, msg *wire.Logged) (_ past.Posting, ours bool) {
	id, ours := wire.SessionOfLog(msg.Subject)
	p := past.Posting{Record: session.Record{Position: session.Position(msg.Sequence)}, Session: id, Part: part, Time: msg.Time}
	if !wire.IsStub(msg.Data) {
		p.Data = wire.Unabridge(msg.Data)
	}
	return p, ours
}
