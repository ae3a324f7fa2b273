package sqlite

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/pinion/pinion/pkg/session"
)

const removeCheckpoint = `DELETE FROM checkpoints WHERE session = ?`

// change runs a write that concerns a session, and gives it the position of the last record.
func (s *Store) change(id string, change func(tx *sql.Tx, last session.Position) error) error {
	if err := session.CheckName("session", id); err != nil {
		return err
	}
	return s.write(func(tx *sql.Tx) error {
		last, err := lastOf(tx, id)
		if err != nil {
			return err
		}
		return change(tx, last)
	})
}

// Append implements [session.Store].
func (s *Store) Append(_ context.Context, id string, after session.Position, data []byte) (session.Position, error) {
	err := s.change(id, func(tx *sql.Tx, last session.Position) error {
		if last != after {
			return session.ErrFenced
		}
		_, err := tx.Exec(`INSERT INTO records VALUES (?, ?, ?, coalesce(?, x''))`, id, after+1, checksum(data), data)
		return err
	})
	if err != nil {
		return 0, err
	}
	return after + 1, nil
}

// SetCheckpoint implements [session.Store].
func (s *Store) SetCheckpoint(_ context.Context, id string, data []byte) error {
	return s.change(id, func(tx *sql.Tx, _ session.Position) (err error) {
		if data == nil {
			_, err = tx.Exec(removeCheckpoint, id)
		} else {
			_, err = tx.Exec(`REPLACE INTO checkpoints VALUES (?, ?, ?)`, id, checksum(data), data)
		}
		return err
	})
}

// Trim implements [session.Store].
func (s *Store) Trim(_ context.Context, id string, first session.Position) error {
	err := s.change(id, func(tx *sql.Tx, last session.Position) error {
		_, err := tx.Exec(`DELETE FROM records WHERE session = ? AND position < ?`, id, min(first, last))
		if err == nil {
			_, err = tx.Exec(removeCheckpoint, id)
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.erase()
}

// erase rids the files of what has been deleted.
func (s *Store) erase() error {
	var blocked, pages, moved int
	if err := s.writer.QueryRow(`PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&blocked, &pages, &moved); err != nil {
		return s.explain(err)
	}
	if blocked != 0 {
		return fmt.Errorf("erase what was removed from %s: another program is in the middle of reading it; try again", s.path)
	}
	return nil
}
