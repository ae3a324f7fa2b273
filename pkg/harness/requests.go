package harness

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
)

// A PastRequest is an attempt at a model request that a session's log records.
type PastRequest struct {
	EffectID string    `json:"effectId"`
	Lane     string    `json:"lane"`
	Model    string    `json:"model"`
	Time     time.Time `json:"time"`
	// Summary says that it asked for a compaction or a branch summary.
	Summary bool `json:"summary,omitempty"`
	// Commit declared it, and until is the last commit that waited for it.
	Commit uint64 `json:"commit"`
	until  uint64

	store   session.Store
	session string
}

// Requests lists, oldest first, the model requests that a session has sent or is about to, failed attempts included.
func Requests(ctx context.Context, store session.Store, id string) ([]*PastRequest, error) {
	if err := session.CheckName("session", id); err != nil {
		return nil, err
	}
	var list []*PastRequest
	log, open := session.New(store, id), map[string]*PastRequest{}
	for c, err := range log.ReadCommits(ctx) {
		if err != nil {
			return nil, err
		}
		log.DropEntries()
		parts, err := journalOf(c)
		if err != nil {
			return nil, fmt.Errorf("commit %d: %w: %w", log.Commits, session.ErrDamaged, err)
		}
		for i := range parts {
			if unsent := open[parts[i].Unsent]; unsent != nil {
				unsent.until = 0
			}
		}
		changed, err := Positions(&log.State, c)
		if err != nil {
			return nil, fmt.Errorf("commit %d: %w", log.Commits, err)
		}
		for _, p := range changed {
			for _, a := range p.Awaited {
				if key := a.EffectID; key != "" && a.Kind == loop.CallModel && !a.Deferred {
					if open[key] == nil {
						open[key] = &PastRequest{
							EffectID: key, Lane: p.Lane, Model: p.Model, Time: log.Updated.UTC(), Summary: p.Summarizing,
							Commit: log.Commits, store: store, session: id,
						}
						list = append(list, open[key])
					}
					open[key].until = log.Commits
				}
			}
		}
	}
	_, err := (&Lane{session: id}).lanesIn(&log.State)
	return slices.DeleteFunc(list, func(r *PastRequest) bool { return r.until == 0 }), err
}

// Read makes the request up again from the log, by the code that made it, with what any hooks returned.
func (r *PastRequest) Read(ctx context.Context) (llm.Request, error) {
	log := session.New(r.store, r.session)
	for _, err := range log.ReadCommits(ctx) {
		if err != nil {
			return llm.Request{}, err
		}
		if log.Commits == r.until {
			break
		}
	}
	o := newOwner(ctx, new(Config), Wake{Session: r.session}, log, nil)
	defer o.stop()
	if _, err := o.lane(r.Lane); err != nil {
		return llm.Request{}, err
	}
	l, in := o.find(effect.ID(r.EffectID))
	if in == nil {
		return llm.Request{}, fmt.Errorf("request %s of session %s %w", r.EffectID, r.session, ErrNotFound)
	}
	return o.request(l, in), nil
}
