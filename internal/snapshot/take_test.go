//go:build unix

package snapshot_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/snapshot"
	st "github.com/pinion/pinion/internal/snapshot/snapshottest"
)

func TestChangeCostsLittle(t *testing.T) {
	t.Parallel()
	large := st.Noise(1, 8<<20)
	files := numbered(2000)
	files["file1000.large"] = st.File(large)
	f, store := folder(t, files), st.NewStore()
	take(t, f, store)
	for _, c := range []struct {
		name   string
		change func()
		most   int
	}{
		{"one file of a flat folder", func() { st.Files{"file1000": st.File("new")}.Write(t, f.Dir) }, 25_000},
		{"a new first file", func() { st.Files{"a": st.File("first")}.Write(t, f.Dir) }, 25_000},
		{"an insertion in a large file", func() { st.Files{"file1000.large": st.File(large[:3<<20] + "new" + large[3<<20:])}.Write(t, f.Dir) }, 300_000},
		{"a moved file", func() { must(t, os.Rename(filepath.Join(f.Dir, "file1000.large"), filepath.Join(f.Dir, "moved"))) }, 40_000},
		{"a copy, after a restore elsewhere", func() {
			root := f.Tree().Root
			f = folder(t, nil)
			must(t, restore(t, f, store, root))
			st.Files{"z": st.Read(t, f.Dir)["moved"]}.Write(t, f.Dir)
		}, 25_000},
	} {
		c.change()
		store.ResetCounts()
		if take(t, f, store); store.Puts != 1 || store.PutBytes > c.most {
			t.Errorf("%s: stored %d bytes in %d packs, want at most %d in one", c.name, store.PutBytes, store.Puts, c.most)
		}
	}
	filesOf(t, store, f.Tree().Root).Want(t, st.Read(t, f.Dir))
}

func TestRestoreFetchesOnlyWhatItLacksAndEachPackOnce(t *testing.T) {
	t.Parallel()
	store := st.NewStore()
	store.PackSize = 20_000
	noise := st.Noise(1, 900_000)
	tree := take(t, folder(t, st.Files{"a": st.File(noise), "b": st.File("b"), "copy": st.File(noise)}), store)
	f := folder(t, nil)
	must(t, f.Restore(t.Context(), store, tree, false))
	if most := slices.Max(slices.Collect(maps.Values(store.Gets))); most != 1 {
		t.Errorf("a pack was fetched %d times, want once", most)
	}

	store.ResetCounts()
	st.Files{"b": st.File("B")}.Write(t, f.Dir)
	must(t, (&snapshot.Folder{Dir: f.Dir}).Restore(t.Context(), store, tree, false))
	if len(store.Gets) != 1 {
		t.Errorf("for one wrong file, %d packs were fetched, want one", len(store.Gets))
	}
}

func TestPacksOfListsWhatTheSnapshotsNeedAndNoMore(t *testing.T) {
	t.Parallel()
	f, store := folder(t, st.Files{"a": st.File("old")}), st.NewStore()
	first := take(t, f, store).Root
	st.Files{"a": st.File("new")}.Write(t, f.Dir)
	second := take(t, f, store).Root
	st.Files{"b": st.File("more")}.Write(t, f.Dir)
	third := take(t, f, store).Root
	for want, roots := range [][]string{{""}, {second, second}, {third}, {first, "", third}} {
		if packs, err := snapshot.PacksOf(t.Context(), store, roots); err != nil || len(packs) != want {
			t.Errorf("PacksOf(%q) = %v, %v, want %d packs", roots, packs, err, want)
		}
	}
}

func TestEditWithTheSameSizeAndTimeIsSeen(t *testing.T) {
	t.Parallel()
	f, store := folder(t, nil), st.NewStore()
	edit := func(i int) st.Files {
		files := st.Files{"x": st.File(fmt.Sprintf("%03d", i))}
		files.Write(t, f.Dir)
		must(t, os.Chtimes(filepath.Join(f.Dir, "x"), time.Unix(1e9, 0), time.Unix(1e9, 0)))
		return files
	}
	for i := range 20 {
		want := edit(i)
		root := take(t, f, store).Root
		filesOf(t, store, root).Want(t, want)
		// Some edits follow at once, and some after the stamp has come to be trusted.
		for i%5 == 0 && !f.Trusts("x") {
			take(t, f, store)
		}
		if i%2 == 0 {
			edit(999)
			must(t, restore(t, f, store, root))
			st.Read(t, f.Dir).Want(t, want)
		}
	}
}

