package session

import (
	"context"
	"errors"
	"iter"
)

var (
	// ErrFenced says that another writer has committed since this one last read.
	ErrFenced = errors.New("another writer has the session")
	// ErrFull says that the store has no room for a write.
	ErrFull = errors.New("the store is full")
	// ErrBusy says that a store which admits one writer already has one.
	ErrBusy = errors.New("the store is open for writing elsewhere")
	// ErrUnwritable says that a store is closed, read-only or broken, so that trying again will not help.
	ErrUnwritable = errors.New("the store cannot be written")
	// ErrDamaged says that a log cannot be read, however often that is tried.
	ErrDamaged = errors.New("the log is damaged")
	// ErrUnfinished says that a session's last commit is [Commit.Unfinished].
	ErrUnfinished = errors.New("the session is being written or deleted; if that was interrupted, delete it")
	// ErrNewerFormat says that a later release wrote to the log. Nothing is wrong with it.
	ErrNewerFormat = errors.New("the log is in a newer format; upgrade this program")
)

// A Position is a store's own place for a record. It grows along a log, maybe
// with gaps, and is zero before the first record.
type Position uint64

// A Record is one encoded commit.
type Record struct {
	Position Position
	Data     []byte
}

// A Store keeps a log of records for each session, and one checkpoint beside it.
// It must be safe for concurrent use, and refuse ids that [CheckName] does.
// Package storetest checks an implementation.
type Store interface {
	// Append durably adds a record to a log whose last record is at after. It fails
	// with [ErrFenced] if that is not the last, and with [ErrFull] if there is no room.
	// After any other error the record may be stored, now or later, and a [Session] tries
	// again, unless the error is [ErrUnwritable], [ErrDamaged] or [ErrNewerFormat].
	Append(ctx context.Context, session string, after Position, data []byte) (Position, error)
	// Last returns the position of a log's last record. It is never out of date.
	Last(ctx context.Context, session string) (Position, error)
	// Read yields the records that follow after, at least to the one that was last when it began.
	Read(ctx context.Context, session string, after Position) iter.Seq2[Record, error]
	// Sessions returns the ids of the logs, in any order.
	Sessions(ctx context.Context) ([]string, error)
	// Trim removes for good the records before the one at first, the checkpoint, and whatever
	// else the store has of their content. The other records keep their positions. The last
	// always stays, or the log would admit a writer that has seen none.
	Trim(ctx context.Context, session string, first Position) error

	// SetCheckpoint replaces a session's checkpoint, or removes it if data is nil. A store may drop one that is too large.
	SetCheckpoint(ctx context.Context, session string, data []byte) error
	// Checkpoint returns any checkpoint that the session has had, or nil.
	Checkpoint(ctx context.Context, session string) ([]byte, error)
}
