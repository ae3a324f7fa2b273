package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

// Restore makes the folder what the tree says, whatever it holds, and creates it if need be. It keeps
// files that are right already, and fetches each pack once. It removes all that the tree lacks,
// except, with keepLeftOut, what the next Take would leave out.
//
// After an error some files may be missing, but none that it wrote is wrong.
func (f *Folder) Restore(ctx context.Context, source Source, t *Tree, keepLeftOut bool) error {
	r := &restoring{
		Folder: f, state: state{t, make([]stamp, len(t.Entries))},
		old: f.previous(), keepLeftOut: keepLeftOut, present: make([]bool, len(t.Entries)), modeSet: make([]bool, len(t.Entries)),
	}
	f.last = state{}
	if err := r.run(ctx, source); err != nil {
		return fmt.Errorf("restore %s: %w", f.Dir, err)
	}
	f.last = r.state
	return nil
}

type restoring struct {
	*Folder
	state
	old         state
	keepLeftOut bool
	top         *os.Root
	started     time.Time

	// present tells for each entry that it is on disk, and modeSet for each folder that it has its mode.
	present, modeSet []bool
	// strays says that the folder has things that neither tree has.
	strays bool
}

func (r *restoring) run(ctx context.Context, source Source) (err error) {
	if err := r.tree.check(); err != nil {
		return err
	}
	for _, e := range r.tree.Entries {
		if runtime.GOOS == "windows" && (strings.Contains(e.Path, `\`) || !filepath.IsLocal(e.Path)) {
			return fmt.Errorf("%q is not a name that Windows allows", e.Path)
		}
	}
	if err := os.MkdirAll(r.Dir, 0o777); err != nil {
		return err
	}
	if info, err := os.Stat(r.Dir); err == nil && isLocked(info) {
		_ = os.Chmod(r.Dir, info.Mode()|0o700) // If this is needed and fails, so does what follows.
	}
	if r.top, err = os.OpenRoot(r.Dir); err != nil {
		return err
	}
	defer release(r.top)

	r.started = time.Now()
	if err := r.clear(ctx, r.top, ""); err != nil {
		return err
	}
	if err := r.fill(ctx, source); err != nil {
		return err
	}
	if err := r.sweep(ctx); err != nil {
		return err
	}
	at := cursor{top: r.top}
	defer at.close()
	for i, e := range slices.Backward(r.tree.Entries) {
		if e.Mode.IsDir() && !r.modeSet[i] {
			dir, name, err := at.seek(e.Path)
			if err == nil {
				err = dir.Chmod(name, e.Mode.Perm())
			}
			if err != nil {
				return fmt.Errorf("set the mode of %q: %w", e.Path, err)
			}
		}
	}
	return nil
}

func isLocked(folder fs.FileInfo) bool { return folder.Mode()&0o700 != 0o700 }

// clear removes what is in the way of the tree, and notes what is right already.
func (r *restoring) clear(ctx context.Context, dir *os.Root, dirPath string) error {
	infos, err := list(dir)
	if err != nil {
		return err
	}
	for _, info := range infos {
		if err := ctx.Err(); err != nil {
			return err
		}
		path := join(dirPath, info.Name())
		switch i, wanted := r.tree.index(path); {
		case !wanted && r.keepLeftOut && r.old.tree.Find(path) == nil:
			r.strays = true
		case wanted && info.IsDir() && r.tree.Entries[i].Mode.IsDir():
			r.present[i], r.modeSet[i] = true, info.Mode() == r.tree.Entries[i].Mode && !isLocked(info)
			err = r.clearFolder(ctx, dir, path, info)
		case wanted && r.isRight(ctx, dir, info, &r.tree.Entries[i]):
			r.present[i], r.stamps[i] = true, stampOf(info).settledBy(r.started)
		default:
			err = removeAll(dir, info.Name())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *restoring) clearFolder(ctx context.Context, dir *os.Root, path string, info fs.FileInfo) error {
	if isLocked(info) {
		if err := dir.Chmod(info.Name(), 0o700); err != nil {
			return err
		}
	}
	sub, err := openDir(dir, info.Name())
	if err != nil {
		return fmt.Errorf("open %q: %w", path, err)
	}
	defer release(sub)
	return r.clear(ctx, sub, path)
}

// isRight reports whether a file or symlink can stay. A file with the wrong mode is written
// anew, because it may be a hard link, and a chmod would reach the file's other names.
func (r *restoring) isRight(ctx context.Context, dir *os.Root, info fs.FileInfo, e *Entry) bool {
	if e.Target != "" {
		target, err := dir.Readlink(info.Name())
		return err == nil && filepath.ToSlash(target) == e.Target
	}
	if info.Mode() != e.Mode || info.Size() != e.Size {
		return false
	}
	if i, ok := r.old.tree.index(e.Path); ok && r.old.stamps[i].vouchesFor(info) {
		return r.old.tree.Entries[i].SameContent(e)
	}
	return holds(ctx, dir, info.Name(), e)
}

// sweep removes the strays that a Take would not leave out. It comes after the files are written,
// so that the tree's own ignore files decide, and goes again if it removed one that had a say.
func (r *restoring) sweep(ctx context.Context) error {
	for r.strays {
		r.strays = false
		s := scan{previous: r.state, omit: func(Omission) {}, visit: func(e Entry, _ stamp) error {
			if r.tree.Find(e.Path) != nil || e.Size > 0 && isUnreadable(r.top, e.Path) {
				return nil
			}
			if _, name := split(e.Path); name == ".gitignore" || name == ignoreFile || isInGit(e.Path) {
				r.strays = true
			}
			if err := removeAll(r.top, e.Path); err != nil || !e.Mode.IsDir() {
				return err
			}
			return fs.SkipDir
		}}
		if err := s.run(ctx, r.Folder, r.top); err != nil {
			return err
		}
	}
	return nil
}

// isUnreadable is what a scan cannot tell: a Take leaves such a file out only once it has tried to open it.
func isUnreadable(top *os.Root, path string) bool {
	file, _, err := openFile(top, path)
	if err == nil {
		release(file)
	}
	return errors.Is(err, fs.ErrPermission)
}
