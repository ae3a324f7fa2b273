package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"time"

	codes "modernc.org/sqlite/lib"

	"github.com/pinion/pinion/pkg/session"
)

const (
	// renewals is how often a lease is renewed within its length.
	renewals = 5
	// lookEvery is how often Open looks at another's lease.
	lookEvery = 10 * time.Millisecond
)

// A lease is the one row of its table. Without a holder it is free.
type lease struct {
	holder string
	pid    int
	// renewed is in Unix nanoseconds.
	renewed int64
	length  time.Duration
}

func readLease(db querier) (l lease, err error) {
	err = db.QueryRow(`SELECT holder, pid, renewed, length FROM lease`).Scan(&l.holder, &l.pid, &l.renewed, &l.length)
	if errors.Is(err, sql.ErrNoRows) {
		err = fmt.Errorf("%w: the lease's row is missing; restore the file", session.ErrDamaged)
	}
	return l, err
}

// takeLease is safe whatever the clock does, since every write checks who holds the lease.
func (s *Store) takeLease() error {
	seen, err := readLease(s.writer)
	// A clock that was set back must not prolong the wait.
	runsOut := time.Now().Add(min(time.Until(time.Unix(0, seen.renewed).Add(seen.length)), seen.length))
	for current := seen; err == nil && current == seen && time.Now().Before(runsOut); {
		time.Sleep(lookEvery)
		current, err = readLease(s.writer)
	}
	if err == nil {
		err = transact(s.writer, func(tx *sql.Tx) error {
			if current, err := readLease(tx); err != nil {
				return err
			} else if current != seen && current.holder != "" {
				return fmt.Errorf("%w, in process %d; close that first, or open this one read-only", session.ErrBusy, current.pid)
			}
			_, err := tx.Exec(`UPDATE lease SET holder = ?, pid = ?, renewed = ?, length = ?`, s.holder, os.Getpid(), time.Now().UnixNano(), s.lease)
			return err
		})
	}
	if codeOf(err) == codes.SQLITE_BUSY {
		return fmt.Errorf("%w, by a process that stays within a transaction; let it go on, or end it", session.ErrBusy)
	}
	return err
}

func (s *Store) keepLease(ctx context.Context) {
	ticker := time.NewTicker(s.lease / renewals)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = s.write(func(*sql.Tx) error { return nil }) // If that matters, the next append is told.
		}
	}
}

// write runs change in a transaction that commits only if s has the lease.
func (s *Store) write(change func(*sql.Tx) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.refusal != nil {
		return s.refusal
	}
	return s.explain(transact(s.writer, func(tx *sql.Tx) error {
		if current, err := readLease(tx); err != nil {
			return err
		} else if current.holder != s.holder {
			s.refuse("its lease ran out, and another writer took it; open it again")
			return s.refusal
		}
		if err := change(tx); err != nil {
			return err
		}
		// This comes last, so that a long write does not cost the lease.
		_, err := tx.Exec(`UPDATE lease SET renewed = ?`, time.Now().UnixNano())
		return err
	}))
}

func (s *Store) releaseLease() error {
	_, err := s.writer.Exec(`UPDATE lease SET holder = '', pid = 0, renewed = 0, length = 0 WHERE holder = ?`, s.holder)
	return err
}
