package client

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
)

// maxBacklog bounds the bytes kept for a slow reader, who then reads on from the log.
const maxBacklog = 2 << 20

// A feed is the [harness.Feed] on NATS.
type feed struct {
	client *Client
	id     string
	live   *nats.Subscription
	// orphaned is set while the session needs an owner and has none.
	orphaned *wait
}

func (t transport) Subscribe(id string) (harness.Feed, error) {
	live, err := t.conn.NC.SubscribeSync(events.Subjects(id))
	if err == nil {
		err = live.SetPendingLimits(-1, maxBacklog)
	}
	if err != nil {
		return nil, err
	}
	return &feed{client: t.Client, id: id, live: live}, nil
}

func (f *feed) Close() { _ = f.live.Unsubscribe() }

func (f *feed) Pending() bool {
	waiting, _, _ := f.live.Pending()
	return waiting > 0
}

// Next passes over what was dropped or cannot be read. If that was an event, it leaves a gap.
func (f *feed) Next(ctx context.Context) (events.Event, error) {
	for {
		msg, err := f.live.NextMsgWithContext(ctx)
		if errors.Is(err, nats.ErrSlowConsumer) {
			continue
		} else if err != nil {
			return events.Event{}, err
		}
		f.orphaned = nil
		if e, err := events.Unmarshal(msg.Data); err == nil {
			return e, nil
		}
	}
}

func (f *feed) Silent(ctx context.Context, lanes []harness.LaneStatus) {
	if f.client.Notice == nil {
		return
	}
	needsNone := slices.ContainsFunc(lanes, func(l harness.LaneStatus) bool { return len(l.Approvals) > 0 || time.Now().Before(l.Due) })
	if needsNone || f.client.owned(ctx, f.id) {
		f.orphaned = nil
		return
	}
	if f.orphaned == nil {
		f.orphaned = f.client.newWait(f.id)
		f.orphaned.due = f.orphaned.due.Add(patience) // A takeover is routine.
	}
	f.orphaned.explain(ctx)
}
