//go:build unix

package snapshot_test

import (
	"fmt"
	"os"
	"runtime"
	"testing"

	"github.com/pinion/pinion/internal/snapshot"
	st "github.com/pinion/pinion/internal/snapshot/snapshottest"
)

// Both trees have 200 MB, so the second shows the cost of ten times the files.
func BenchmarkTree(b *testing.B) {
	for _, files := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			f, store := folder(b, nil), st.NewStore()
			must(b, st.Generate(f.Dir, files, 200e6))
			filesNamed("node_modules/x").Write(b, f.Dir)
			take(b, f, store)
			benchmarkTakes(b, f, store)
			benchmarkRestores(b, f, store)
		})
	}
}

func benchmarkTakes(b *testing.B, f *snapshot.Folder, store *st.Store) {
	b.Run("FirstTake", func(b *testing.B) {
		for b.Loop() {
			fresh := st.NewStore()
			take(b, &snapshot.Folder{Dir: f.Dir}, fresh)
			b.ReportMetric(float64(fresh.PutBytes), "stored-B")
		}
	})
	b.Run("SmallChange", func(b *testing.B) {
		b.ReportAllocs()
		take(b, f, store)
		store.ResetCounts()
		for i := 0; b.Loop(); i++ {
			st.Files{st.PathOf(i * 10 % 10_000): st.File(st.Noise(byte(i), 1000))}.Write(b, f.Dir)
			take(b, f, store)
		}
		b.ReportMetric(float64(store.PutBytes)/float64(b.N), "stored-B/op")
	})
}

func benchmarkRestores(b *testing.B, f *snapshot.Folder, store *st.Store) {
	b.Run("ColdRestore", func(b *testing.B) {
		b.ReportAllocs()
		var cold *snapshot.Folder
		for b.Loop() {
			cold = folder(b, nil)
			must(b, restore(b, cold, store, f.Tree().Root))
		}
		with := liveHeap()
		runtime.KeepAlive(cold.Tree())
		*cold = snapshot.Folder{}
		b.ReportMetric(with-liveHeap(), "kept-B")
	})
	// From packed objects, which git copies without checking them: its best case but for hard links.
	b.Run("GitClone", func(b *testing.B) {
		git(b, f.Dir, "init", "-q")
		defer os.RemoveAll(f.Dir + "/.git") //nolint:errcheck // The whole folder goes later.
		git(b, f.Dir, "-c", "core.bigFileThreshold=1", "add", ".")
		git(b, f.Dir, "-c", "gc.auto=0", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-qm", "Add the tree")
		for b.Loop() {
			git(b, f.Dir, "clone", "-q", "--no-hardlinks", ".", folder(b, nil).Dir)
		}
	})
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
