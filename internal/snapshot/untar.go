package snapshot

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// ErrBadArchive says that [Untar] was given something else than a tar archive of one folder.
var ErrBadArchive = errors.New("the tar archive cannot be used")

// Untar unpacks an archive, which may be gzipped, into an empty folder, and writes nothing outside that.
// It fails with [ErrTooLarge] once the files have more than limit bytes, or are more than a snapshot can list.
func Untar(ctx context.Context, r io.Reader, dir string, limit int64) error {
	in := bufio.NewReader(r)
	r = in
	switch magic, err := in.Peek(2); {
	case err != nil:
		return fmt.Errorf("%w: it is empty", ErrBadArchive)
	case string(magic) == "\x1f\x8b":
		if r, err = gzip.NewReader(in); err != nil {
			return fmt.Errorf("%w: %w", ErrBadArchive, err)
		}
	}
	top, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer release(top)
	u := &unpacking{top: top, archive: tar.NewReader(r), modes: map[string]fs.FileMode{".": fs.ModeDir}}
	for size, headers := int64(0), 0; ctx.Err() == nil; headers++ {
		header, err := u.archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return u.finish(r)
		case err != nil:
			return fmt.Errorf("%w: %w", ErrBadArchive, err)
		case header.Size > limit-size || max(headers, len(u.modes)) > maxEntries:
			return fmt.Errorf("%w: an archive may unpack to %d MiB and %d entries", ErrTooLarge, limit>>20, maxEntries)
		}
		size += max(0, header.Size)
		if err := u.add(header); err != nil {
			return fmt.Errorf("%w: %.200q: %w", ErrBadArchive, header.Name, err)
		}
	}
	return ctx.Err()
}

type unpacking struct {
	top     *os.Root
	archive *tar.Reader
	// modes has all that is on disk, and folders has those in the order in which they were made.
	modes   map[string]fs.FileMode
	folders []string
}

func (u *unpacking) add(h *tar.Header) error {
	name, mode := path.Clean(h.Name), fs.FileMode(h.Mode&0o777)
	switch _, taken := u.modes[name]; {
	case h.Typeflag == tar.TypeXGlobalHeader:
		return nil
	case !filepath.IsLocal(name) || len(name) > maxPath:
		return errors.New("it is no path within the folder")
	case h.Typeflag == tar.TypeDir:
		err := u.folder(name)
		u.modes[name] = fs.ModeDir | mode
		return err
	case taken:
		return errors.New("the archive has it twice")
	}
	if err := u.folder(path.Dir(name)); err != nil {
		return err
	}
	switch u.modes[name] = mode; h.Typeflag {
	case tar.TypeSymlink:
		return u.top.Symlink(h.Linkname, name)
	case tar.TypeLink:
		return u.top.Link(h.Linkname, name)
	case tar.TypeReg, tar.TypeGNUSparse:
		file, err := u.top.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, u.archive)
		return cmp.Or(err, file.Chmod(mode), file.Close())
	}
	return errors.New("it is no file, folder or link")
}

// folder makes one and its parents, so that nothing is written through a link.
func (u *unpacking) folder(name string) error {
	if mode, made := u.modes[name]; mode.IsDir() {
		return nil
	} else if made {
		return fmt.Errorf("%.200q is no folder", name)
	}
	if err := u.folder(path.Dir(name)); err != nil {
		return err
	}
	u.modes[name], u.folders = fs.ModeDir|0o755, append(u.folders, name)
	return u.top.Mkdir(name, 0o700)
}

// finish reads the padding, at whose end gzip checks its sum, and gives the folders their modes.
func (u *unpacking) finish(rest io.Reader) error {
	if _, err := io.Copy(io.Discard, io.LimitReader(rest, 1<<20)); err != nil {
		return fmt.Errorf("%w: %w", ErrBadArchive, err)
	}
	for _, name := range slices.Backward(u.folders) {
		if err := u.top.Chmod(name, u.modes[name].Perm()); err != nil {
			return err
		}
	}
	return nil
}
