// Package jsonl keeps each session in a text file: a header, and then a line of
// JSON for each commit, with its number and a checksum.
//
// An append is on disk before it returns. A last line that a crash tore is left
// out, and cut off by the next append. Any other line that is not as it was
// written fails the read that meets it with [session.ErrDamaged], and its number.
package jsonl

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"

	"github.com/pinion/pinion/internal/disk"
	"github.com/pinion/pinion/pkg/session"
)

const (
	lockName = ".pinion-lock"
	// draftsName is the folder of the files that are not yet whole.
	draftsName = ".pinion-drafts"
	// turnCount bounds the sessions whose files are open at once.
	turnCount = 32
)

// Store implements [session.Store] on a folder. It holds no session's file open between calls.
type Store struct {
	dir string
	// lock is nil in a store that only reads.
	lock *flock.Flock
	// A session's files are used only in its turn, so no reader here sees a line before it is synced.
	turns [turnCount]sync.Mutex
	// refusal is why the store takes no more writes, once it does not.
	refusal atomic.Pointer[error]
}

var _ session.Store = (*Store)(nil)

// Open opens the store in dir, which it creates if need be. It fails with
// [session.ErrBusy] until any other Store that writes there is closed, or its process ends.
func Open(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	s := &Store{dir: dir, lock: flock.New(filepath.Join(dir, lockName))}
	if err == nil {
		err = s.acquire()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the sessions in %s: %w", dir, err), s.lock.Close())
	}
	return s, nil
}

func (s *Store) acquire() error {
	if err := disk.MakeDir(s.dir); err != nil {
		return err
	}
	if locked, err := s.lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return fmt.Errorf("%w; close that first, or open this one read-only", session.ErrBusy)
	}
	drafts := filepath.Join(s.dir, draftsName)
	// The last writer may have died with a draft half written, or with a new name not yet synced.
	return errors.Join(os.RemoveAll(drafts), os.Mkdir(drafts, 0o700), disk.SyncDir(s.dir))
}

// OpenReadOnly opens the store in dir without its lock, and sees what a writer goes on adding.
func OpenReadOnly(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		_, err = os.Stat(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("open the sessions in %s: %w", dir, err)
	}
	s := &Store{dir: dir}
	_ = s.refuse(errors.New("it was opened read-only"))
	return s, nil
}

// Close waits for the writes under way, and lets the next writer in.
func (s *Store) Close() error {
	_ = s.refuse(errors.New("it is closed"))
	for i := range s.turns {
		s.turns[i].Lock()
		defer s.turns[i].Unlock()
	}
	if s.lock == nil {
		return nil
	}
	return s.lock.Close()
}

// refuse fails all later writes, and returns their error.
func (s *Store) refuse(cause error) error {
	s.refusal.CompareAndSwap(nil, new(fmt.Errorf("%w: %s: %w", session.ErrUnwritable, s.dir, cause)))
	return *s.refusal.Load()
}

// inTurn gives use the path of a session's log.
func (s *Store) inTurn(id string, use func(path string) error) error {
	if err := session.CheckName("session", id); err != nil {
		return err
	}
	turn := &s.turns[crc32.ChecksumIEEE([]byte(id))%turnCount]
	turn.Lock()
	defer turn.Unlock()
	return use(filepath.Join(s.dir, fileName(id)))
}

// Sessions implements [session.Store]. It passes over files with other names.
func (s *Store) Sessions(context.Context) ([]string, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return nil, fmt.Errorf("list the sessions: %w", err)
	}
	var ids []string
	for _, entry := range entries {
		if id, ok := idOf(entry.Name()); ok && !entry.IsDir() {
			ids = append(ids, id)
		}
	}
	return ids, nil
}
