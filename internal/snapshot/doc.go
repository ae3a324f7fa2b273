// Package snapshot stores a folder as content-addressed packs, and brings it back.
//
// A snapshot keeps contents, permission bits, symlinks and empty folders, with any bytes
// in their names. It does not keep times, owners, setuid and setgid bits, or hard links as such.
//
// # Format
//
// Files are cut into chunks at boundaries that depend on their content. Each chunk is a blob:
// it is named by its SHA-256, compressed by itself, and laid in a pack. A reference to a blob
// says where it lies, so there is no index to keep.
//
// The listing is flat and sorted. It is cut into pages at boundaries that depend on the paths,
// so a change rewrites one page, even in a flat folder. The root lists the pages, and a snapshot's
// name is the reference to its root. So the name vouches for every byte, and a small change
// costs one pack: a chunk, a page and a root. The empty name is the empty folder.
//
// # Duties of the caller
//
//  1. Use one Folder from one goroutine at a time.
//  2. Keep the packs of a Folder's tree (see PacksOf) while the Folder is in use.
//     Take reuses the blobs of that tree, and of no other.
//  3. After a Restore that failed, restore again before the folder is used.
//
// Commands may change the folder during a Take. The snapshot then has each file as it was
// when it was read, and the next Take sees what this one missed.
package snapshot

import (
	"context"
	"errors"
	"fmt"
)

// A Source has packs. It is safe for concurrent use.
type Source interface {
	// Get returns a pack, which the caller does not change. For a missing pack,
	// the error wraps ErrDamaged. Other errors reach the caller with their identity.
	Get(ctx context.Context, pack string) ([]byte, error)
}

// A Sink stores packs. It is safe for concurrent use.
type Sink interface {
	// Put stores a pack, and may keep data. It may be given a pack that it has.
	Put(ctx context.Context, pack string, data []byte) error
	// Room is the size of the largest pack that Put takes.
	Room() int
}

var (
	// ErrDamaged says that a part of a snapshot is missing, altered or malformed.
	ErrDamaged = errors.New("the snapshot is damaged")
	// ErrTooLarge says that a folder is past a limit.
	ErrTooLarge = errors.New("the folder is too large for a snapshot")
	// ErrNewer says that a snapshot has a format that this version does not know.
	ErrNewer = errors.New("the snapshot was written by a newer version of Pinion")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}
