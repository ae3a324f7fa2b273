package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/past"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/internal/words"
)

const (
	// A member looks at the roster every lookEvery, and writes it at least every beatEvery.
	lookEvery = 250 * time.Millisecond
	beatEvery = time.Second
	// A reader that has not written for deadAfter loses its share. It begins no event in the last beat of that time.
	deadAfter = 5 * time.Second
	// leaveTimeout bounds the last write, and outlasts an election.
	leaveTimeout = 10 * time.Second
	// maxBackoff bounds the pause after another member's write got in first.
	maxBackoff = 20 * time.Millisecond
)

// A member keeps a reader in the roster of its name. It runs beside the reader, so a slow handler does not look dead.
type member struct {
	Durable
	client *Client
	id     string
	share  share

	// from is nil until the log has been asked for it.
	from *past.Place
	// tried is the beat of its latest write, and stored that of the latest that is known to be stored, which began at wrote.
	tried, stored uint64
	wrote         time.Time
	others        map[string]sighting
}

// A sighting counts the looks in a row that have found a reader at one beat. Unlike
// a clock, that count stands still while the one who looks is frozen or cut off.
type sighting struct {
	beat  uint64
	looks int
}

func newMember(c *Client, d Durable) *member {
	return &member{Durable: d, client: c, id: rand.Text()[:12], share: share{inHand: noShard}}
}

// join keeps m in the roster until leave is called, which must not be while an event is in hand. If it cannot, it calls stop.
func (m *member) join(ctx context.Context, stop func()) (leave func() error) {
	ctx = context.WithoutCancel(ctx) // A handler may outlast it.
	staying, dismiss := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		defer stop()
		ended <- m.stay(staying)
	}()
	return func() error {
		dismiss()
		if err := <-ended; err != nil {
			return fmt.Errorf("read events as %s: %w", m.Name, err)
		}
		if err := m.leave(ctx); err != nil {
			return fmt.Errorf("%w: %w", ErrPlaceNotStored, err)
		}
		return nil
	}
}

func (m *member) stay(ctx context.Context) error {
	for t := (trouble{client: m.client, starting: true}); ctx.Err() == nil; {
		err := m.look(ctx)
		for errors.Is(err, wire.ErrConflict) {
			effect.Sleep(ctx, mathrand.N(maxBackoff))
			err = m.look(ctx)
		}
		if err != nil {
			m.others = nil // They may have had the same trouble.
			if err = t.bear(ctx, err); err != nil {
				return err
			}
			continue
		}
		t = trouble{client: m.client}
		effect.Sleep(ctx, lookEvery)
		for id, s := range m.others {
			m.others[id] = sighting{s.beat, s.looks + 1}
		}
	}
	return nil
}

// look reads the roster, and replaces it if shards should move or a beat is due.
func (m *member) look(ctx context.Context) error {
	began := time.Now()
	r, sequence, err := m.fetch(ctx)
	if err != nil {
		return err
	}
	if !m.listed(r) {
		m.share.forget()
		m.wrote = time.Time{}
	}
	r.Beats[m.id] = m.tried + 1
	buried := m.bury(r)
	if moved := m.share.report(r, m.id); !moved && !buried && time.Since(m.wrote) < beatEvery {
		return nil
	}
	m.tried++
	if err := m.client.conn.ReplaceRoster(ctx, m.Name, sequence, wire.Seal(r)); err != nil {
		return err
	}
	m.stored, m.wrote = m.tried, began
	m.share.renew(r, m.id, began.Add(deadAfter-beatEvery))
	return nil
}

// listed is false once m has been taken for dead, or the store has gone back to before its last write.
func (m *member) listed(r *roster) bool { return r.Beats[m.id] >= max(m.stored, 1) }

// roster doubts an answer from before m's last write, since a leader that was frozen answers for a moment after it thaws.
func (m *member) roster(ctx context.Context) (*roster, *wire.Logged, error) {
	for doubts := 1; ; doubts++ {
		r, stored, err := m.client.roster(ctx, m.Name)
		if err != nil || m.listed(r) || r.Beats[m.id] == 0 || doubts == maxDoubts {
			return r, stored, err
		}
		if !effect.Pause(ctx) {
			return nil, nil, ctx.Err()
		}
	}
}

// fetch makes a roster for a new name, but not for one that has been removed under m.
func (m *member) fetch(ctx context.Context) (_ *roster, sequence uint64, _ error) {
	if m.from == nil {
		from, err := past.FindPlace(ctx, transport{m.client}, string(cmp.Or(m.From, FromStart)))
		if err != nil {
			return nil, 0, err
		}
		m.from = &from
	}
	r, stored, err := m.roster(ctx)
	switch {
	case errors.Is(err, ErrNotFound) && m.stored == 0:
		return newRoster(m.Types, *m.from), 0, nil
	case err != nil:
		return nil, 0, err
	case !slices.Equal(r.Types, m.Types):
		return nil, 0, fmt.Errorf("%w (%s); give those, or another name", ErrOtherTypes, cmp.Or(words.List(r.Types), "all"))
	}
	return r, stored.Sequence, nil
}

// bury drops the readers whose beats have stopped.
func (m *member) bury(r *roster) (buried bool) {
	seen := map[string]sighting{}
	for id, beat := range maps.Clone(r.Beats) {
		s := m.others[id]
		if s.beat != beat || id == m.id {
			s = sighting{beat: beat}
		}
		if seen[id] = s; s.looks >= int(deadAfter/lookEvery) {
			r.drop(id)
			buried = true
		}
	}
	m.others = seen
	return buried
}

// leave stores the marks, and frees the shards at once.
func (m *member) leave(ctx context.Context) error {
	if m.tried == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	for {
		r, stored, err := m.roster(ctx)
		if err == nil && m.listed(r) {
			m.share.report(r, m.id)
			r.drop(m.id)
			err = m.client.conn.ReplaceRoster(ctx, m.Name, stored.Sequence, wire.Seal(r))
		}
		// Without news, it is enough that the others will find it dead.
		if err == nil || !errors.Is(err, wire.ErrConflict) && !m.share.unsaved() {
			return nil
		}
		if errors.Is(err, wire.ErrConflict) {
			effect.Sleep(ctx, mathrand.N(maxBackoff))
		} else {
			effect.Pause(ctx)
		}
		if ctx.Err() != nil || m.client.conn.NC.IsClosed() {
			return err
		}
	}
}
