package fleettest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/snapshot/snapshottest"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
)

// timed runs a command of one call. It returns how long the client saw the call take, and the rest of the run.
func (f *fleet) timed(id string, cmd client.Command) (call, rest time.Duration) {
	f.Helper()
	var started time.Time
	began := time.Now()
	for e, err := range f.client.Session(id).Run(f.Context(), cmd) {
		switch f.must(err); e.Type {
		case events.Warning:
			f.Errorf("session %s warns: %s", id, e.Reason)
		case events.ToolExecutionStart:
			started = time.Now()
		case events.ToolExecutionEnd:
			if call = time.Since(started); e.IsError {
				f.Fatalf("a call in session %s fails: %s", id, e.Result.Text())
			}
		}
	}
	return call, time.Since(began) - call
}

func (f *fleet) git(args ...string) time.Duration {
	f.Helper()
	cmd, began := exec.Command("git", args...), time.Now()
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	if out, err := cmd.CombinedOutput(); err != nil {
		f.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return time.Since(began)
}

func medianMS(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
}

// BenchmarkFiles measures what a private workspace adds to the same calls in a folder of the user's own.
func BenchmarkFiles(b *testing.B) {
	for _, size := range []struct{ files, mb int }{{10_000, 200}, {100_000, 200}, {100_000, 2000}} {
		b.Run(fmt.Sprintf("%dfiles%dMB", size.files, size.mb), func(b *testing.B) {
			f := newFleet(b, startServer(b, shippedConfig), timers{})
			f.orchestrator().start()
			f.gateway().start()
			f.worker().start()
			keeper := f.keeper().start()
			f.must(snapshottest.Generate(f.workspace, size.files, int64(size.mb)*1e6))
			upload, err := f.client.Upload(b.Context(), "private", f.workspace, client.UploadRules{})
			f.must(err)
			read := call("read", object{"path": snapshottest.PathOf(1)})
			first := promptTo("private", read)
			first.Upload = &upload.Root
			f.timed("private", first)

			b.Run("write", func(b *testing.B) {
				f.measureCalls(b, keeper, func(n int) string {
					return call("write", object{"path": snapshottest.PathOf(0), "content": fmt.Sprintln("version", n)})
				})
			})
			b.Run("read", func(b *testing.B) { f.measureCalls(b, keeper, func(int) string { return read }) })
			b.Run("restore", func(b *testing.B) { f.measureRestores(b, keeper, read) })
		})
	}
}

// measureCalls takes turns between the two kinds of workspace, so that both meet the same load.
func (f *fleet) measureCalls(b *testing.B, keeper *node, prompt func(n int) string) {
	var calls, runs []time.Duration
	stored, cpu := f.stream(filesStream).State.Bytes, keeper.CPUTime()
	for n := 0; b.Loop(); n++ {
		call, rest := f.timed("private", promptTo("private", prompt(n)))
		plainCall, plainRest := f.timed("plain", promptOf(prompt(n)))
		calls, runs = append(calls, call-plainCall), append(runs, rest-plainRest)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMS(calls), "ms-more/call")
	b.ReportMetric(medianMS(runs), "ms-more/run")
	b.ReportMetric(float64(f.stream(filesStream).State.Bytes-stored)/float64(b.N), "stored-B/call")
	b.ReportMetric((keeper.CPUTime()-cpu).Seconds()*1000/float64(b.N), "worker-cpu-ms/run")
	b.ReportMetric(float64(keeper.PeakMemory())/1e6, "worker-MB")
}

// measureRestores times the first call on a new worker with an empty disk. Git clones a local repository of one pack, which it only links.
func (f *fleet) measureRestores(b *testing.B, keeper *node, prompt string) {
	const rounds = 3
	repository := filepath.Join(b.TempDir(), "repository")
	f.git("init", "--bare", repository)
	inTree := []string{"--git-dir", repository, "--work-tree", f.workspace, "-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	f.git(append(inTree, "-c", "core.bigFileThreshold=1", "-c", "core.compression=1", "add", "--all")...)
	f.git(append(inTree, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", "all")...)
	var (
		restores, clones, cpu []time.Duration
		peak                  int64
	)
	for range rounds {
		keeper.Signal(syscall.SIGTERM)
		f.wantCleanExit(keeper)
		f.lose(keeper)
		keeper.start()
		took, _ := f.timed("private", promptTo("private", prompt))
		restores, cpu, peak = append(restores, took), append(cpu, keeper.CPUTime()), max(peak, keeper.PeakMemory())
		clones = append(clones, f.git("clone", "--quiet", repository, b.TempDir()))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(medianMS(restores), "ms/restore")
	b.ReportMetric(medianMS(clones), "ms/clone")
	b.ReportMetric(medianMS(cpu), "worker-cpu-ms/restore")
	b.ReportMetric(float64(peak)/1e6, "worker-MB")
	b.ReportMetric(float64(f.nats.nodes[0].PeakMemory())/1e6, "server-MB")
}
