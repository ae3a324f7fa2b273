package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

// Reading needs no orchestrator, and wakes none.

// parallelReads bounds the sessions that a listing reads at once.
const parallelReads = 16

// A Summary describes a session.
type Summary struct {
	ID      string               `json:"id"`
	Updated time.Time            `json:"updated,omitzero"`
	Lanes   []harness.LaneStatus `json:"lanes,omitempty"`
	// Problem is why the session is set aside, if its log cannot be read.
	Problem string `json:"problem,omitempty"`
}

func noSession(id string) error { return fmt.Errorf("session %s %w", id, ErrNotFound) }

// Sessions lists the sessions, the most recently changed first.
func (c *Client) Sessions(ctx context.Context) ([]Summary, error) {
	ids, err := c.store.Sessions(ctx)
	if err != nil {
		return nil, err
	}
	list := make([]Summary, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i, id := range ids {
		group.Go(func() error {
			list[i].ID = id
			state, err := session.ReadState(ctx, c.store, id)
			if err == nil {
				list[i].Updated = state.Updated.UTC()
				list[i].Lanes, err = harness.Lanes(state)
			}
			if errors.Is(err, session.ErrDamaged) || errors.Is(err, session.ErrNewerFormat) {
				list[i].Problem, err = err.Error(), nil
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	list = slices.DeleteFunc(list, func(s Summary) bool { return len(s.Lanes) == 0 && s.Problem == "" })
	slices.SortFunc(list, func(a, b Summary) int { return cmp.Or(b.Updated.Compare(a.Updated), cmp.Compare(a.ID, b.ID)) })
	return list, nil
}

// Status returns the lane's settings and queues, and whether it is running.
func (l *Lane) Status(ctx context.Context) (harness.LaneStatus, error) {
	if err := l.checkNames(); err != nil {
		return harness.LaneStatus{}, err
	}
	state, err := session.ReadState(ctx, l.client.store, l.session)
	if err != nil {
		return harness.LaneStatus{}, err
	}
	return l.statusIn(state)
}

func (l *Lane) statusIn(state *session.State) (harness.LaneStatus, error) {
	lanes, err := harness.Lanes(state)
	i := slices.IndexFunc(lanes, func(lane harness.LaneStatus) bool { return lane.Name == l.name })
	switch {
	case err != nil:
	case i >= 0:
		return lanes[i], nil
	case len(lanes) == 0:
		err = noSession(l.session)
	default:
		err = fmt.Errorf("lane %s of session %s %w", l.name, l.session, ErrNotFound)
	}
	return harness.LaneStatus{}, err
}

// A History is a lane as of one commit.
type History struct {
	Status harness.LaneStatus
	// Entries lead from the root to the lane's leaf.
	Entries []session.Entry
	// Usage has the rows of the whole session, those of failed attempts included.
	Usage []session.UsageRow
	// Sequence is where [Client.Watch] goes on from here.
	Sequence uint64
}

// History reads the lane from its session's log.
func (l *Lane) History(ctx context.Context) (*History, error) {
	if err := l.checkNames(); err != nil {
		return nil, err
	}
	log := session.New(l.client.store, l.session)
	if err := log.CatchUp(ctx, nil); err != nil {
		return nil, err
	}
	status, err := l.statusIn(&log.State)
	if err != nil {
		return nil, err
	}
	entries, err := log.Branch(ctx, status.Leaf)
	if err != nil {
		return nil, err
	}
	return &History{Status: status, Entries: entries, Usage: log.Usage(), Sequence: log.Sequence}, nil
}
