package coding

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pinion/pinion/internal/sandbox"
)

const (
	// maxPathBytes is the longest path that Linux accepts.
	maxPathBytes = 4096

	separator = string(filepath.Separator)
	// asFolder, at the end of a path, makes opening a FIFO fail rather than block.
	asFolder = separator + "."
)

// findFolder returns the canonical path of a folder that can be opened.
func findFolder(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return "", err
	}
	root, err := os.OpenRoot(path + asFolder)
	if err != nil {
		return "", err
	}
	return path, root.Close()
}

var errMoved = errors.New("the path changed while it was being opened; try again")

// openBelow opens a canonical folder by way of base, and with create makes what is missing.
// It follows no link. os.Root alone would follow one that a command has just put in the
// way, to a place within base that is hidden or read-only.
func openBelow(base, dir string, create bool) (*os.Root, error) {
	rest, err := filepath.Rel(base, dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(base + asFolder)
	if rest == "." {
		return root, err
	}
	for name := range strings.SplitSeq(rest, separator) {
		if err != nil {
			break
		}
		parent := root
		root, err = openChild(parent, name, create)
		_ = parent.Close()
	}
	return root, err
}

func openChild(parent *os.Root, name string, create bool) (*os.Root, error) {
	named, err := parent.Lstat(name)
	if create && errors.Is(err, fs.ErrNotExist) {
		if err = parent.Mkdir(name, 0o777); err == nil || errors.Is(err, fs.ErrExist) {
			named, err = parent.Lstat(name)
		}
	}
	if err != nil {
		return nil, err
	}
	child, err := parent.OpenRoot(name + asFolder)
	if err != nil {
		return nil, err
	}
	if opened, err := child.Stat("."); err != nil || !os.SameFile(named, opened) {
		_ = child.Close()
		return nil, cmp.Or(err, errMoved)
	}
	return child, nil
}

// canonical returns the absolute path, free of links, that a model's path stands for.
// os.Root cannot do this, as it refuses absolute paths and links even to its inside.
// A link that changes after this call gains nothing, because openBelow follows none.
func (l *Local) canonical(ctx context.Context, path string) (string, error) {
	if err := interruption(ctx); err != nil {
		return "", err
	}
	if path == "" || len(path) > maxPathBytes || strings.ContainsRune(path, 0) {
		return "", fmt.Errorf("%w: the path is empty, too long or holds a NUL character; name a file", ErrInvalid)
	}
	// Taken as it stands, "~/x" would make a folder named "~", which is risky to remove.
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(path, "~/") {
		path = home + path[1:]
	}
	links := 0
	return followLinks(under(l.workspace, path), &links)
}

// A location is a canonical path within the boundary.
type location struct {
	path string
	// base is a folder of the boundary that holds it.
	base string
}

// locate returns where a model's path leads, if the file tools may have that access to it.
func (l *Local) locate(ctx context.Context, path string, want sandbox.Access) (location, error) {
	path, err := l.canonical(ctx, path)
	if err != nil {
		return location{}, err
	}
	if want == sandbox.Read && l.isOutput(path) {
		return location{path, filepath.Dir(path)}, nil
	}
	base, err := l.admit(ctx, path, want)
	return location{path, base}, err
}

// openParent opens the folder that holds the file, and returns the file's name in it.
func (at location) openParent(create bool) (dir *os.Root, name string, err error) {
	if len(at.path) == len(at.base) {
		return nil, "", ErrIsDirectory
	}
	dir, err = openBelow(at.base, filepath.Dir(at.path), create)
	return dir, filepath.Base(at.path), err
}

// open opens the regular file at that location for reading.
func (at location) open() (*os.File, error) {
	dir, name, err := at.openParent(false)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	return openRegular(dir, name, os.O_RDONLY)
}

// under does not clean the result, because "link/.." is the parent of the link's target.
func under(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + separator + path
}

// followLinks is like [filepath.EvalSymlinks] for a path that need not exist.
func followLinks(path string, links *int) (string, error) {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved, nil
	}
	dir, base := filepath.Split(strings.TrimRight(filepath.FromSlash(path), separator))
	if base == "" || dir == "" {
		return filepath.Clean(path), nil
	}
	dir, err := followLinks(dir, links)
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, base)
	if target, err := os.Readlink(path); err == nil {
		if *links++; *links > sandbox.MaxLinks {
			return "", fmt.Errorf("%w: the path's symbolic links form a loop; look at them with ls -l", ErrInvalid)
		}
		return followLinks(under(dir, target), links)
	}
	return path, nil
}

// withCode turns an error of the system into its code, if it has one.
func withCode(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return ErrNotFound
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return ErrPermission
	case errors.Is(err, syscall.EISDIR):
		return ErrIsDirectory
	case errors.Is(err, syscall.ENOTDIR):
		return ErrNotDirectory
	case errors.Is(err, syscall.ENAMETOOLONG):
		return fmt.Errorf("%w: a name in the path is too long; use a shorter one", ErrInvalid)
	}
	return withoutPath(err)
}

// withoutPath drops the system's wording of a path that the caller names anyway.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
