package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// A piece is a chunk and its place in a file.
type piece struct {
	entry  int
	chunk  *ref
	offset int64
}

// A filling writes the entries that a folder lacks. It goes pack by pack,
// not file by file, so that it needs each pack once and holds only a few.
type filling struct {
	*restoring
	packs  []packID
	pieces map[packID][]piece
	// unwritten counts, for each file that has been created, the chunks that it still lacks.
	unwritten []atomic.Int32
}

func (r *restoring) fill(ctx context.Context, source Source) error {
	f := &filling{restoring: r, pieces: map[packID][]piece{}, unwritten: make([]atomic.Int32, len(r.tree.Entries))}
	err := f.plan(ctx)
	if err == nil {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(parallel)
		for _, id := range f.packs {
			group.Go(func() error { return f.spread(ctx, source, id) })
		}
		err = group.Wait()
	}
	now := time.Now()
	for i, e := range r.tree.Entries {
		r.stamps[i] = r.stamps[i].settledBy(now)
		if f.unwritten[i].Load() > 0 {
			err = errors.Join(err, r.top.Remove(e.Path))
		}
	}
	return err
}

// plan makes the folders, symlinks and files, except for files that one write completes.
func (f *filling) plan(ctx context.Context) error {
	at := cursor{top: f.top}
	defer at.close()
	for i := range f.tree.Entries {
		e := &f.tree.Entries[i]
		if f.present[i] {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if len(e.chunks) != 1 {
			if err := f.create(&at, i); err != nil {
				return fmt.Errorf("create %q: %w", e.Path, err)
			}
		}
		var offset int64
		for j, chunk := range e.chunks {
			if f.pieces[*chunk.pack] == nil {
				f.packs = append(f.packs, *chunk.pack)
			}
			f.pieces[*chunk.pack] = append(f.pieces[*chunk.pack], piece{i, &e.chunks[j], offset})
			offset += int64(chunk.size)
		}
	}
	return nil
}

// exclusive makes it an error if two names are one file, as where case does not count.
const exclusive = os.O_CREATE | os.O_EXCL

func (f *filling) create(at *cursor, i int) error {
	e := &f.tree.Entries[i]
	dir, name, err := at.seek(e.Path)
	switch {
	case err != nil:
		return err
	case e.Mode.IsDir():
		return dir.Mkdir(name, 0o700)
	case e.Mode&fs.ModeSymlink != 0:
		return dir.Symlink(filepath.FromSlash(e.Target), name)
	}
	file, err := dir.OpenFile(name, os.O_WRONLY|exclusive, 0o600)
	if err != nil {
		return err
	}
	if f.unwritten[i].Store(int32(len(e.chunks))); len(e.chunks) == 0 {
		err = f.finish(file, i)
	}
	return errors.Join(err, file.Close())
}

// spread writes the chunks of one pack to their files.
func (f *filling) spread(ctx context.Context, source Source, id packID) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	pack, err := source.Get(ctx, id.String())
	if err != nil {
		return err
	}
	at := cursor{top: f.top}
	defer at.close()
	var plain []byte
	for _, p := range f.pieces[id] {
		if err := ctx.Err(); err != nil {
			return err
		}
		if plain, err = p.chunk.unpack(pack, plain); err == nil {
			err = f.write(&at, p, plain)
		}
		if err != nil {
			return fmt.Errorf("write %q: %w", f.tree.Entries[p.entry].Path, err)
		}
	}
	return nil
}

func (f *filling) write(at *cursor, p piece, plain []byte) error {
	e, unwritten := &f.tree.Entries[p.entry], &f.unwritten[p.entry]
	dir, name, err := at.seek(e.Path)
	if err != nil {
		return err
	}
	flags := os.O_WRONLY | syscall.O_NONBLOCK
	if len(e.chunks) == 1 {
		flags |= exclusive
	}
	file, err := dir.OpenFile(name, flags, 0o600)
	if err != nil {
		return err
	}
	if len(e.chunks) == 1 {
		unwritten.Store(1)
	}
	if _, err = file.WriteAt(plain, p.offset); err == nil && unwritten.Add(-1) == 0 {
		err = f.finish(file, p.entry)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		unwritten.Add(1)
	}
	return err
}

func (f *filling) finish(file *os.File, i int) error {
	if err := file.Chmod(f.tree.Entries[i].Mode); err != nil {
		return err
	}
	info, err := file.Stat()
	if err == nil {
		f.stamps[i] = stampOf(info)
	}
	return err
}
