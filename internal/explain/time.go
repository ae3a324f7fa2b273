package explain

import (
	"cmp"
	"slices"
	"time"
)

// leastWait is the delay that is worth a span. Every attempt takes a few milliseconds to get to its executor and back.
const leastWait = 100 * time.Millisecond

// spansOf divides a stay into the time for which its attempt ran, and what went before or came between.
func (r *record) spansOf(s *stay, end time.Time, waits []Wait) []Span {
	work, before := s.Span, Span{Kind: cmp.Or(s.held, Queued), Name: s.Name, Lane: s.Lane, Start: s.Start, Commit: s.Commit, EffectID: s.EffectID}
	if work.End.IsZero() {
		work.End = end
	}
	if i := slices.IndexFunc(waits, func(w Wait) bool { return w.EffectID != "" && w.EffectID == s.EffectID }); i >= 0 {
		switch work.Process = waits[i].Process; waits[i].Kind {
		case Model, Tool, Compaction, Silent:
			if s.isHeld() { // The reason is another call's.
				return []Span{work}
			}
		case WorkersBusy, Queued:
			before.Kind, before.End = Queued, work.End
			return []Span{before}
		}
	}
	idle := s.idleUntil(work.End)
	takeover := slices.IndexFunc(r.takeovers, func(t Span) bool { return t.Commit > s.Commit && !t.End.After(work.End) })
	switch {
	case s.held != "" && s.Kind != Tool, s.held != "" && s.took == nil:
		// A gateway's own measure includes the time for which it held the request back.
		if before.End = s.released; s.isHeld() {
			before.End = work.End
			return []Span{before}
		}
	case idle < leastWait:
		return []Span{work}
	case s.held == "" && takeover >= 0:
		// Nobody records when an owner dies, so a takeover costs the time in which the attempt did not run.
		gap := r.takeovers[takeover]
		gap.Lane, gap.Start, gap.End = s.Lane, work.End.Add(-idle), work.End
		work.End = gap.Start
		return []Span{work, gap}
	case s.Kind == Retry:
		return []Span{work}
	default:
		before.End = s.Start.Add(idle)
	}
	work.Start = before.End
	return []Span{before, work}
}

// idleUntil returns the part of a stay that neither its attempt nor its backoff accounts for.
func (s *stay) idleUntil(end time.Time) time.Duration {
	switch {
	case s.Kind == Retry:
		return end.Sub(latest(s.awaited.Due, s.Start))
	case s.took != nil && s.Kind != Deferred:
		return end.Sub(s.Start) - *s.took
	}
	return 0
}

// sharesOf gives each moment in equal parts to the spans that cover it. A subagent's time is that of its own spans.
func sharesOf(spans []Span, totalMS int64) []Share {
	type edge struct {
		at    int64
		share *Share
		step  int
	}
	var edges []edge
	byName := map[Share]*Share{}
	for _, s := range spans {
		key := Share{Kind: s.Kind, Name: s.Name}
		if s.Kind == Subagent {
			continue
		} else if s.Failed {
			key.Kind = Retry
		}
		if byName[key] == nil {
			byName[key] = new(key)
		}
		share, start, end := byName[key], s.Start.UnixMilli(), s.End.UnixMilli()
		if share.BusyMS += end - start; s.Kind != Retry { // The attempt that failed is counted, and not its backoff too.
			share.Count++
		}
		edges = append(edges, edge{start, share, 1}, edge{end, share, -1})
	}
	slices.SortStableFunc(edges, func(a, b edge) int { return cmp.Compare(a.at, b.at) })

	// due is what a span would have had by now, if it had been there from the start.
	due, active, parts := 0.0, 0, map[*Share]float64{}
	for i, e := range edges {
		if active > 0 {
			due += float64(e.at-edges[i-1].at) / float64(active)
		}
		active += e.step
		parts[e.share] -= float64(e.step) * due
	}
	shares, rest := []Share{}, totalMS
	for share, part := range parts {
		share.MS = int64(part + 1e-3) // Rounding errors must not cost a whole millisecond.
		shares, rest = append(shares, *share), rest-share.MS
	}
	if rest > 0 {
		shares = append(shares, Share{Kind: Other, MS: rest, BusyMS: rest})
	}
	slices.SortFunc(shares, func(a, b Share) int {
		return cmp.Or(cmp.Compare(b.MS, a.MS), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
	return shares
}

func earliest(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
