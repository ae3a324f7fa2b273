// Package memory is a session store that lasts as long as its process.
package memory

import (
	"bytes"
	"context"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/pinion/pinion/pkg/session"
)

// Store implements [session.Store]. The zero Store is empty and ready for use.
type Store struct {
	mu          sync.Mutex
	logs        map[string][][]byte
	checkpoints map[string][]byte
}

var _ session.Store = (*Store)(nil)

// Append implements [session.Store].
func (s *Store) Append(_ context.Context, id string, after session.Position, data []byte) (session.Position, error) {
	if err := session.CheckName("session", id); err != nil {
		return 0, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if after != session.Position(len(s.logs[id])) {
		return 0, session.ErrFenced
	}
	if s.logs == nil {
		s.logs = map[string][][]byte{}
	}
	s.logs[id] = append(s.logs[id], append([]byte{}, data...))
	return after + 1, nil
}

func (s *Store) log(id string) [][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logs[id]
}

// Last implements [session.Store].
func (s *Store) Last(_ context.Context, id string) (session.Position, error) {
	return session.Position(len(s.log(id))), session.CheckName("session", id)
}

// Read implements [session.Store].
func (s *Store) Read(_ context.Context, id string, after session.Position) iter.Seq2[session.Record, error] {
	return func(yield func(session.Record, error) bool) {
		if err := session.CheckName("session", id); err != nil {
			yield(session.Record{}, err)
			return
		}
		log := s.log(id)
		for i := after; i < session.Position(len(log)); i++ {
			if log[i] != nil && !yield(session.Record{Position: i + 1, Data: log[i]}, nil) {
				return
			}
		}
	}
}

// Sessions implements [session.Store].
func (s *Store) Sessions(context.Context) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.logs)), nil
}

// Trim implements [session.Store].
func (s *Store) Trim(_ context.Context, id string, first session.Position) error {
	if err := session.CheckName("session", id); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if log := slices.Clone(s.logs[id]); first > 0 && len(log) > 0 { // A reader may have the old list.
		clear(log[:min(first, session.Position(len(log)))-1])
		s.logs[id] = log
	}
	delete(s.checkpoints, id)
	return nil
}

// SetCheckpoint implements [session.Store].
func (s *Store) SetCheckpoint(_ context.Context, id string, data []byte) error {
	if err := session.CheckName("session", id); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.checkpoints == nil {
		s.checkpoints = map[string][]byte{}
	}
	s.checkpoints[id] = bytes.Clone(data)
	return nil
}

// Checkpoint implements [session.Store].
func (s *Store) Checkpoint(_ context.Context, id string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.checkpoints[id], nil
}
