// Package ledger sums the tokens and costs of sessions.
package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/session"
)

// Columns are what a Tally sums by unless it is told otherwise. It can also sum by "user".
var Columns = []string{"session", "model", "day"}

// A Tally sums ledger rows. Its size follows the lines that it will give, not the rows.
type Tally struct {
	By    []string
	Since time.Time
	// Problems say why parts of sessions are missing from the sums.
	Problems []string

	sums map[Key]Sum
}

// A Key has the columns that are summed by.
type Key struct {
	Session string `json:"session,omitempty"`
	// User comes with a session too.
	User  string `json:"user,omitempty"`
	Model string `json:"model,omitempty"`
	Tool  string `json:"tool,omitempty"`
	Day   string `json:"day,omitempty"`
}

// A Sum counts rows of a ledger.
type Sum struct {
	Rows       int64 `json:"rows"`
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cacheRead"`
	CacheWrite int64 `json:"cacheWrite"`
	// KnownCost leaves out the rows that are Unpriced, and the rest of the sessions that are Unreadable.
	KnownCost  float64 `json:"knownCost"`
	Unpriced   int64   `json:"unpriced"`
	Unreadable int64   `json:"unreadable,omitempty"`
}

// A Line is the sum of the rows that have one Key.
type Line struct {
	Key
	Sum
	// Cost is nil unless all of it is known.
	Cost *float64 `json:"cost"`
}

// New returns an empty Tally. Its error begins with the name of the argument that is wrong.
func New(by []string, since string, now time.Time) (_ *Tally, err error) {
	t := &Tally{sums: map[Key]Sum{}}
	for _, column := range by {
		switch column = strings.ToLower(strings.TrimSpace(column)); {
		case column == "none" && len(by) == 1, slices.Contains(t.By, column):
		case slices.Contains(Columns, column), column == "user":
			t.By = append(t.By, column)
		default:
			return nil, fmt.Errorf("by cannot take %.60q; give any of user, session, model and day, or only none", column)
		}
	}
	if since != "" {
		t.Since, err = parseSince(since, now)
	}
	return t, err
}

func parseSince(text string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04:05", time.RFC3339} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	if age, err := command.ParseAge(text); err == nil {
		return now.Add(-age), nil
	}
	return now, fmt.Errorf("since must be a date such as 2026-01-31, a time such as 2026-01-31T09:00:00Z, or an age such as 12h or 7d, not %.60q", text)
}

// blank returns a tally that sums as t does.
func (t *Tally) blank() *Tally {
	return &Tally{By: t.By, Since: t.Since, sums: map[Key]Sum{}}
}

// Book adds a row of the session with this id.
func (t *Tally) Book(id string, row session.Booking) {
	t.book(id, row.User, &session.Total{Model: row.Model, Tool: row.Tool, Time: row.Time, Rows: 1, Usage: row.Usage})
}

// BookTotals adds what stays of a deleted session, under no id.
func (t *Tally) BookTotals(totals *session.Totals) {
	for i := range totals.Sums {
		t.book("", totals.Identity.User, &totals.Sums[i])
	}
}

func (t *Tally) book(id, user string, rows *session.Total) {
	if rows.Time.Before(t.Since) {
		return
	}
	u := rows.Usage
	sum := Sum{Rows: rows.Rows, Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite}
	if session.Priced(u) {
		sum.KnownCost = *u.Cost
	} else {
		sum.Unpriced = rows.Rows
	}
	t.add(Key{id, user, rows.Model, rows.Tool, rows.Time.Local().Format(time.DateOnly)}, sum)
}

// setAside stands for the part of a session that cannot be read.
func (t *Tally) setAside(id, user string, problem error) {
	t.Problems = append(t.Problems, problem.Error())
	t.add(Key{Session: id, User: user}, Sum{Unreadable: 1})
}

func (t *Tally) add(key Key, sum Sum) {
	if !slices.Contains(t.By, "session") {
		if key.Session = ""; !slices.Contains(t.By, "user") {
			key.User = ""
		}
	}
	if !slices.Contains(t.By, "model") {
		key.Model, key.Tool = "", ""
	}
	if !slices.Contains(t.By, "day") {
		key.Day = ""
	}
	t.sums[key] = t.sums[key].plus(sum)
}

func (t *Tally) merge(part *Tally) {
	for key, sum := range part.sums {
		t.add(key, sum)
	}
	t.Problems = append(t.Problems, part.Problems...)
}

func (s Sum) plus(o Sum) Sum {
	return Sum{
		s.Rows + o.Rows, s.Input + o.Input, s.Output + o.Output, s.CacheRead + o.CacheRead, s.CacheWrite + o.CacheWrite,
		s.KnownCost + o.KnownCost, s.Unpriced + o.Unpriced, s.Unreadable + o.Unreadable,
	}
}

// Lines returns the sums, in the order of their columns, and the sum of them all.
func (t *Tally) Lines() (lines []Line, total Line) {
	var all Sum
	for _, key := range slices.SortedFunc(maps.Keys(t.sums), t.compare) {
		lines, all = append(lines, lineOf(key, t.sums[key])), all.plus(t.sums[key])
	}
	return lines, lineOf(Key{}, all)
}

func (t *Tally) compare(a, b Key) (order int) {
	for _, column := range t.By {
		switch column {
		case "session":
			order = cmp.Or(order, cmp.Compare(a.Session, b.Session))
		case "user":
			order = cmp.Or(order, cmp.Compare(a.User, b.User))
		case "model":
			order = cmp.Or(order, cmp.Compare(a.Tool, b.Tool), cmp.Compare(a.Model, b.Model))
		default:
			order = cmp.Or(order, cmp.Compare(a.Day, b.Day))
		}
	}
	return order
}

func lineOf(key Key, sum Sum) Line {
	// The later digits are rounding errors, and depend on the order of the sum.
	sum.KnownCost, _ = strconv.ParseFloat(strconv.FormatFloat(sum.KnownCost, 'g', 10, 64), 64)
	line := Line{Key: key, Sum: sum}
	if sum.Unpriced+sum.Unreadable == 0 {
		line.Cost = &sum.KnownCost
	}
	return line
}
