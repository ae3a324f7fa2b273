package snapshot

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// errReplaced says that a name no longer has the kind of thing that it had a moment ago.
var errReplaced = errors.New("it was replaced")

func release(readOnly io.Closer) { _ = readOnly.Close() }

// openAs opens name if it has that type. os.Root follows symlinks that stay inside it, so this
// makes sure afterwards that what it opened is what has the name, and tries again if it is not.
func openAs[T io.Closer](dir *os.Root, name string, typ fs.FileMode, open func() (T, error), stat func(T) (fs.FileInfo, error)) (none T, _ fs.FileInfo, err error) {
	for range 8 {
		var opened T
		var info fs.FileInfo
		if opened, err = open(); err == nil {
			if info, err = stat(opened); err != nil {
				release(opened)
			}
		}
		named, namedErr := dir.Lstat(name)
		if err == nil {
			if namedErr == nil && named.Mode().Type() == typ && info.Mode().Type() == typ && os.SameFile(info, named) {
				return opened, info, nil
			}
			release(opened)
			err = errReplaced
		}
		if errors.Is(namedErr, fs.ErrNotExist) || namedErr == nil && named.Mode().Type() != typ {
			return none, nil, errReplaced
		}
	}
	return none, nil, err
}

// openFile opens a regular file, and does not wait if a FIFO has taken its place.
func openFile(dir *os.Root, name string) (*os.File, fs.FileInfo, error) {
	open := func() (*os.File, error) { return dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) }
	return openAs(dir, name, 0, open, (*os.File).Stat)
}

// openDir opens a folder. Without the dot, it would wait if a FIFO has taken its place.
func openDir(dir *os.Root, name string) (*os.Root, error) {
	open := func() (*os.Root, error) { return dir.OpenRoot(name + "/.") }
	sub, _, err := openAs(dir, name, fs.ModeDir, open, func(r *os.Root) (fs.FileInfo, error) { return r.Lstat(".") })
	return sub, err
}

// list returns what a folder has, sorted by name.
func list(dir *os.Root) ([]fs.FileInfo, error) {
	file, err := dir.OpenFile(".", os.O_RDONLY|syscall.O_NONBLOCK, 0) // The flag spares Go four system calls.
	if err != nil {
		return nil, err
	}
	defer release(file)
	infos, err := file.Readdir(-1)
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	// A name that is removed and made again meanwhile can come twice.
	return slices.CompactFunc(infos, func(a, b fs.FileInfo) bool { return a.Name() == b.Name() }), err
}

// A cursor keeps the folder of the last path open, which spares its neighbours the walk from the top.
type cursor struct {
	top, dir *os.Root
	at       string
}

// seek returns the folder of path, and the name in it.
func (c *cursor) seek(path string) (_ *os.Root, name string, err error) {
	at, name := split(path)
	if at == "" {
		return c.top, name, nil
	}
	if c.dir == nil || c.at != at {
		c.close()
		c.at = at
		c.dir, err = openPath(c.top, at)
	}
	return c.dir, name, err
}

// openPath opens a folder one name at a time, so that it goes through no symlink.
func openPath(dir *os.Root, path string) (*os.Root, error) {
	name, rest, deeper := strings.Cut(path, "/")
	sub, err := openDir(dir, name)
	if err != nil || !deeper {
		return sub, err
	}
	defer release(sub)
	return openPath(sub, rest)
}

func (c *cursor) close() {
	if c.dir != nil {
		release(c.dir)
		c.dir = nil
	}
}

// holds reports whether a file of the size of e has its content too.
func holds(ctx context.Context, dir *os.Root, name string, e *Entry) bool {
	file, _, err := openFile(dir, name)
	if err != nil {
		return false
	}
	defer release(file)
	var buf []byte
	for _, chunk := range e.chunks {
		buf = slices.Grow(buf[:0], int(chunk.size))[:chunk.size]
		if _, err := io.ReadFull(file, buf); err != nil || sha256.Sum256(buf) != chunk.hash || ctx.Err() != nil {
			return false
		}
	}
	return true
}

// RemoveAll is os.RemoveAll for a folder that may have read-only folders in it.
func RemoveAll(dir string) error {
	if err := os.RemoveAll(dir); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	dir = filepath.Clean(dir)
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	defer release(parent)
	return removeAll(parent, filepath.Base(dir))
}

func removeAll(dir *os.Root, name string) error {
	if err := dir.RemoveAll(name); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if info, err := dir.Lstat(name); err == nil && info.IsDir() {
		unlockAll(dir, name)
	}
	return dir.RemoveAll(name)
}

// unlockAll makes folders writable as far as it can. The removal that follows reports what is left.
func unlockAll(dir *os.Root, name string) {
	_ = dir.Chmod(name, 0o700)
	sub, err := openDir(dir, name)
	if err != nil {
		return
	}
	defer release(sub)
	infos, _ := list(sub)
	for _, info := range infos {
		if info.IsDir() {
			unlockAll(sub, info.Name())
		}
	}
}
