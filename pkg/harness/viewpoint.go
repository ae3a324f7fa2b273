package harness

import (
	"context"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/events"
)

// glanceEvery is the least time between two glances that a watcher's losses may cost an owner.
const glanceEvery = 100 * time.Millisecond

// A viewpoint is how much of one session a watcher has, and what it knows of the streamed text that it lacks.
type viewpoint struct {
	id string
	at place
	// sighted are the pieces from a glance, which wait their turn.
	sighted []events.Event
	// doubt says that some streamed text may be missing.
	doubt   bool
	glanced time.Time
}

// admit reports whether a published transient event goes on from v, and cuts it to what is new.
func (v *viewpoint) admit(e *events.Event) bool {
	if e.After != v.at.sequence || e.Truncated || v.at.skips(e) {
		v.doubt = true
		return false
	}
	return v.at.take(e)
}

// sightDue reports whether it is the turn of a piece from a glance.
func (v *viewpoint) sightDue() bool { return len(v.sighted) > 0 && v.sighted[0].After <= v.at.sequence }

func (v *viewpoint) takeSighted() (e events.Event, found bool) {
	e, v.sighted = v.sighted[0], v.sighted[1:]
	found = e.After == v.at.sequence && v.at.take(&e)
	return e, found
}

func (v *viewpoint) mayGlance() bool {
	return v.doubt && len(v.sighted) == 0 && time.Since(v.glanced) >= glanceEvery
}

// glance asks the owner for the text that v lacks. Without an answer, the next gap or silence brings another try.
func (v *viewpoint) glance(ctx context.Context, transport Transport) {
	ctx, cancel := context.WithTimeout(ctx, lookEvery)
	defer cancel()
	sight, err := transport.Glance(ctx, v.id, &effect.Glance{Ends: slices.Clone(v.at.ends)})
	if v.glanced, v.doubt = time.Now(), err == nil && sight.More; err != nil {
		return
	}
	for i := range sight.Attempts {
		for _, p := range sight.Attempts[i].Pieces {
			v.sighted = append(v.sighted, progressEvent(v.id, sight.Sequence, &sight.Attempts[i], p))
		}
	}
	v.at.ends = slices.DeleteFunc(v.at.ends, func(end effect.End) bool {
		return sight.Sequence == v.at.sequence && !slices.ContainsFunc(sight.Attempts, func(a effect.Sighted) bool { return a.ID == end.Effect })
	})
}
