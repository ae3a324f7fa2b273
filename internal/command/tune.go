package command

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// gcPercent is below Go's 100, because the heap is mostly conversations' text, which takes room and no time to scan.
	gcPercent = 25
	// leastHeap is what the collector takes a smaller heap for.
	leastHeap = 4 << 20
)

// TuneHeap suits the collector to a process that holds or reads many messages.
func TuneHeap() { allowGarbage(10 << 20) }

// TuneStack suits the runtime to one that has all three services, and may have NATS.
func TuneStack() {
	allowGarbage(64 << 20)
	// Under load several streams are always being synced, and a thread in such a short call keeps its place.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 4)
	}
}

// allowGarbage lets so much more garbage gather, or a small heap would be collected every few turns.
func allowGarbage(garbage uint64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent + int(100*garbage/max(live[0].Value.Uint64(), leastHeap)))
	// The next collection finds this object dead, and so has the percentage set again.
	runtime.AddCleanup(new(*byte), allowGarbage, garbage)
}
