package jsonl

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"

	"github.com/pinion/pinion/internal/disk"
	"github.com/pinion/pinion/pkg/session"
)

// A checkpoint's file has its own checksum, the number and the checksum of the log's last record at the time, and then the data.
// It counts only while the log has that record: a log may be cut short, or restored from a backup.
// It is not JSON, since every resume reads it whole and no person needs to.
const (
	numberAt  = 4
	lastSumAt = numberAt + 8
	dataAt    = lastSumAt + 4
)

// sumOf returns the checksum of a record, or zero if the log has no such record.
func (l *log) sumOf(number session.Position) (sum uint32) {
	_, _ = l.walk(l.seek(number), func(r record) bool { // Whoever reads the log is told of damage.
		if r.number == number {
			sum = r.sum
		}
		return false
	})
	return sum
}

// SetCheckpoint implements [session.Store]. It does not sync, since a torn checkpoint fails its checksum and counts as none.
func (s *Store) SetCheckpoint(_ context.Context, id string, data []byte) error {
	return s.change(id, func(l *log) error {
		if data == nil {
			return s.removeCheckpoint(l)
		}
		end, err := l.end()
		if err != nil {
			return err
		}
		saved := append(make([]byte, dataAt, dataAt+len(data)), data...)
		binary.BigEndian.PutUint64(saved[numberAt:], uint64(end.next-1))
		binary.BigEndian.PutUint32(saved[lastSumAt:], l.sumOf(end.next-1))
		binary.BigEndian.PutUint32(saved, crc32.Checksum(saved[numberAt:], castagnoli))
		return os.WriteFile(checkpointPath(l.path), saved, 0o600)
	})
}

func (s *Store) removeCheckpoint(l *log) error {
	if err := os.Remove(checkpointPath(l.path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return disk.SyncDir(s.dir)
}

// Checkpoint implements [session.Store]. A checkpoint that cannot be read counts as none.
func (s *Store) Checkpoint(_ context.Context, id string) (data []byte, _ error) {
	err := s.view(id, func(l *log) error {
		saved, _ := os.ReadFile(checkpointPath(l.path))
		if len(saved) <= dataAt || binary.BigEndian.Uint32(saved) != crc32.Checksum(saved[numberAt:], castagnoli) {
			return nil
		}
		if l.sumOf(session.Position(binary.BigEndian.Uint64(saved[numberAt:]))) == binary.BigEndian.Uint32(saved[lastSumAt:]) {
			data = saved[dataAt:]
		}
		return nil
	})
	return data, err
}
