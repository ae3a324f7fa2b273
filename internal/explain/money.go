package explain

import (
	"cmp"
	"math"
	"slices"

	"github.com/pinion/pinion/pkg/session"
)

// money sums the ledger rows of a run's attempts, those that came after its end included.
func (r *record) money() Money {
	m := Money{Total: free(), By: []Spent{}, Summaries: free(), Subagents: free(), Failed: free()}
	for _, s := range r.stays {
		rows := s.rows
		if len(rows) == 0 && s.answered {
			rows = []*session.UsageRow{{Model: s.Name, Summary: s.Kind == Compaction}} // A reply without usage was not free.
		}
		if len(rows) == 0 {
			continue
		}
		first := rows[0]
		i := slices.IndexFunc(m.By, func(by Spent) bool { return by.Model == first.Model && by.Tool == first.Tool })
		if i < 0 {
			i, m.By = len(m.By), append(m.By, Spent{Model: first.Model, Tool: first.Tool})
		}
		for sum, applies := range map[*Spent]bool{
			&m.Total: true, &m.By[i]: true, &m.Summaries: first.Summary, &m.Subagents: s.Lane != r.root, &m.Failed: s.Failed,
		} {
			if applies {
				sum.add(rows)
			}
		}
	}
	slices.SortStableFunc(m.By, func(a, b Spent) int { return cmp.Compare(b.KnownCost, a.KnownCost) })
	return m
}

func free() Spent { return Spent{Cost: new(0.0)} }

// add counts one attempt, which has a second row if its result came late.
func (s *Spent) add(rows []*session.UsageRow) {
	priced := true
	for _, row := range rows {
		u := &row.Usage
		s.Input, s.Output, s.CacheRead, s.CacheWrite = s.Input+u.Input, s.Output+u.Output, s.CacheRead+u.CacheRead, s.CacheWrite+u.CacheWrite
		// A tool can report any number, and JSON has no way to write some.
		if u.Cost == nil || math.IsNaN(*u.Cost) || math.IsInf(s.KnownCost+*u.Cost, 0) {
			priced = false
		} else {
			s.KnownCost += *u.Cost
		}
	}
	if s.Attempts++; !priced {
		s.Unpriced++
	}
	if s.Cost = nil; s.Unpriced == 0 {
		s.Cost = new(s.KnownCost)
	}
}
