// Package snapshottest has a store in memory and trees of files, for tests and benchmarks.
package snapshottest

import (
	"context"
	"fmt"
	"sync"

	"github.com/pinion/pinion/internal/snapshot"
)

// A Store is a Source and a Sink in memory. Its fields are for when no call is in progress.
type Store struct {
	// PackSize is what Room returns.
	PackSize int
	Packs    map[string][]byte
	// Puts and PutBytes count what was stored, and Gets how often each pack was fetched.
	Puts, PutBytes int
	Gets           map[string]int

	mu sync.Mutex
}

// NewStore returns an empty store for packs of a megabyte.
func NewStore() *Store {
	return &Store{PackSize: 1_000_000, Packs: map[string][]byte{}, Gets: map[string]int{}}
}

// Room implements snapshot.Sink.
func (s *Store) Room() int { return s.PackSize }

// Put implements snapshot.Sink. It refuses a pack that is too large or has the wrong name.
func (s *Store) Put(_ context.Context, pack string, data []byte) error {
	if len(data) > s.PackSize {
		return fmt.Errorf("pack %s has %d bytes, and there is room for %d", pack, len(data), s.PackSize)
	}
	if err := snapshot.CheckPack(pack, data); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Packs[pack] = data
	s.Puts++
	s.PutBytes += len(data)
	return nil
}

// Get implements snapshot.Source.
func (s *Store) Get(_ context.Context, pack string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.Gets[pack]++
	data, ok := s.Packs[pack]
	if !ok {
		return nil, fmt.Errorf("%w: pack %s is missing", snapshot.ErrDamaged, pack)
	}
	return data, nil
}

// ResetCounts sets the counters to zero.
func (s *Store) ResetCounts() {
	s.Puts, s.PutBytes = 0, 0
	clear(s.Gets)
}
