package coding

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/pinion/pinion/pkg/tool"
)

// Older saved output is deleted to keep within these.
const (
	maxKeptOutputs     = 200
	maxKeptOutputBytes = 512 << 20
)

// CreateOutput implements [Env].
func (l *Local) CreateOutput(ctx context.Context) (path string, file io.WriteCloser, err error) {
	if err := interruption(ctx); err != nil {
		return "", nil, err
	}
	var created *os.File
	dir, err := l.state.ensure(outputFolder)
	if err == nil {
		pruneOutputs(dir)
		created, err = os.CreateTemp(dir, outputPatternOf(tool.CallFrom(ctx).Session))
	}
	if err != nil {
		return "", nil, fmt.Errorf("%w; give the worker a state folder that it can write to", err)
	}
	return created.Name(), created, nil
}

const outputPattern = "bash-*.log"

// outputPatternOf has a hash of the session's id, which may be long, or the start of another.
func outputPatternOf(session string) string {
	return fmt.Sprintf("bash-%.6x-*.log", sha256.Sum256([]byte(session)))
}

// ForgetOutput removes the saved output of a session's calls from a [LocalConfig.StateDir], whatever their workspace.
//
// Wiring for pinion delete and prune.
func ForgetOutput(stateDir, session string) error {
	return removeMatches(stateDir, "*/"+outputFolder+"/"+outputPatternOf(session))
}

// ForgetOutput removes the saved output of a session's calls.
func (l *Local) ForgetOutput(session string) error {
	return removeMatches(l.state.outputDir(), outputPatternOf(session))
}

// removeMatches finds nothing if dir is empty.
func removeMatches(dir, pattern string) error {
	names, err := fs.Glob(os.DirFS(dir), pattern)
	for _, name := range names {
		if failure := os.Remove(filepath.Join(dir, name)); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// pruneOutputs makes room for one more. It ignores errors, since another worker may be pruning the same folder.
func pruneOutputs(dir string) {
	entries, _ := os.ReadDir(dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && isOutputName(entry.Name()) {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var size int64
	for i, file := range files {
		if size += file.Size(); size+maxSavedBytes > maxKeptOutputBytes || i+1 >= maxKeptOutputs {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}

func isOutputName(name string) bool {
	matched, _ := filepath.Match(outputPattern, name)
	return matched
}

// isOutput reports whether a canonical path names this workspace's saved output.
func (l *Local) isOutput(path string) bool {
	return filepath.Dir(path) == l.state.outputDir() && isOutputName(filepath.Base(path))
}
