//go:build unix

package fleettest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/session"
)

func (f *fleet) reconfigure(stream string, change func(*jetstream.StreamConfig)) {
	config := f.stream(stream).Config
	change(&config)
	_, err := f.admin.JS.UpdateStream(f.patience(), config)
	f.must(err)
}

// neighbourOf returns another session of the same part.
func neighbourOf(id string) string {
	for i := 0; ; i++ {
		if other := fmt.Sprint(id, i); shard.PartOf(other) == shard.PartOf(id) {
			return other
		}
	}
}

func (f *fleet) wantRefusedAsFull(id, text string) {
	f.Helper()
	_, err := f.client.Session(id).Send(f.patience(), promptOf(text))
	if !errors.Is(err, session.ErrFull) || !strings.Contains(err.Error(), "free some disk space") {
		f.Fatalf("a prompt to session %s: error = %v, want one that says that the store is full, and what to do", id, err)
	}
}

// rideOutFull checks that between fill and makeRoom new work is refused, and that no work in hand is lost.
func (f *fleet) rideOutFull(fill, makeRoom func()) {
	f.Helper()
	f.ask("idle", "before")
	f.prompt("tool", callGated("bash", "tool"))
	f.prompt("model", hold)
	f.awaitStarts("tool", 1)
	f.awaitHeld(1)

	fill()
	f.open("tool")
	close(f.model.release)
	f.wantRefusedAsFull("new", "refused")
	f.wantRefusedAsFull("idle", "refused")
	if history, err := f.client.Session("idle").History(f.patience()); err != nil || len(history.Entries) == 0 {
		f.Errorf("history while the store is full = %+v, %v", history, err)
	}

	makeRoom()
	f.wantRealResult("tool")
	f.wantWholeReply("model")
	for _, id := range []string{"new", "idle"} {
		if got := f.ask(id, "after"); got != "after" {
			f.Errorf("session %s answered %q", id, got)
		}
	}
	for _, request := range f.provider.Requests() {
		if strings.Contains(toJSON(request.Messages), "refused") {
			f.Errorf("a refused prompt reached the provider: %s", toJSON(request.Messages))
		}
	}
}

func TestFullLogRefusesNewWorkAndRecovers(t *testing.T) {
	parallel(t)
	f, _, _, _ := oneOfEach(t, impatient)
	limit := func(messages func(held uint64) int64) {
		for part := range shard.Parts {
			stream := wire.LogStream(part)
			f.reconfigure(stream, func(c *jetstream.StreamConfig) { c.MaxMsgs = messages(f.stream(stream).State.Msgs) })
		}
	}
	f.rideOutFull(func() {
		f.awaitWakes(2) // Otherwise a last commit could race with the limit, which would then drop the oldest.
		limit(func(held uint64) int64 { return int64(held) })
	}, func() { limit(func(uint64) int64 { return -1 }) })
}

func TestFullStoreRefusesNewWorkAndRecovers(t *testing.T) {
	parallel(t)
	shipped, err := os.ReadFile(shippedConfig)
	config := filepath.Join(t.TempDir(), "nats.conf")
	small := strings.Replace(string(shipped), "jetstream {", "jetstream {\nmax_file_store: 2MB", 1)
	if err = errors.Join(err, os.WriteFile(config, []byte(small), 0o600)); err != nil {
		t.Fatal(err)
	}
	f := newFleet(t, startServer(t, config), impatient)
	f.orchestrator().start()
	f.gateway().start()
	f.worker().start()
	f.rideOutFull(func() {
		_, err := f.admin.JS.CreateStream(f.patience(), jetstream.StreamConfig{Name: "ballast"})
		f.must(err)
		for size := 256 << 10; size > 0; {
			if _, err := f.admin.JS.Publish(f.patience(), "ballast", make([]byte, size)); err != nil {
				size /= 4
			}
		}
		f.wantRefusedAsFull("large", strings.Repeat("refused ", 200_000))
	}, func() { f.must(f.admin.JS.DeleteStream(f.patience(), "ballast")) })
}

// A server whose disk is full neither stores a write nor says so. Here a stream is set up to do the same.
func TestStreamThatIgnoresWritesRefusesNewWorkAndRecovers(t *testing.T) {
	parallel(t)
	log, fresh := wire.LogStreamOf("tool"), neighbourOf("tool")
	for _, stream := range []string{log, "PINION_WAKES"} {
		t.Run(stream, func(t *testing.T) {
			t.Parallel()
			f, owner, _, _ := oneOfEach(t, impatient)
			f.prompt("tool", callGated("bash", "tool"))
			f.awaitStarts("tool", 1)
			f.reconfigure(stream, func(c *jetstream.StreamConfig) { c.NoAck, c.MaxMsgSize = true, 1 })
			f.open("tool")
			if stream == log {
				owner.Await("commits are not being stored")
				f.ask("other", "hello") // It is in another part, which still answers.
			}
			f.wantRefusedAsFull(fresh, "refused")

			f.reconfigure(stream, func(c *jetstream.StreamConfig) { c.NoAck, c.MaxMsgSize = false, -1 })
			f.wantRealResult("tool")
			testbed.Eventually(t, "new work is taken", func() bool {
				_, err := f.client.Session(fresh).Send(f.patience(), promptOf("after"))
				return err == nil
			})
			f.finished(fresh, "after")
		})
	}
}

func TestFullQueueOfWakesRefusesOnlyNewSessions(t *testing.T) {
	parallel(t)
	f, owner, _, _ := oneOfEach(t, patient)
	f.reconfigure("PINION_WAKES", func(c *jetstream.StreamConfig) { c.MaxMsgs = 1 })
	f.prompt("s", callGated("bash", "s"))
	f.awaitStarts("s", 1)
	f.wantRefusedAsFull("new", "refused")

	// A takeover replaces a wake, for which it must need no room.
	owner.Kill()
	owner.start()
	f.must(f.client.Session("s").Configure(f.patience(), promptOf("").Settings))
	f.open("s")
	f.wantRealResult("s")
	f.awaitWakes(0)
	f.ask("new", "after")
}

func TestCallThatCannotBeClaimedSaysSoAndRunsLater(t *testing.T) {
	parallel(t)
	f, _, _, _ := oneOfEach(t, impatient)
	limit := func(bytes int64) {
		f.reconfigure(wire.ClaimsStreamOf("s"), func(c *jetstream.StreamConfig) { c.MaxBytes = bytes })
	}
	limit(1)
	f.open("s")
	f.prompt("s", callGated("bash", "s"))
	if stored, _ := f.awaitStored("s", events.Waiting); !strings.Contains(stored.of(events.Waiting)[0].Reason, "PINION_CLAIMS") {
		t.Errorf("events = %s, want a wait that names the stream", stored.outline())
	}
	f.wantStarts("s", 0)
	limit(-1)
	f.wantRealResult("s")
}
