package skills

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/git-pkgs/gitignore"
)

const (
	skillFile = "SKILL.md"

	maxSkills = 500
	// maxEntries and maxDepth bound the search of each folder of skills.
	maxEntries    = 10_000
	maxDepth      = 8
	maxIgnoreFile = 64 << 10
)

// ignoreFiles are in the order in which they apply, so that .ignore can take back a rule of .gitignore.
var ignoreFiles = []string{".gitignore", ".ignore"}

// A walk goes through one folder of skills. Its paths are relative to root, with forward slashes.
type walk struct {
	*briefer
	root    string
	ignored *gitignore.Matcher
	entries int
}

func (b *briefer) search(ctx context.Context, root string) {
	// A matcher without a root reads no file by itself.
	w := &walk{briefer: b, root: root, ignored: gitignore.New("")}
	if err := w.visit(ctx, ""); errors.Is(err, errCrowded) {
		b.warn(root, "the search for skills ended after %d files and folders; move the others out, or list their folders in .ignore", maxEntries)
	} else if errors.Is(err, errFull) {
		b.warn(root, "some of its skills are left out, because at most %d can be loaded; remove some, or list them in .ignore", maxSkills)
	}
}

var (
	errCrowded = errors.New("too many entries")
	errFull    = errors.New("too many skills")
)

func (w *walk) abs(rel string) string { return filepath.Join(w.root, filepath.FromSlash(rel)) }

// visit fails only if the whole walk must end.
func (w *walk) visit(ctx context.Context, dir string) error {
	entries, err := w.list(ctx, dir)
	if err != nil {
		return err
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	for _, name := range ignoreFiles {
		if has(name) {
			w.readIgnoreFile(ctx, dir, name)
		}
	}
	if file := path.Join(dir, skillFile); has(skillFile) && !w.ignored.MatchPath(file, false) {
		if len(w.Skills) == maxSkills {
			return errFull
		}
		// What lies below a skill is its own. A stray SKILL.md at the top must not hide all the others, though.
		if w.load(ctx, w.abs(file)); dir != "" {
			return ctx.Err()
		}
	}
	for _, entry := range entries {
		name, rel := entry.Name(), path.Join(dir, entry.Name())
		isFolder := entry.IsDir() || entry.Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0 // A junction is irregular.
		switch {
		case name == skillFile, name == "node_modules", strings.HasPrefix(name, "."):
		case strings.EqualFold(name, skillFile) && !w.ignored.MatchPath(rel, false):
			w.warn(w.abs(rel), "skill not loaded: name the file %s", skillFile)
		case !isFolder || w.ignored.MatchPath(rel, true):
		case strings.Count(rel, "/") == maxDepth:
			w.warn(w.abs(rel), "not searched for skills, because it is more than %d folders deep", maxDepth)
		default:
			err = w.visit(ctx, rel)
		}
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	return nil
}

// list returns a folder's entries by name, or none if it has been visited or cannot be.
func (w *walk) list(ctx context.Context, dir string) ([]fs.DirEntry, error) {
	canonical, entries, err := w.files.List(ctx, w.abs(dir), maxEntries-w.entries+1)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case dir == "" && errors.Is(err, fs.ErrNotExist), dir != "" && errors.Is(err, syscall.ENOTDIR), w.visited[canonical]:
		return nil, nil
	case err != nil:
		w.warn(w.abs(dir), "not searched for skills: %v", err)
		return nil, nil
	}
	w.visited[canonical] = true
	if w.entries += len(entries); w.entries > maxEntries {
		return nil, errCrowded
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

func (w *walk) readIgnoreFile(ctx context.Context, dir, name string) {
	file := w.abs(path.Join(dir, name))
	if rules, err := w.readText(ctx, file, maxIgnoreFile); err != nil {
		w.warn(file, "its rules do not apply: %v", err)
	} else {
		w.ignored.AddPatterns([]byte(rules), dir)
	}
}
