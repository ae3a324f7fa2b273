package snapshot

import (
	"cmp"
	"io/fs"
	"slices"
	"strings"
)

const (
	maxEntries   = 250_000
	maxPath      = 4096
	maxOmissions = 100
)

// A Tree is the listing of a snapshot. Nobody changes it. The zero Tree is the empty folder.
type Tree struct {
	// Root is the snapshot's name, for Load.
	Root string
	// Folder is where the snapshot was taken, unless that Folder was Portable.
	Folder string
	// Entries are in the order of ComparePaths.
	Entries []Entry
	// Bytes is the size of all files.
	Bytes int64
	// LeftOut has up to a hundred of the LeftOutCount things that the snapshot lacks. Those that a pattern names give way to others.
	LeftOut      []Omission
	LeftOutCount int

	pages []page
}

// An Entry is a file, a folder or a symlink.
type Entry struct {
	// Path is relative, and has slashes on every system.
	Path string
	// Mode has the permission bits, and fs.ModeDir for a folder. For a symlink it is fs.ModeSymlink alone.
	Mode fs.FileMode
	// Size is that of a file, and Target is that of a symlink.
	Size   int64
	Target string

	chunks []ref
}

// An Omission is something that a snapshot lacks. A folder's Path ends with a slash.
type Omission struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// SameContent reports whether e and o have the same chunks and target. Equal files
// have the same chunks, unless one was stored in packs too small for the largest chunk.
func (e *Entry) SameContent(o *Entry) bool {
	return e.Target == o.Target && slices.EqualFunc(e.chunks, o.chunks, func(a, b ref) bool { return a.hash == b.hash })
}

// ComparePaths orders paths as a walk meets them: by bytes, with a folder's content right after the folder.
func ComparePaths(a, b string) int {
	for i := range min(len(a), len(b)) {
		switch {
		case a[i] == b[i]:
		case a[i] == '/':
			return -1
		case b[i] == '/':
			return 1
		default:
			return cmp.Compare(a[i], b[i])
		}
	}
	return cmp.Compare(len(a), len(b))
}

// Find returns the entry of a path, or nil.
func (t *Tree) Find(path string) *Entry {
	if i, ok := t.index(path); ok {
		return &t.Entries[i]
	}
	return nil
}

func (t *Tree) index(path string) (int, bool) {
	return slices.BinarySearchFunc(t.Entries, path, func(e Entry, path string) int { return ComparePaths(e.Path, path) })
}

// Only returns the entries that keep accepts, with their folders. The result is no snapshot, and has no Root.
func (t *Tree) Only(keep func(*Entry) bool) *Tree {
	part := &Tree{Folder: t.Folder, LeftOut: t.LeftOut, LeftOutCount: t.LeftOutCount}
	var waiting []Entry // the folders above this entry that are not in part yet
	for i, e := range t.Entries {
		for len(waiting) > 0 && !isBelow(e.Path, waiting[len(waiting)-1].Path) {
			waiting = waiting[:len(waiting)-1]
		}
		if waiting = append(waiting, e); keep(&t.Entries[i]) {
			part.Entries, waiting = append(part.Entries, waiting...), waiting[:0]
			part.Bytes += e.Size
		}
	}
	return part
}

// check makes sure that writing the entries in order stays in the folder, and goes through no symlink.
func (t *Tree) check() error {
	above := []string{""}
	for i := range t.Entries {
		e := &t.Entries[i]
		dir, name := split(e.Path)
		for len(above) > 0 && above[len(above)-1] != dir {
			above = above[:len(above)-1]
		}
		switch {
		case name == "" || name == "." || name == ".." || e.Path[0] == '/' || !isPlain(e.Path):
			return damaged("%.200q is not a path inside a folder", e.Path)
		case i > 0 && ComparePaths(t.Entries[i-1].Path, e.Path) >= 0:
			return damaged("%q is listed twice or out of order", e.Path)
		case len(above) == 0:
			return damaged("%q is not in a listed folder", e.Path)
		case !e.isWellFormed():
			return damaged("the mode, size and target of %q do not agree", e.Path)
		case e.Mode.IsDir():
			above = append(above, e.Path)
		}
	}
	return nil
}

func (e *Entry) isWellFormed() bool {
	switch e.Mode &^ fs.ModePerm {
	case 0:
		return e.Target == "" && e.Size == sizeOf(e.chunks)
	case fs.ModeDir:
		return e.Target == "" && e.Size == 0 && len(e.chunks) == 0
	case fs.ModeSymlink:
		return e.Target != "" && isPlain(e.Target) && e.Size == 0 && len(e.chunks) == 0
	}
	return false
}

func isPlain(path string) bool { return len(path) <= maxPath && !strings.Contains(path, "\x00") }

func isBelow(path, dir string) bool {
	return len(path) > len(dir) && path[len(dir)] == '/' && strings.HasPrefix(path, dir)
}

// split and join use "" for the top folder, and clean nothing.
func split(path string) (dir, name string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}

func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}
