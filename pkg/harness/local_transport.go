package harness

import (
	"context"
	"errors"
	"slices"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/session"
)

// localBacklog bounds the events kept for a slow reader, who then reads on from the log.
const localBacklog = 1 << 14

func (f *localFleet) Store() session.Store { return f.owners.Store }

func (f *localFleet) Exists(ctx context.Context, id string) (bool, error) {
	last, err := f.Store().Last(ctx, id)
	return last != 0, err
}

// Deliver gives each owner a copy of the command, since an owner keeps and changes what it is given.
func (f *localFleet) Deliver(ctx context.Context, id string, cmd *Command) (Reply, error) {
	sent := *cmd
	sent.Defaults = f.owners.defaults.with(&cmd.Defaults)
	data := codec.Marshal(&sent)
	if len(data) > MaxCommand {
		return Reply{}, ErrTooLarge
	}
	return askOwner(ctx, f, id, func(reply func(Reply)) Input {
		var own Command
		_ = codec.Unmarshal(data, &own) // It has just been encoded.
		return Input{Command: &own, Reply: reply}
	})
}

// A localFeed is the [Feed] of a [Harness]. The fleet's lock guards its backlog.
type localFeed struct {
	fleet   *localFleet
	session string
	backlog []*events.Event
	grown   chan struct{}
}

func (f *localFleet) Subscribe(id string) (Feed, error) {
	feed := &localFeed{fleet: f, session: id, grown: make(chan struct{}, 1)}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.feeds[id] = append(f.feeds[id], feed)
	return feed, nil
}

func (f *localFleet) Publish(e *events.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, feed := range f.feeds[e.Session] {
		if len(feed.backlog) < localBacklog {
			feed.backlog = append(feed.backlog, e)
		}
		select {
		case feed.grown <- struct{}{}:
		default:
		}
	}
}

// Next yields all that was published before the harness stopped, and then why it did.
func (feed *localFeed) Next(ctx context.Context) (events.Event, error) {
	for running := feed.fleet.running; ; {
		stopped := context.Cause(running)
		if e := feed.take(); e != nil {
			return *e, nil
		} else if stopped != nil {
			return events.Event{}, stopped
		}
		select {
		case <-feed.grown:
		case <-running.Done():
		case <-ctx.Done():
			return events.Event{}, ctx.Err()
		}
	}
}

func (feed *localFeed) take() (e *events.Event) {
	feed.fleet.mu.Lock()
	defer feed.fleet.mu.Unlock()
	if len(feed.backlog) > 0 {
		e, feed.backlog[0] = feed.backlog[0], nil
		feed.backlog = feed.backlog[1:]
	}
	return e
}

func (feed *localFeed) Pending() bool {
	feed.fleet.mu.Lock()
	defer feed.fleet.mu.Unlock()
	return len(feed.backlog) > 0
}

func (f *localFleet) Glance(ctx context.Context, id string, glance *effect.Glance) (*effect.Sight, error) {
	shown := make(chan *effect.Sight, 1)
	seat := f.tell(id, Input{Glance: glance, Show: func(sight *effect.Sight) { shown <- sight }})
	if seat == nil {
		return nil, errNoOwner
	}
	select {
	case sight := <-shown:
		return sight, nil
	case <-seat.left:
		return nil, errNoOwner
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

var errNoOwner = errors.New("the session has no owner")

func (feed *localFeed) Silent(context.Context, []LaneStatus) {}

func (feed *localFeed) Close() {
	f := feed.fleet
	f.mu.Lock()
	defer f.mu.Unlock()
	f.feeds[feed.session] = slices.DeleteFunc(f.feeds[feed.session], func(other *localFeed) bool { return other == feed })
	if len(f.feeds[feed.session]) == 0 {
		delete(f.feeds, feed.session)
	}
}
