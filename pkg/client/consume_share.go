package client

import (
	"slices"
	"sync"
	"time"

	"github.com/pinion/pinion/internal/past"
	"github.com/pinion/pinion/internal/shard"
)

const noShard = -1

// A share is what a reader may handle, and how far it has got. It is all that the reader and its member have in common.
type share struct {
	mu    sync.Mutex
	held  [shard.Count]bool
	marks [shard.Count]past.Mark
	// until is when the others may soon take the reader for dead.
	until time.Time
	// grown says that a shard has come since begin, of which the reader may have passed over records.
	grown bool
	// inHand is the shard of the event that is being handled.
	inHand int
	// done counts the events that have been handled, reported those of the latest report, and saved those that are stored.
	done, reported, saved uint64
}

// begin returns the different marks of the shards that are held, by part.
func (s *share) begin() (marks [shard.Parts][]past.Mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The clock is read once: a reader that began from only some of its marks would pass over the events behind the others.
	if s.grown = false; !s.valid() {
		return marks
	}
	for i, mark := range s.marks {
		if part := shard.Part(i); s.held[i] && !slices.Contains(marks[part], mark) {
			marks[part] = append(marks[part], mark)
		}
	}
	return marks
}

func (s *share) valid() bool { return !s.grown && time.Now().Before(s.until) }

// unchanged reports whether what begin returned can still be acted on.
func (s *share) unchanged() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.valid()
}

func (s *share) needs(n int, mark past.Mark) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[n] && s.marks[n].Before(mark)
}

// pass notes that the reader has been through a part of the log up to mark, and reports whether it may go on.
func (s *share) pass(part int, mark past.Mark) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.valid() {
		return false
	}
	for i := range s.marks {
		if s.held[i] && shard.Part(i) == part && s.marks[i].Before(mark) {
			s.marks[i] = mark
		}
	}
	return true
}

// do handles the event before mark in shard n, unless that is done or another's, and reports whether the reader may go on.
func (s *share) do(n int, mark past.Mark, handle func() error) (more bool, _ error) {
	s.mu.Lock()
	if valid := s.valid(); !valid || !s.held[n] || !s.marks[n].Before(mark) {
		s.mu.Unlock()
		return valid, nil
	}
	s.inHand = n
	s.mu.Unlock()

	err := handle()

	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && s.inHand == n {
		s.marks[n] = mark
		s.done++
	}
	s.inHand = noShard
	return err == nil, err
}

// forget voids the share, and what the reader has done since it was last stored.
func (s *share) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.held[:])
	clear(s.marks[:])
	s.inHand = noShard
}

// report writes the marks into a roster and balances that. The reader is kept from
// the shards that it gives up from this moment, so their marks are final.
func (s *share) report(r *roster, reader string) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed, s.reported = r.balance(reader, s.inHand), s.done
	for i := range r.Shards {
		if r.Shards[i].Mark.Before(s.marks[i]) {
			r.Shards[i].Mark = s.marks[i]
		}
		s.held[i] = s.held[i] && r.Shards[i].Reader == reader
		changed = changed || r.Shards[i].Reader == reader && !s.held[i]
	}
	return changed
}

// renew takes over the roster of the latest report, which has been stored.
func (s *share) renew(r *roster, reader string, until time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.until, s.saved = until, s.reported
	for i := range r.Shards {
		if r.Shards[i].Reader == reader && !s.held[i] {
			s.held[i], s.marks[i], s.grown = true, r.Shards[i].Mark, true
		}
	}
}

func (s *share) unsaved() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.saved < s.done
}
