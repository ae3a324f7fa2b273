//go:build unix

package fleettest

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/explain"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
)

func TestShippedClientCanExplainAFullStoreAndALostWake(t *testing.T) {
	parallel(t)
	f, owner, _, _ := oneOfEach(t, patient)
	options := explain.Options{Session: "s", Store: f.client.Store(), Conn: f.dial("client")}
	await := func(kind explain.Kind) {
		t.Helper()
		testbed.Eventually(t, "the run waits for "+string(kind), func() bool {
			report, err := explain.Explain(f.patience(), options)
			f.must(err)
			return len(report.Waits) > 0 && report.Waits[0].Kind == kind
		})
	}
	limit := func(bytes int64) {
		f.reconfigure(wire.ClaimsStreamOf("s"), func(c *jetstream.StreamConfig) { c.MaxBytes = bytes })
	}
	limit(1)
	f.prompt("s", callGated("bash", "s"))
	await(explain.StoreFull)
	limit(-1)
	await(explain.Tool)
	owner.Kill()
	await(explain.NoOrchestrator)

	wakes, err := f.admin.JS.Stream(f.patience(), "PINION_WAKES")
	f.must(err)
	f.must(wakes.Purge(f.patience()))
	await(explain.SetAside)
	f.must(options.Conn.LastError()) // It would be a refused permission.
	f.open("s")
}
