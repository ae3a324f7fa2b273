//go:build unix

package snapshot_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pinion/pinion/internal/snapshot"
	st "github.com/pinion/pinion/internal/snapshot/snapshottest"
)

func TestRandomTreesRoundTrip(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		store := st.NewStore()
		store.PackSize = rapid.SampledFrom([]int{1_000_000, 100_000, 4096}).Draw(t, "room")
		f, files := folder(t, nil), st.Files{}
		roots, taken := []string{""}, map[string]st.Files{"": {}}
		for range rapid.IntRange(2, 8).Draw(t, "steps") {
			next := files.Edited(t)
			change(t, f.Dir, files, next)
			files = next
			if rapid.IntRange(0, 2).Draw(t, "step") < 2 {
				root := take(t, f, store).Root
				roots, taken[root] = append(roots, root), files
			} else {
				root := rapid.SampledFrom(roots).Draw(t, "root")
				if rapid.Bool().Draw(t, "forget") {
					f = &snapshot.Folder{Dir: f.Dir, Portable: true}
				}
				tree, err := snapshot.Load(t.Context(), store, root)
				must(t, err)
				must(t, f.Restore(t.Context(), store, tree, rapid.Bool().Draw(t, "keepLeftOut")))
				files = taken[root]
				st.Read(t, f.Dir).Want(t, files)
			}
			store.ResetCounts()
			if before := f.Tree().Root; take(t, f, store).Root != before || store.Puts > 0 {
				t.Fatalf("without a change: root = %s after %d puts, want %s after none", f.Tree().Root, store.Puts, before)
			}
		}
		for _, root := range roots[1:] {
			needed := st.NewStore()
			packs, err := snapshot.PacksOf(t.Context(), store, []string{root})
			must(t, err)
			for _, id := range packs {
				needed.Packs[id] = store.Packs[id]
			}
			filesOf(t, needed, root).Want(t, taken[root])
		}
		untar(t, store, f.Tree()).Want(t, files)
	})
}

// change makes one set of files of another, as commands would: it touches only what differs, and edits files in place.
func change(t *rapid.T, dir string, from, to st.Files) {
	differing := st.Files{}
	for _, path := range from.Paths() {
		if from[path].Mode.IsDir() {
			must(t, os.Chmod(filepath.Join(dir, path), 0o700))
		}
	}
	for path, old := range from {
		if parent := filepath.Dir(path); parent != "." && !to[parent].Mode.IsDir() {
			continue
		}
		switch node, stays := to[path]; {
		case stays && node == old, node.Mode.IsDir() && old.Mode.IsDir():
		case stays && node.Mode.IsRegular() && old.Mode.IsRegular():
			must(t, os.Chmod(filepath.Join(dir, path), 0o600))
		default:
			must(t, os.RemoveAll(filepath.Join(dir, path)))
		}
	}
	for path, node := range to {
		if old, was := from[path]; !was || node != old || node.Mode.IsDir() {
			differing[path] = node
		}
	}
	differing.Write(t, dir)
}

func untar(t tb, source snapshot.Source, tree *snapshot.Tree) st.Files {
	var buf bytes.Buffer
	must(t, tree.WriteTar(t.Context(), &buf, source, time.Unix(1e9, 0)))
	files, archive := st.Files{}, tar.NewReader(&buf)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		data, err := io.ReadAll(archive)
		must(t, err)
		node := st.Node{Mode: header.FileInfo().Mode(), Data: string(data)}
		if header.Typeflag == tar.TypeSymlink {
			node = st.Link(header.Linkname)
		}
		files[strings.TrimSuffix(header.Name, "/")] = node
	}
}

func TestListingLargerThanAPackRoundTrips(t *testing.T) {
	t.Parallel()
	files, store := numbered(300), st.NewStore()
	files["large"] = st.File(st.Noise(1, 19<<20)) // Even the list of the pieces of its page needs two packs.
	store.PackSize = 4096
	filesOf(t, store, take(t, folder(t, files), store).Root).Want(t, files)
}

func TestReadOnlyFoldersAreReplacedAndRemoved(t *testing.T) {
	t.Parallel()
	locked := st.Node{Mode: fs.ModeDir | 0o500}
	want := st.Files{"d": locked, "d/e": locked, "d/e/large": {Mode: 0o400, Data: st.Noise(1, 600_000)}, "d/small": {Mode: 0o444, Data: "new"}}
	store := st.NewStore()
	root := take(t, folder(t, want), store).Root

	shut := st.Node{Mode: fs.ModeDir}
	f := folder(t, st.Files{"d": shut, "d/small": {Data: "old"}, "d/x": shut, "d/x/y": locked, "d/x/y/z": st.File("")})
	must(t, os.Chmod(f.Dir, 0))
	must(t, restore(t, f, store, root))
	st.Read(t, f.Dir).Want(t, want)

	must(t, snapshot.RemoveAll(f.Dir))
	if _, err := os.Lstat(f.Dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("after RemoveAll: %v, want no folder", err)
	}
}

func TestSetuidIsDropped(t *testing.T) {
	t.Parallel()
	f, store := folder(t, st.Files{"x": {Mode: fs.ModeSetuid | 0o755, Data: "x"}}), st.NewStore()
	must(t, restore(t, f, store, take(t, f, store).Root))
	st.Read(t, f.Dir).Want(t, st.Files{"x": {Mode: 0o755, Data: "x"}})
}

func TestOnlyKeepsTheFoldersAbove(t *testing.T) {
	t.Parallel()
	store := st.NewStore()
	tree := take(t, folder(t, st.Files{"a/b/keep": st.File("1"), "a/b/x": st.File("2"), "a/c/x": st.File("3"), "a/keep": st.File("4"), "z/x": st.File("5")}), store)
	part, f := tree.Only(func(e *snapshot.Entry) bool { return strings.HasSuffix(e.Path, "keep") }), folder(t, nil)
	must(t, f.Restore(t.Context(), store, part, false))
	want := st.Files{"a": st.Dir(), "a/b": st.Dir(), "a/b/keep": st.File("1"), "a/keep": st.File("4")}
	st.Read(t, f.Dir).Want(t, want)
	filesOf(t, store, take(t, f, store).Root).Want(t, want)
}

func TestRootNamesItsFolderUnlessPortable(t *testing.T) {
	t.Parallel()
	f, store := folder(t, numbered(1)), st.NewStore()
	for _, want := range []string{"", f.Dir} {
		f.Portable = want == ""
		tree, err := snapshot.Load(t.Context(), store, take(t, f, store).Root)
		if must(t, err); tree.Folder != want {
			t.Errorf("Folder = %q, want %q", tree.Folder, want)
		}
	}
}
