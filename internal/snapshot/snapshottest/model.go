package snapshottest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// TB is what testing.TB and rapid.T have in common.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A Node is a file with its content, a symlink with its target, or a folder.
type Node struct {
	Mode fs.FileMode
	Data string
}

// File, Link and Dir return nodes with the usual modes.
func File(content string) Node { return Node{0o644, content} }
func Link(target string) Node  { return Node{fs.ModeSymlink, target} }
func Dir() Node                { return Node{Mode: fs.ModeDir | 0o755} }

func (n Node) String() string {
	if len(n.Data) > 60 {
		return fmt.Sprintf("%v %d bytes, %.4x", n.Mode, len(n.Data), sha256.Sum256([]byte(n.Data)))
	}
	return fmt.Sprintf("%v %q", n.Mode, n.Data)
}

// Files are what a folder has, by path. They share no code with snapshots, and so can judge them.
type Files map[string]Node

// Paths returns the paths, sorted.
func (f Files) Paths() []string { return slices.Sorted(maps.Keys(f)) }

// Write adds the files to dir, with any folders that they need.
func (f Files) Write(t TB, dir string) {
	t.Helper()
	for _, path := range f.Paths() {
		node, name := f[path], filepath.Join(dir, path)
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		switch node.Mode.Type() {
		case fs.ModeDir:
			must(t, os.MkdirAll(name, 0o755))
		case fs.ModeSymlink:
			must(t, os.Symlink(node.Data, name))
		default:
			must(t, os.WriteFile(name, []byte(node.Data), 0o600))
		}
	}
	for _, path := range slices.Backward(f.Paths()) {
		if mode := f[path].Mode; mode.Type() != fs.ModeSymlink {
			must(t, os.Chmod(filepath.Join(dir, path), mode))
		}
	}
}

// Read returns what dir has.
func Read(t TB, dir string) Files {
	t.Helper()
	files := Files{}
	must(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == dir {
			return err
		}
		node := Node{Mode: info.Mode()}
		switch info.Mode().Type() {
		case fs.ModeSymlink:
			node.Mode = fs.ModeSymlink
			node.Data, err = os.Readlink(name)
		case 0:
			var data []byte
			data, err = os.ReadFile(name)
			node.Data = string(data)
		}
		files[filepath.ToSlash(name[len(dir)+1:])] = node
		return err
	}))
	return files
}

// Want fails the test unless f is want.
func (f Files) Want(t TB, want Files) {
	t.Helper()
	both := maps.Clone(f)
	maps.Copy(both, want)
	var wrong []string
	for _, path := range both.Paths() {
		got, has := f[path]
		switch node, wanted := want[path]; {
		case !has:
			wrong = append(wrong, fmt.Sprintf("%q is missing, want %v", path, node))
		case !wanted:
			wrong = append(wrong, fmt.Sprintf("%q = %v, want nothing", path, got))
		case got != node:
			wrong = append(wrong, fmt.Sprintf("%q = %v, want %v", path, got, node))
		}
	}
	if len(wrong) > 0 {
		t.Fatalf("%s", strings.Join(wrong, "\n"))
	}
}

func must(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
