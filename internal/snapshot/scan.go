package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// A scan lists what a snapshot of a folder would have. It stores nothing.
type scan struct {
	ctx     context.Context
	started time.Time
	maxFile int64
	hidden  hidden

	previous state
	next     int // the first entry of previous that the walk has not passed

	// visit gets each entry in order. A file has its chunks only if it is known not to have changed.
	// It may return fs.SkipDir for a folder.
	visit func(e Entry, st stamp) error
	omit  func(Omission)
}

func (s *scan) run(ctx context.Context, f *Folder, top *os.Root) error {
	s.ctx, s.started = ctx, time.Now()
	s.maxFile, s.hidden = limit(f.Rules.MaxFile, DefaultMaxFile), findHidden(f.Dir, f.Rules.Hidden)
	infos, err := list(top)
	if err != nil {
		return err
	}
	return s.walk(top, "", infos, newScope(top, f.Rules))
}

// walk goes through what a folder has. In a .git there is no scope.
func (s *scan) walk(dir *os.Root, dirPath string, infos []fs.FileInfo, outer *scope) error {
	if outer != nil {
		outer = outer.enter(dirPath, infos)
	}
	for _, info := range infos {
		if err := s.ctx.Err(); err != nil {
			return err
		}
		path, in := join(dirPath, info.Name()), outer
		if info.Name() == ".git" {
			in = nil
		}
		reason, err := s.meet(dir, path, info, in)
		if err != nil {
			return err
		}
		if reason != "" {
			if info.IsDir() {
				path += "/"
			}
			s.omit(Omission{path, reason})
		}
	}
	return nil
}

// meet visits one thing and all below it, or returns the reason to leave it out.
func (s *scan) meet(dir *os.Root, path string, info fs.FileInfo, in *scope) (reason string, err error) {
	old, oldStamp := s.known(path)
	switch {
	case s.hidden.has(path, info):
		return ReasonHidden, nil
	case len(path) > maxPath:
		return ReasonLongPath, nil
	case in != nil && (old == nil || old.Mode.IsDir() != info.IsDir()):
		if reason := in.leavesOut(path, info.IsDir()); reason != "" {
			return reason, nil
		}
	}
	e := Entry{Path: path, Mode: info.Mode() & (fs.ModeType | fs.ModePerm)}
	if old != nil {
		e.Path = old.Path // The trees share it.
	}
	switch e.Mode.Type() {
	case fs.ModeDir:
		return s.meetFolder(dir, info.Name(), e, in)
	case fs.ModeSymlink:
		target, err := dir.Readlink(info.Name())
		if errors.Is(err, syscall.EINVAL) {
			err = errReplaced
		}
		if err != nil {
			return excuse(path, err)
		}
		return "", s.visit(Entry{Path: e.Path, Mode: fs.ModeSymlink, Target: filepath.ToSlash(target)}, stamp{})
	case 0:
		e.Size = info.Size()
		tooLarge := in != nil && e.Size > s.maxFile
		if old != nil && old.Mode.IsRegular() && old.Size == e.Size && (oldStamp.vouchesFor(info) || tooLarge && holds(s.ctx, dir, info.Name(), old)) {
			e.chunks = old.chunks
		} else if tooLarge {
			return ReasonTooLarge, s.ctx.Err()
		}
		return "", s.visit(e, stampOf(info).settledBy(s.started))
	}
	return ReasonSpecial, nil
}

func (s *scan) meetFolder(dir *os.Root, name string, e Entry, in *scope) (reason string, err error) {
	sub, err := openDir(dir, name)
	if err != nil {
		return excuse(e.Path, err)
	}
	defer release(sub)
	infos, err := list(sub)
	if err != nil {
		return excuse(e.Path, err)
	}
	if err := s.visit(e, stamp{}); errors.Is(err, fs.SkipDir) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return "", s.walk(sub, e.Path, infos, in)
}

// known returns what the previous snapshot has at a path. Paths are asked for in order.
func (s *scan) known(path string) (*Entry, stamp) {
	for entries := s.previous.tree.Entries; s.next < len(entries); s.next++ {
		if e := &entries[s.next]; e.Path == path {
			s.next++
			return e, s.previous.stamps[s.next-1]
		} else if ComparePaths(e.Path, path) > 0 {
			break
		}
	}
	return nil, stamp{}
}

// excuse says what becomes of a thing that could not be opened. A fault that may pass,
// such as a lack of descriptors, fails the snapshot instead of thinning it.
func excuse(path string, err error) (reason string, _ error) {
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, errReplaced), errors.Is(err, syscall.ENOTDIR):
		return reasonGone, nil
	case errors.Is(err, fs.ErrPermission):
		return ReasonUnreadable, nil
	}
	return "", fmt.Errorf("read %q: %w", path, err)
}

func isInGit(path string) bool { return strings.Contains("/"+path+"/", "/.git/") }
