//go:build unix

package fleettest

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/events"
)

func (f *fleet) wantCleanExit(n *node) {
	f.Helper()
	if status := n.Wait(); status != 0 {
		f.Errorf("%s ended with status %d after SIGTERM, want 0", n.name, status)
	}
}

// With a silence of an hour, any call or request that was dropped would be stuck.
func TestRollingRestartUnderLoadInterruptsNothing(t *testing.T) {
	parallel(t)
	f := busyFleet(t, startServer(t, shippedConfig), timers{silence: time.Hour}, 0)
	var services, keepers []*node
	for range 2 {
		services = append(services, f.orchestrator().start(), f.gateway().start(), f.worker().start())
		keepers = append(keepers, f.keeper().start())
	}
	users := startLoad(f, 1, 16, 6, false)
	for _, n := range slices.Concat(services, keepers, services) {
		before := users.runs()
		testbed.Eventually(t, "more runs end", func() bool { return users.runs() > before+2 })
		n.Signal(syscall.SIGTERM)
		f.wantCleanExit(n)
		n.start()
	}
	users.finish(testbed.Patience)
	if v := users.judge(); v.Real != v.Started || v.Interrupted > 0 || users.seen[events.Retry] > 0 || users.seen[events.Takeover] == 0 {
		t.Errorf("%+v with the events %v; want only real results, no retry, and some takeovers", v, users.seen)
	}
}

func TestDrainedOrchestratorHandsOverWithoutWaitingForTheLease(t *testing.T) {
	parallel(t)
	f, owner, _, _ := oneOfEach(t, timers{lease: time.Hour, silence: time.Hour})
	_, rest := f.inFlight()
	owner.Signal(syscall.SIGTERM)
	f.wantCleanExit(owner)
	f.open("early")
	owner.start()
	rest()
}

func TestDrainWaitsForTheWorkInHand(t *testing.T) {
	parallel(t)
	f, _, gateway, worker := oneOfEach(t, impatient)
	f.prompt("tool", callGated("bash", "tool"))
	f.prompt("model", hold)
	f.awaitStarts("tool", 1)
	f.awaitHeld(1)
	for _, n := range []*node{gateway, worker} {
		n.Signal(syscall.SIGTERM)
		n.Await("draining")
	}
	time.Sleep(impatient.silence + time.Second) // Heartbeats must go on meanwhile.
	f.open("tool")
	close(f.model.release)
	f.wantCleanExit(gateway)
	f.wantCleanExit(worker)

	gateway.start()
	f.wantRealResult("tool")
	f.wantWholeReply("model")
}
