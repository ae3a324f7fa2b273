package harness

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/pinion/pinion/pkg/session"
)

// rootsOf returns the snapshots that a commit names.
func rootsOf(c *session.Commit) (roots []string) {
	if f, err := filesIn(c.Registers); f != nil && err == nil { // Whoever reads the lanes reports the error.
		roots = append(roots, f.Seed.Root, f.Latest.Root)
	}
	for i := range c.Entries {
		if s := c.Entries[i].Files; s != nil {
			roots = append(roots, s.Root)
		}
	}
	return roots
}

// A cargo is the files of an import. Its packs wait in a temporary file until all has been checked.
type cargo struct {
	// store is nil if the copy gets no files.
	store session.FileStore
	roots []string

	spool *os.File
	size  int64
	packs map[string]extent
}

type extent struct{ offset, size int64 }

func (c *cargo) adapt(commit *session.Commit) {
	if c.roots = append(c.roots, rootsOf(commit)...); c.store != nil {
		return
	}
	delete(commit.Registers, filesKey)
	for i := range commit.Entries {
		commit.Entries[i].Files = nil
	}
}

func (c *cargo) take(p session.Pack) (err error) {
	if c.store == nil {
		return nil
	}
	if c.spool == nil {
		if c.spool, err = os.CreateTemp("", "pinion-import-*"); err != nil {
			return err
		}
		_ = os.Remove(c.spool.Name()) // Where an open file can be removed, not even a kill leaves it behind.
		c.packs = map[string]extent{}
	}
	c.packs[p.ID] = extent{c.size, int64(len(p.Data))}
	c.size += int64(len(p.Data))
	_, err = c.spool.Write(p.Data)
	return err
}

func (c *cargo) pack(id string) ([]byte, error) {
	at, found := c.packs[id]
	if !found {
		return nil, nil
	}
	data := make([]byte, at.size)
	_, err := c.spool.ReadAt(data, at.offset)
	return data, err
}

// land stores the packs for session id, and then has occupy store the session.
func (c *cargo) land(ctx context.Context, id string, occupy func() error) error {
	if c.store == nil || len(c.roots) == 0 {
		return occupy()
	}
	lot, err := c.store.AddFiles(ctx, id, c.roots, c.pack)
	if errors.Is(err, session.ErrBadPacks) {
		return fmt.Errorf("%w: %w", ErrBadFile, err)
	} else if err == nil {
		err = occupy()
	}
	if err != nil {
		releaseLot(ctx, c.store, id, lot)
	}
	return err
}

func (c *cargo) close() {
	if c.spool != nil {
		_, _ = c.spool.Close(), os.Remove(c.spool.Name()) // Nothing in it is needed any more.
	}
}
