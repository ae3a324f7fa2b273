//go:build unix

package fleettest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/events"
)

// withPython starts one of each service and the example worker, which joins the Go worker's pool.
func withPython(t *testing.T) (f *fleet, orchestrator *node, python *testbed.Process) {
	interpreter := testbed.Python(t)
	parallel(t)
	f, orchestrator, _, _ = oneOfEach(t, timers{})
	url := strings.Replace(f.nats.url(), "://", "://worker:"+passwords["worker"]+"@", 1)
	python = testbed.Start(t, testbed.Command{
		Path: interpreter, Args: []string{"-B", "../../examples/python/worker.py", url, filepath.Join(f.workspace, "records")},
	})
	testbed.Eventually(t, "the Python worker is known", func() bool { return strings.Contains(orchestrator.Stderr.String(), "tool=record") })
	return f, orchestrator, python
}

func (f *fleet) records() []string {
	data, _ := os.ReadFile(filepath.Join(f.workspace, "records"))
	return slices.Collect(strings.Lines(string(data)))
}

func (f *fleet) wantResult(id, want string) {
	f.Helper()
	stored, _ := f.awaitStored(id, events.ToolExecutionEnd)
	if got := stored.results()[0]; !strings.Contains(got.Text(), want) {
		f.Errorf("session %s has the result %.200q, want %q", id, got.Text(), want)
	}
}

func TestPythonWorkerServesItsToolOnce(t *testing.T) {
	f, _, python := withPython(t)
	dispatches := make(chan *nats.Msg, 64)
	_, err := f.admin.NC.ChanSubscribe("agent.tools.default.record", dispatches)
	f.must(err)
	f.must(f.admin.NC.Flush())

	f.ask("small", call("record", object{"text": "héllo"}))
	f.wantResult("small", "Recorded 5 characters.")
	if end := f.allStored("small").of(events.ToolExecutionEnd)[0]; end.Process == "" {
		t.Error("the call's last event does not name the worker")
	}
	f.ask("large", call("record", object{"text": strings.Repeat("x", 2<<20)}))
	f.wantResult("large", "Recorded 2097152 characters.")
	f.ask("invalid", call("record", object{}))
	f.wantResult("invalid", "invalid arguments")
	f.ask("go", call("bash", object{"command": "echo from Go"}))
	f.wantResult("go", "from Go")

	first := <-dispatches
	_, err = f.admin.JS.Publish(f.patience(), first.Subject, first.Data)
	f.must(err)
	f.awaitStream("PINION_TOOLS", 0)
	if python.Signal(syscall.SIGTERM); python.Wait() != 0 {
		t.Errorf("the worker exited %d on SIGTERM", python.Wait())
	}
	if got := f.records(); len(got) != 2 || !strings.Contains(got[0], `"key": "small/`) {
		t.Errorf("records = %.100q, want one for each valid call, with its key", got)
	}
}

func TestPythonWorkerStopsOnAnAbortAndParksItsResults(t *testing.T) {
	f, orchestrator, python := withPython(t)
	f.prompt("aborted", call("record", object{"text": "a", "wait": 3600}))
	testbed.Eventually(t, "the first call starts", func() bool { return len(f.records()) == 1 })
	_, err := f.client.Session("aborted").Abort(f.patience())
	f.must(err)
	f.wantResult("aborted", "record was aborted")

	f.prompt("parked", call("record", object{"text": "p", "wait": 3}))
	testbed.Eventually(t, "the second call starts", func() bool { return len(f.records()) == 2 })
	orchestrator.Kill()
	f.awaitStream("PINION_PARKED_TOOL", 1)
	python.Kill()
	orchestrator.start()
	f.wantResult("parked", "Recorded 1 characters.")
}
