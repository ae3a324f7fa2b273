package jsonl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/pinion/pinion/internal/disk"
	"github.com/pinion/pinion/pkg/session"
)

// change gives use a log to write, and says of a failure whether trying again can help.
func (s *Store) change(id string, use func(*log) error) error {
	return s.inTurn(id, func(path string) error {
		if refusal := s.refusal.Load(); refusal != nil {
			return *refusal
		}
		err := withLog(path, os.O_RDWR, use)
		_, fromSystem := errors.AsType[syscall.Errno](err)
		switch {
		case !fromSystem, errors.Is(err, session.ErrUnwritable):
			return err
		case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
			return err // It passes when some other file is closed.
		case disk.IsFull(err):
			return fmt.Errorf("%w (%w); free some disk space", session.ErrFull, err)
		default:
			return fmt.Errorf("%w: %w", session.ErrUnwritable, err)
		}
	})
}

// Append implements [session.Store].
func (s *Store) Append(_ context.Context, id string, after session.Position, data []byte) (session.Position, error) {
	text := recordLine(after+1, data)
	if len(text) >= maxLine {
		return 0, fmt.Errorf("%w: a commit can be at most %d MiB of JSON", session.ErrFull, maxLine>>20)
	}
	err := s.change(id, func(l *log) error {
		switch end, err := l.end(); {
		case err != nil:
			return err
		case end.next != after+1:
			return session.ErrFenced
		case after == 0:
			return s.replace(l, 1, bytes.NewReader(text))
		default:
			return s.extend(l, end.offset, text)
		}
	})
	if err != nil {
		return 0, err
	}
	return after + 1, nil
}

// extend writes text at the offset where a log's records end.
func (s *Store) extend(l *log, end int64, text []byte) error {
	var last [1]byte
	if _, err := l.file.ReadAt(last[:], end-1); err != nil {
		return err
	}
	if last[0] != '\n' {
		text = append([]byte("\n"), text...)
	}
	// The cut is synced, or a second crash could leave a mix of two lines.
	if end < l.size {
		if err := l.cut(end); err != nil {
			return err
		}
	}
	_, err := l.file.WriteAt(text, end)
	if err == nil {
		err = l.file.Sync()
	}
	if err != nil && l.cut(end) != nil {
		return s.refuse(err) // What can be read may no longer be what is on the disk.
	}
	return err
}

func (l *log) cut(size int64) error {
	if err := l.file.Truncate(size); err != nil {
		return err
	}
	return l.file.Sync()
}

// replace puts a new file in the place of a log's, whole or not at all.
func (s *Store) replace(l *log, first session.Position, records io.Reader) error {
	draft, err := os.CreateTemp(filepath.Join(s.dir, draftsName), "")
	if err != nil {
		return err
	}
	_, err = io.Copy(draft, io.MultiReader(bytes.NewReader(headerLine(first)), records))
	if err = errors.Join(err, draft.Sync(), draft.Close()); err == nil {
		_ = l.file.Close() // Windows does not replace a file that is open.
		err = os.Rename(draft.Name(), l.path)
	}
	if err != nil {
		_ = os.Remove(draft.Name()) // The next Open does otherwise.
		return err
	}
	if err := disk.SyncDir(s.dir); err != nil {
		return s.refuse(err)
	}
	return nil
}

// Trim implements [session.Store]. It writes the records that stay to a new file.
func (s *Store) Trim(_ context.Context, id string, first session.Position) error {
	return s.change(id, func(l *log) error {
		end, err := l.end()
		if err == nil {
			err = s.removeCheckpoint(l)
		}
		if first = min(first, end.next-1); err != nil || first <= l.first {
			return err
		}
		from := l.seek(first)
		if _, err := l.walk(from, func(record) bool { return true }); err != nil {
			return err
		}
		return s.replace(l, first, io.NewSectionReader(l.file, from.offset, end.offset-from.offset))
	})
}
