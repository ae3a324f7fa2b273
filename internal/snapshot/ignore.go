package snapshot

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/git-pkgs/gitignore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	ignoreFile    = ".pinionignore"
	maxIgnoreFile = 1 << 20

	// caches are folders that a tool makes again.
	caches = "node_modules/\n__pycache__/\n.venv/\n.tox/\n.nox/\n.mypy_cache/\n.pytest_cache/\n.ruff_cache/\n.gradle/\n.next/\n.turbo/\n.parcel-cache/"
)

// A scope has the patterns that apply in a folder. Most scans meet no new path, so it reads nothing until it is asked.
type scope struct {
	top *os.Root
	// sources are in rising precedence, and overrides come after them.
	sources, overrides []patterns
	repositories       []repository
	matcher            *gitignore.Matcher
}

type patterns struct {
	dir, reason string
	text        func() []byte
}

type repository struct {
	dir     string
	tracked func() []string
}

func newScope(top *os.Root, rules Rules) *scope {
	s := &scope{top: top}
	s.sources = []patterns{{reason: ReasonCache, text: func() []byte { return []byte(caches) }}}
	s.overrides = []patterns{
		{reason: ReasonIgnored, text: func() []byte { return []byte(strings.Join(rules.LeaveOut, "\n")) }},
		s.file("", func() string { return ignoreFile }),
	}
	return s
}

// enter returns the scope of a folder that has these things in it.
func (s *scope) enter(dir string, infos []fs.FileInfo) *scope {
	has := func(name string) bool {
		return slices.ContainsFunc(infos, func(info fs.FileInfo) bool { return info.Name() == name })
	}
	isRepository, hasPatterns := has(".git"), has(".gitignore")
	if !isRepository && !hasPatterns {
		return s
	}
	inner := &scope{top: s.top, sources: slices.Clip(s.sources), overrides: s.overrides, repositories: slices.Clip(s.repositories)}
	if isRepository {
		inner.sources = append(inner.sources, s.file(dir, func() string { return s.gitDir(dir) + "/info/exclude" }))
		tracked := sync.OnceValue(func() []string { return trackedPaths(s.read(s.gitDir(dir)+"/index", maxIndex)) })
		inner.repositories = append(inner.repositories, repository{dir, tracked})
	}
	if hasPatterns {
		inner.sources = append(inner.sources, s.file(dir, func() string { return join(dir, ".gitignore") }))
	}
	return inner
}

// leavesOut returns the reason to leave a path out, or "".
func (s *scope) leavesOut(path string, isDir bool) string {
	if s.matcher == nil {
		s.matcher = gitignore.New("")
		for _, p := range slices.Concat(s.sources, s.overrides) {
			s.matcher.AddPatternsWithSource(p.text(), p.dir, p.reason)
		}
	}
	spelled := path
	if isDir {
		spelled += "/"
	}
	match := s.matcher.MatchDetail(spelled)
	if !match.Ignored || slices.ContainsFunc(s.repositories, func(r repository) bool { return r.tracks(path) }) {
		return ""
	}
	return match.Source
}

// tracks reports whether git tracks the path, or something below it.
func (r repository) tracks(path string) bool {
	path = strings.TrimPrefix(path[len(r.dir):], "/")
	tracked := r.tracked()
	_, found := slices.BinarySearch(tracked, path)
	i, _ := slices.BinarySearch(tracked, path+"/")
	return found || i < len(tracked) && isBelow(tracked[i], path)
}

// gitDir returns where the repository of dir is. A submodule has a file that says so.
func (s *scope) gitDir(dir string) string {
	if link, ok := bytes.CutPrefix(s.read(join(dir, ".git"), maxPath), []byte("gitdir: ")); ok {
		return path.Join(dir, string(bytes.TrimSpace(link)))
	}
	return join(dir, ".git")
}

func (s *scope) file(dir string, path func() string) patterns {
	return patterns{dir: dir, reason: ReasonIgnored, text: sync.OnceValue(func() []byte {
		text := s.read(path(), maxIgnoreFile)
		if len(text) == maxIgnoreFile {
			text = text[:bytes.LastIndexByte(text, '\n')+1] // Half a pattern could match too much.
		}
		text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
		return text
	})}
}

// read returns the start of a file. As in git, one that cannot be read has no say.
func (s *scope) read(path string, limit int64) []byte {
	file, info, err := openFile(s.top, path)
	if err != nil {
		return nil
	}
	defer release(file)
	data := make([]byte, min(info.Size(), limit))
	if _, err := io.ReadFull(file, data); err != nil {
		return nil
	}
	return data
}
