package coding

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/pinion/pinion/internal/sandbox"
)

// Open implements [Env].
func (l *Local) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	at, err := l.locate(ctx, path, sandbox.Read)
	if err != nil {
		return nil, err
	}
	file, err := at.open()
	if err != nil {
		return nil, withCode(err)
	}
	return file, nil
}

// maxReopens bounds the attempts at a file that is replaced again and again.
const maxReopens = 100

// openRegular opens a regular file in dir, and never one that a link leads to.
func openRegular(dir *os.Root, name string, flag int) (*os.File, error) {
	for range maxReopens {
		// Look first, because merely opening a FIFO or a device has effects.
		named, err := dir.Lstat(name)
		if err := mustBeRegular(named, err); err != nil {
			return nil, err
		}
		// The file may have become a FIFO or a link since.
		file, err := dir.OpenFile(name, flag|syscall.O_NONBLOCK, 0)
		if err != nil {
			return nil, err
		}
		if opened, err := file.Stat(); mustBeRegular(opened, err) == nil && os.SameFile(named, opened) {
			return file, nil
		}
		_ = file.Close()
	}
	return nil, errMoved
}

func mustBeRegular(info fs.FileInfo, err error) error {
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return ErrIsDirectory
	case !info.Mode().IsRegular():
		return ErrNotRegular
	}
	return nil
}

// WriteFile implements [Env]. The new content is on disk when it returns.
func (l *Local) WriteFile(ctx context.Context, path string, data []byte) error {
	at, err := l.locate(ctx, path, sandbox.Write)
	if err != nil {
		return err
	}
	// Such a path can only mean a folder, even one that does not exist yet.
	if _, base := filepath.Split(path); base == "" || base == "." || base == ".." {
		return ErrIsDirectory
	}
	dir, name, err := at.openParent(true)
	if err != nil {
		return withCode(err)
	}
	defer func() { _ = dir.Close() }()
	return withCode(replaceFile(dir, name, data))
}

// replaceFile replaces a file that lies directly in root.
func replaceFile(root *os.Root, name string, data []byte) error {
	old, err := root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	} else if err = mustBeRegular(old, err); err == nil {
		err = mustBeWritable(root, name)
	}
	if err != nil {
		return err
	}
	draft := ".pinion-" + rand.Text() + ".tmp"
	if err = writeDraft(root, draft, data, old); err == nil {
		err = root.Rename(draft, name)
	}
	if err != nil {
		_ = root.Remove(draft)
		return err
	}
	// The file has changed by now, and not every system can sync a folder.
	if dir, err := root.Open("."); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}

// mustBeWritable keeps a rename from replacing a file that is marked read-only.
func mustBeWritable(root *os.Root, name string) error {
	file, err := openRegular(root, name, os.O_WRONLY)
	if err == nil {
		return file.Close()
	}
	if errors.Is(err, syscall.ETXTBSY) {
		return nil // a running program can still be replaced
	}
	return err
}

// writeDraft writes a new file that takes after old, if there is one.
func writeDraft(root *os.Root, name string, data []byte, old fs.FileInfo) error {
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = 0o600 // the content may be private
	}
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil && old != nil {
		keepOwner(file, old)
		err = file.Chmod(old.Mode())
	}
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
