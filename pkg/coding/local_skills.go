package coding

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/pinion/pinion/internal/sandbox"
	"github.com/pinion/pinion/pkg/skills"
)

// Brief returns the workspace's AGENTS.md and skills, and the skills of [LocalConfig.SkillDirs],
// as they are now. All that it has comes from files which Open can read.
func (l *Local) Brief(ctx context.Context, q skills.Query) *skills.Briefing {
	return skills.Source{Workspace: l.workspace, Folders: l.skillDirs, Files: skillFiles{local: l}}.Brief(ctx, q)
}

// withSkills returns view with the user's own skills readable. It looks each time, because
// skills come and go, and another worker of the pool may have been the one to list them.
func (l *Local) withSkills(ctx context.Context, view sandbox.View) sandbox.View {
	if len(l.skillDirs) == 0 {
		return view
	}
	view = view.Clone()
	allow := func(path string) (canonical string) {
		place, err := l.boundary.view.FindFixed(path)
		if err == nil && !sandbox.TooWide(place.Path) {
			view.Allow(place, sandbox.Read)
		}
		return place.Path
	}
	for _, dir := range l.skillDirs {
		allow(dir)
	}
	// A link opens only a valid skill, so that one in a downloaded skill cannot open the user's keys.
	own := skills.Source{Folders: l.skillDirs, Files: skillFiles{local: l, beyond: &view}}
	for _, skill := range own.Brief(ctx, skills.Query{}).Skills {
		allow(filepath.Dir(skill.Location))
		// Managers of dotfiles link each file of a skill by itself.
		if original := filepath.Dir(allow(skill.Location)); filepath.Base(original) == skill.Name {
			allow(original)
		}
	}
	return view
}

// skillFiles is the [skills.Files] of a Local. It follows the user's own links anywhere,
// and a path that the model could have laid out only as far as the read tool would.
type skillFiles struct {
	local *Local
	// beyond, if set, narrows a search to the user's own skills that this view lacks, so that few files are read.
	beyond *sandbox.View
}

var errTooWide = errors.New("the tools would have to see the whole home folder; keep skills in a folder of their own")

func (f skillFiles) locate(ctx context.Context, path string) (location, error) {
	place, err := f.local.boundary.view.FindFixed(path)
	switch {
	case err == nil && sandbox.TooWide(place.Path):
		return location{}, errTooWide
	case !errors.Is(err, sandbox.ErrNotFixed):
		return location{place.Path, filepath.Dir(place.Path)}, err
	case f.beyond != nil:
		return location{}, fs.ErrNotExist
	}
	return f.local.locate(ctx, path, sandbox.Read)
}

func (f skillFiles) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	at, err := f.locate(ctx, path)
	if err != nil {
		return nil, forUser(path, err)
	}
	if f.beyond != nil && filepath.Base(path) == "SKILL.md" {
		if access, _ := f.beyond.At(at.path); access >= sandbox.Read {
			return nil, fs.ErrNotExist
		}
	}
	file, err := at.open()
	if err != nil {
		return nil, forUser(path, err)
	}
	return file, nil
}

func (f skillFiles) List(ctx context.Context, path string, limit int) (string, []fs.DirEntry, error) {
	at, err := f.locate(ctx, path)
	if err != nil {
		return "", nil, forUser(path, err)
	}
	if info, err := os.Lstat(at.path); err == nil && !info.IsDir() {
		return "", nil, syscall.ENOTDIR // Not every system's error for it says so.
	}
	root, err := openBelow(at.base, at.path, false)
	if err != nil {
		return "", nil, forUser(path, err)
	}
	defer func() { _ = root.Close() }()
	dir, err := root.Open(".")
	if err != nil {
		return "", nil, forUser(path, err)
	}
	defer func() { _ = dir.Close() }()
	entries, err := dir.ReadDir(limit)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return at.path, entries, forUser(path, err)
}

// forUser words a failure for a warning. Only a path with nothing at all at it counts as missing.
func forUser(path string, err error) error {
	if err == nil {
		return nil
	}
	switch _, absent := os.Lstat(path); {
	case errors.Is(absent, fs.ErrNotExist):
		return fs.ErrNotExist
	case errors.Is(err, fs.ErrNotExist):
		return errors.New("it is a link to nothing; mend or remove it")
	case errors.Is(err, ErrNotRegular), errors.Is(err, ErrIsDirectory):
		return errors.New("it is not a regular file")
	}
	return withoutPath(err)
}
