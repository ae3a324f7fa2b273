package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"

	"github.com/pinion/pinion/pkg/session"
)

// batchBytes is about how much one query reads. No transaction stays open while a caller has a record.
const batchBytes = 128 << 10

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum is kept beside each record and checkpoint, since SQLite notices no changed byte within a value.
func checksum(data []byte) int64 { return int64(crc32.Checksum(data, castagnoli)) }

func lastOf(db querier, id string) (last session.Position, err error) {
	err = db.QueryRow(`SELECT coalesce(max(position), 0) FROM records WHERE session = ?`, id).Scan(&last)
	return last, err
}

func (s *Store) readFailure(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read %s: %w", s.path, asDamage(err))
}

// Last implements [session.Store].
func (s *Store) Last(_ context.Context, id string) (session.Position, error) {
	if err := session.CheckName("session", id); err != nil {
		return 0, err
	}
	last, err := lastOf(s.readers, id)
	return last, s.readFailure(err)
}

// Read implements [session.Store].
func (s *Store) Read(ctx context.Context, id string, after session.Position) iter.Seq2[session.Record, error] {
	return func(yield func(session.Record, error) bool) {
		err := session.CheckName("session", id)
		for at, more := after, true; more && err == nil; {
			var batch []session.Record
			batch, more, err = s.batch(ctx, id, at)
			for _, record := range batch {
				if at = record.Position; !yield(record, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(session.Record{}, s.readFailure(err))
		}
	}
}

func (s *Store) batch(ctx context.Context, id string, after session.Position) (batch []session.Record, more bool, _ error) {
	if err := ctx.Err(); err != nil {
		return nil, false, err
	}
	rows, err := s.readers.Query(`SELECT position, crc, data FROM records WHERE session = ? AND position > ? ORDER BY position`, id, after)
	if err != nil {
		return nil, false, err
	}
	defer rows.Close() //nolint:errcheck // Err reports any failure.
	size := 0
	for size < batchBytes && rows.Next() {
		var (
			record session.Record
			crc    int64
		)
		if err := rows.Scan(&record.Position, &crc, &record.Data); err != nil {
			return batch, false, err
		}
		if crc != checksum(record.Data) {
			return batch, false, fmt.Errorf("%w: record %d of session %s does not match its checksum; restore the file", session.ErrDamaged, record.Position, id)
		}
		batch, size = append(batch, record), size+len(record.Data)
	}
	return batch, size >= batchBytes, rows.Err()
}

// listSessions steps from one id to the next, where DISTINCT might visit every record.
const listSessions = `
WITH RECURSIVE ids(id) AS (
	SELECT min(session) FROM records
	UNION ALL
	SELECT (SELECT min(session) FROM records WHERE session > id) FROM ids WHERE id IS NOT NULL
)
SELECT id FROM ids WHERE id IS NOT NULL`

// Sessions implements [session.Store].
func (s *Store) Sessions(context.Context) (ids []string, _ error) {
	rows, err := s.readers.Query(listSessions)
	if err != nil {
		return nil, s.readFailure(err)
	}
	defer rows.Close() //nolint:errcheck // Err reports any failure.
	for rows.Next() {
		var id string
		if err := rows.Scan(&id); err != nil {
			return nil, s.readFailure(err)
		}
		ids = append(ids, id)
	}
	return ids, s.readFailure(rows.Err())
}

// Checkpoint implements [session.Store]. A checkpoint that has changed counts as none.
func (s *Store) Checkpoint(_ context.Context, id string) (data []byte, _ error) {
	var crc int64
	switch err := s.readers.QueryRow(`SELECT crc, data FROM checkpoints WHERE session = ?`, id).Scan(&crc, &data); {
	case errors.Is(err, sql.ErrNoRows), err == nil && crc != checksum(data):
		return nil, nil
	default:
		return data, s.readFailure(err)
	}
}
