//go:build unix

package fleettest

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
)

// keepingFleet starts a server on the shipped file, and one of each service, of which the worker is a keeper.
func keepingFleet(t *testing.T, timers timers) (f *fleet, orchestrator, keeper *node) {
	parallel(t)
	f = newFleet(t, startServer(t, shippedConfig), timers)
	f.gateway().start()
	return f, f.orchestrator().start(), f.keeper().start()
}

func TestSettledFilesSurviveTheLossOfTheirWorkerAndItsDisk(t *testing.T) {
	f, _, keeper := keepingFleet(t, impatient)
	f.wantOutput("private", "echo 'echo hello' >script; chmod +x script; ln -s script link; ./link", "hello")
	v := f.attach("private", bash("echo exit 1 >script; touch half; "+f.gate("s")))
	f.awaitStarts("s", 1)
	f.keeper().start()
	f.lose(keeper)

	if result := v.await(events.AgentEnd).results()[0]; !interrupted(result) || !strings.Contains(result.Text(), "may be gone or partly kept") {
		t.Errorf("the model is told %q, want that the call's changes are in doubt", result.Text())
	}
	f.wantOutput("private", "./link; ls -F", "hello link@ script*")
	f.wantStarts("s", 1)
}

func TestThawedWorkerServesNoStaleFile(t *testing.T) {
	f, _, frozen := keepingFleet(t, impatient)
	f.wantOutput("private", "echo first | tee a", "first")
	v := f.attach("private", bash(f.gate("s")+"; echo stale | tee a b"))
	f.awaitStarts("s", 1)
	frozen.freeze()
	other := f.keeper().start()
	v.await(events.AgentEnd)
	f.wantOutput("private", "cat a; echo second >a", "first")

	// Its snapshot has the same number as the other worker's.
	f.open("s")
	frozen.thaw()
	if stored, _ := f.awaitStored("private", events.LateResult); !strings.Contains(stored.of(events.LateResult)[0].Result.Text(), "stale") {
		t.Fatalf("the late result is %+v, want that of the whole command", stored.of(events.LateResult)[0].Result)
	}
	other.Signal(syscall.SIGTERM)
	f.wantCleanExit(other)
	f.wantOutput("private", "cat a; ls", "second a")
}

func TestFilesLeaveADrainedWorkerOnlyAfterItsLastCall(t *testing.T) {
	f, _, drained := keepingFleet(t, patient)
	f.prompt("private", bash(f.gate("private")+"; touch last"))
	f.awaitStarts("private", 1)
	f.keeper().start()
	drained.Signal(syscall.SIGTERM)
	drained.Await("draining")
	side := f.client.Lane("private", "side")
	f.must(side.Configure(f.patience(), promptTo("private", "").Settings))
	for e, err := range side.Run(f.patience(), promptTo("private", bash("ls"))) {
		switch f.must(err); {
		case e.Type == events.Waiting && strings.Contains(e.Reason, "have to move"):
			f.open("private")
		case e.Type == events.ToolExecutionEnd && withoutNews(e.Result.Text()) != "last":
			t.Errorf("the other lane's call finds %q, want the last change on the drained worker", e.Result.Text())
		}
	}
	if result := f.finished("private", "done").results()[0]; result.IsError {
		t.Errorf("the call on the drained worker gives %q", result.Text())
	}
	f.wantCleanExit(drained)
}

func TestSnapshotThatNoOwnerHasSettledOutlivesItsWorker(t *testing.T) {
	f, owner, keeper := keepingFleet(t, patient)
	f.prompt("private", bash(f.gate("private")+"; echo kept >a"))
	f.awaitStarts("private", 1)
	owner.Kill()
	f.open("private")
	f.awaitStream("PINION_PARKED_TOOL", 1)
	f.lose(keeper)

	owner.start()
	keeper.start()
	f.wantRealResult("private")
	f.wantOutput("private", "cat a", "kept")
}

func TestCallWhoseFilesFindNoRoomIsUndone(t *testing.T) {
	f, _, keeper := keepingFleet(t, patient)
	f.wantOutput("private", "echo before | tee a", "before")
	f.wantOutput("private-old", "head -c 100000 /dev/urandom >large; ls", "large")
	full := int64(f.stream(filesStream).State.Bytes)
	f.reconfigure(filesStream, func(c *jetstream.StreamConfig) { c.MaxBytes = full + 1 })

	result := f.result("private", promptTo("private", bash("echo after | tee a b")))
	if text := result.Text(); !result.IsError || !strings.Contains(text, "could not be stored") || !strings.Contains(text, "full") {
		t.Errorf("the model is told %q, want an error that says that the store is full", text)
	}
	f.wantOutput("private", "cat a; ls", "before a")

	f.must(harness.Delete(f.patience(), f.client.Store(), "private-old"))
	f.wantOutput("private", "echo after | tee a", "after")
	f.lose(keeper)
	keeper.start()
	f.wantOutput("private", "cat a; ls", "after a")
}

func TestClientsRoleSufficesToUploadForkAndDeleteFiles(t *testing.T) {
	f, _, keeper := keepingFleet(t, patient)
	large := make([]byte, 3<<20)
	_, _ = rand.Read(large)
	f.must(os.WriteFile(filepath.Join(f.workspace, "large"), large, 0o600))
	upload, err := f.client.Upload(f.patience(), "private", f.workspace, client.UploadRules{})
	f.must(err)
	first := promptTo("private", bash("echo one >a"))
	first.Upload = &upload.Root
	f.result("private", first)
	status, err := f.client.Session("private").Status(f.patience())
	f.must(err)
	f.wantOutput("private", "rm large; echo two | tee a", "two")

	_, err = harness.Fork(f.patience(), f.client.Store(), harness.Forking{Session: "private", Entry: status.Leaf, To: "private-fork"})
	f.must(err)
	f.must(harness.Delete(f.patience(), f.client.Store(), "private"))
	testbed.Eventually(t, "the worker drops its copy", func() bool {
		_, err := os.Stat(filepath.Join(keeper.disk, "private"))
		return os.IsNotExist(err)
	})
	f.wantOutput("private-fork", "cat a; cmp large "+filepath.Join(f.workspace, "large")+" && echo same | tee b", "one same")

	f.must(harness.Delete(f.patience(), f.client.Store(), "private-fork"))
	if left := f.stream(filesStream).State.Msgs; left > 0 {
		t.Errorf("with no session left, the bucket has %d messages", left)
	}
}
