// Package sqlite keeps sessions in one SQLite database, without cgo.
//
// An append is on disk before it returns. The writer holds a lease, which it
// renews in the background and in each of its transactions. Once another has
// taken a lease that ran out, no write of the former holder can succeed.
package sqlite

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pinion/pinion/internal/disk"
	"github.com/pinion/pinion/pkg/session"
)

const (
	defaultLease = 5 * time.Second
	minLease     = 50 * time.Millisecond
	// maxReaders bounds the connections that read.
	maxReaders = 4
)

// Store implements [session.Store] on a database file, which must be on a local disk.
type Store struct {
	path    string
	readers *sql.DB

	// holder names this Store in the lease, which lasts for lease after each renewal.
	holder string
	lease  time.Duration

	stopRenewing context.CancelFunc
	renewing     sync.WaitGroup

	writing sync.Mutex
	writer  *sql.DB
	// refusal is why the store takes no more writes, once it does not.
	refusal error
}

var _ session.Store = (*Store)(nil)

// An Option changes how [Open] opens a store.
type Option func(*Store)

// WithLease sets how long the next writer must wait if this one dies or freezes.
// The default is 5 seconds, and the least 50 ms.
func WithLease(lease time.Duration) Option {
	return func(s *Store) { s.lease = max(lease, minLease) }
}

// Open opens the database at path, which it creates if need be. If another Store has
// the lease, Open waits: until that is renewed, when it fails with [session.ErrBusy], or until it runs out.
func Open(path string, options ...Option) (*Store, error) {
	s := &Store{holder: rand.Text(), lease: defaultLease}
	for _, option := range options {
		option(s)
	}
	if err := s.open(path, s.becomeWriter); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.stopRenewing = cancel
	s.renewing.Go(func() { s.keepLease(ctx) })
	return s, nil
}

// OpenReadOnly opens the database at path without the lease, and sees what a writer goes on adding.
func OpenReadOnly(path string) (*Store, error) {
	s := &Store{stopRenewing: func() {}}
	err := s.open(path, func() error {
		s.refuse("it was opened read-only")
		if _, err := os.Stat(s.path); err != nil {
			return err
		}
		empty, err := checkFormat(s.readers)
		if err == nil && empty {
			return errForeign
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) open(path string, prepare func() error) (err error) {
	if s.path, err = filepath.Abs(path); err != nil {
		return err
	}
	s.readers, s.writer = connect(s.path, "ro", maxReaders), connect(s.path, "rw", 1)
	if err := prepare(); err != nil {
		return errors.Join(fmt.Errorf("open the sessions in %s: %w", s.path, asDamage(err)), s.readers.Close(), s.writer.Close())
	}
	return nil
}

func (s *Store) becomeWriter() error {
	if err := disk.MakeDir(filepath.Dir(s.path)); err != nil {
		return err
	}
	// SQLite would let everyone read the file. One that exists is not opened, since closing it would drop this process's locks.
	file, err := os.OpenFile(s.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		err = errors.Join(file.Close(), disk.SyncDir(filepath.Dir(s.path)))
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	if err := s.setUp(); err != nil {
		return err
	}
	return s.takeLease()
}

// Close waits for the write under way, and gives up the lease.
func (s *Store) Close() (err error) {
	s.stopRenewing()
	s.renewing.Wait()
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.refusal == nil {
		s.refuse("it is closed")
		err = s.releaseLease()
	}
	// The writer goes last, and so folds the write-ahead log into the database.
	return errors.Join(err, s.readers.Close(), s.writer.Close())
}

func (s *Store) refuse(reason string) {
	s.refusal = fmt.Errorf("%w: %s: %s", session.ErrUnwritable, s.path, reason)
}
