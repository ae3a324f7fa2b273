package simulation

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
)

// usualSeeds is enough for every kind of event to come up.
const usualSeeds = 500

// thinning is what -short divides the work by. It is for the race detector, which makes a run ten times as slow.
func thinning() uint64 {
	if testing.Short() {
		return 12
	}
	return 1
}

func TestMain(m *testing.M) {
	// A run keeps so little that the default would collect all the time.
	debug.SetGCPercent(800)
	m.Run()
}

// TestSimulation tries PINION_SEEDS seeds, from PINION_SEED on. Given only
// PINION_SEED, it runs that one and traces it.
//
//	PINION_SEEDS=100000 go test ./internal/simulation -run TestSimulation -timeout 0
func TestSimulation(t *testing.T) {
	first, chosen := setting(t, "PINION_SEED", 1)
	count, counted := setting(t, "PINION_SEEDS", usualSeeds/thinning())
	trace := chosen && !counted
	if trace {
		count = 1
	}
	var (
		tried, failed atomic.Uint64
		seen          tally
		runners       sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		runners.Go(func() {
			for n := tried.Add(1); n <= count && failed.Load() < maxFailures; n = tried.Add(1) {
				seed := first + n - 1
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
					defer func() {
						if t.Failed() {
							failed.Add(1)
							t.Logf("seed %d failed; repeat it with: PINION_SEED=%[1]d go test ./internal/simulation -run TestSimulation -v", seed)
						}
					}()
					seen.add(simulate(t, seed, trace))
				})
			}
		})
	}
	runners.Wait()
	t.Logf("%d seeds from %d: %v", count, first, seen.counts)
	if count >= usualSeeds && !t.Failed() {
		seen.requireAll(t)
	}
}

// A failure is of little use unless its seed brings it back.
func TestSeedRepeatsItsRun(t *testing.T) {
	count, _ := setting(t, "PINION_SEEDS", usualSeeds/20/thinning())
	digests := map[uint64]bool{}
	for seed := uint64(1); seed <= count; seed++ {
		first, second := simulate(t, seed, false).Digest(), simulate(t, seed, false).Digest()
		if first != second {
			t.Errorf("seed %d went two ways: digests %x and %x", seed, first, second)
		}
		digests[first] = true
	}
	if uint64(len(digests)) != count {
		t.Errorf("%d seeds gave %d different runs, want one each", count, len(digests))
	}
}

func setting(t *testing.T, name string, fallback uint64) (value uint64, set bool) {
	text := os.Getenv(name)
	if text == "" {
		return fallback, false
	}
	value, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("%s must be a number, not %q", name, text)
	}
	return value, true
}