// hookedSink calls a function before each Put.
type hookedSink struct {
	*st.Store
	before func() error
}

func (s hookedSink) Put(ctx context.Context, pack string, data []byte) error {
	if err := s.before(); err != nil {
		return err
	}
	return s.Store.Put(ctx, pack, data)
}

func TestTakeCanBeRepeatedAfterAnyPutFails(t *testing.T) {
	t.Parallel()
	files, refused := st.Files{"a": st.File(st.Noise(1, 20_000)), "b": st.File("b")}, errors.New("refused")
	for n := 1; ; n++ {
		f, store := folder(t, st.Files{"b": st.File("old")}), st.NewStore()
		store.PackSize = 4096
		before := take(t, f, store)
		files.Write(t, f.Dir)
		var puts atomic.Int32
		_, err := f.Take(t.Context(), hookedSink{store, func() error {
			if int(puts.Add(1)) == n {
				return refused
			}
			return nil
		}})
		if int(puts.Load()) < n {
			return
		}
		if !errors.Is(err, refused) || f.Tree() != before {
			t.Fatalf("put %d failed: Take = %v, want that error and the old tree", n, err)
		}
		filesOf(t, store, take(t, f, store).Root).Want(t, files)
	}
}

// roomHook calls a function between the scan and the reading of files, which is when Take asks for the room.
type roomHook struct {
	*st.Store
	between func()
}

func (s roomHook) Room() int {
	s.between()
	return s.Store.Room()
}

func TestCommandsMayChangeTheFolderDuringATake(t *testing.T) {
	t.Parallel()
	old := st.File("old")
	f := folder(t, st.Files{"gone": old, "fifo": old, "link": old, "grown": old, "huge": old, "d/x": old, "e/key": old, "secret/key": st.File("secret")})
	f.Rules = snapshot.Rules{Hidden: []string{"secret"}, MaxFile: 100}
	store := st.NewStore()
	tree := take(t, f, roomHook{store, func() {
		for _, name := range []string{"gone", "fifo", "link", "d", "e"} {
			must(t, os.RemoveAll(filepath.Join(f.Dir, name)))
		}
		must(t, syscall.Mkfifo(filepath.Join(f.Dir, "fifo"), 0o600))
		must(t, syscall.Mkfifo(filepath.Join(f.Dir, "d"), 0o600))
		st.Files{"link": st.Link("secret/key"), "e": st.Link("secret"), "grown": st.File("old and new"), "huge": st.File(strings.Repeat("x", 101))}.Write(t, f.Dir)
	}})
	filesOf(t, store, tree.Root).Want(t, st.Files{"d": st.Dir(), "e": st.Dir(), "grown": st.File("old and new")})
	filesOf(t, store, take(t, f, store).Root).Want(t, st.Files{"e": st.Link("secret"), "link": st.Link("secret/key"), "grown": st.File("old and new")})
}

func TestTakesSucceedWhileNamesChangeTheirType(t *testing.T) {
	t.Parallel()
	f, store := folder(t, st.Files{"still": st.File("still")}), st.NewStore()
	ctx, stop := context.WithCancel(t.Context())
	var churn sync.WaitGroup
	defer churn.Wait()
	defer stop()
	churn.Go(func() {
		name := filepath.Join(f.Dir, "busy")
		for i := 0; ctx.Err() == nil; i++ {
			err := os.RemoveAll(name)
			switch i % 4 {
			case 0:
				err = errors.Join(err, os.WriteFile(name, []byte("file"), 0o644))
			case 1:
				err = errors.Join(err, os.Mkdir(name, 0o755), os.WriteFile(name+"/x", []byte("x"), 0o644))
			case 2:
				err = errors.Join(err, os.Symlink("../outside", name))
			case 3:
				err = errors.Join(err, syscall.Mkfifo(name, 0o644))
			}
			if err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range 1000 {
		if tree, err := snapshot.Load(ctx, store, take(t, f, store).Root); err != nil || tree.Find("still") == nil {
			t.Fatalf("Load = %v, %v, want the file that nobody touched", tree, err)
		}
	}
}

func TestCancelledCallsFail(t *testing.T) {
	t.Parallel()
	f, store := folder(t, numbered(3)), st.NewStore()
	tree := take(t, f, store)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, takeErr := f.Take(ctx, store)
	_, loadErr := snapshot.Load(ctx, store, tree.Root)
	for i, err := range []error{takeErr, loadErr, folder(t, nil).Restore(ctx, store, tree, false)} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("call %d = %v, want it cancelled", i, err)
		}
	}
}
