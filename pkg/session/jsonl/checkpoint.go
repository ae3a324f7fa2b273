package jsonl

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/internal/disk"
	"github.com/pinion/pinion/pkg/session"
)

// A checkpoint is a file of one record, which has the number of the log's last at the time.
// It counts only while the log has that record: a log may be cut short, or restored from a backup.
type checkpoint struct {
	LastSum uint32 `json:"lastCrc"`
	Data    []byte `json:"checkpoint"`
}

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
		saved := codec.Marshal(checkpoint{LastSum: l.sumOf(end.next - 1), Data: data})
		return os.WriteFile(checkpointPath(l.path), recordLine(end.next-1, saved), 0o600)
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
		text, _ := os.ReadFile(checkpointPath(l.path))
		r, _ := parseRecord(text)
		encoded, _ := codec.FromJSON(r.commit)
		var saved checkpoint
		if codec.Unmarshal(encoded, &saved) == nil && saved.LastSum == l.sumOf(r.number) {
			data = saved.Data
		}
		return nil
	})
	return data, err
}
