//go:build linux

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/tool"
)

// longExport returns a session of 100 runs of 100 turns, and the number of its events.
// As in pinion bench, a turn calls a tool with 200 bytes, which returns 1 KiB.
func longExport(b *testing.B) (export string, events int) {
	const runs, turns = 100, 100
	work := tool.New("work", "Works.", func(_ context.Context, args struct{ Text string }) (tool.Result, error) {
		return tool.Text(prose(args.Text, 200)[:1024]), nil
	})
	ctx, store := b.Context(), new(memory.Store)
	h, err := harness.Open(ctx, harness.Options{
		Store: store, Tools: []tool.Tool{work}, Settings: harness.Settings{Model: modelName},
		Model: answering(func(req llm.Request) llm.Message {
			if len(req.Messages) >= 2*turns {
				return llmtest.Say("Finished.")
			}
			return llmtest.Call("work", fmt.Sprintf(`{"Text":%q}`, prose(fmt.Sprint(len(req.Messages)), 50)[:200]))
		}),
	})
	must(b, err)
	for run := range runs {
		_, err := h.Lane("s", fmt.Sprint("lane-", run)).Prompt(ctx, "work", harness.Settings{})
		must(b, err)
	}
	must(b, h.Close(ctx))
	var file strings.Builder
	must(b, harness.Export(ctx, store, "s", &file))
	state, err := session.ReadState(ctx, store, "s")
	must(b, err)
	return file.String(), int(state.Sequence)
}

// BenchmarkReplay times whole commands, from the start of the process to its exit.
func BenchmarkReplay(b *testing.B) {
	begin(b)
	export, events := longExport(b)
	s, file := remote(b, nil), plant(b, "s.jsonl", export)
	running := s.launch("nats-server", "orchestrator")
	running["orchestrator"].Kill()
	s.pinion(0, "import", file, "--session", "s")
	fmt.Printf("%d events, in an export of %d MB\n", events, len(export)/1e6)

	measure := func(name string, leastLines int, args ...string) {
		b.Run(name, func(b *testing.B) {
			var (
				rates []float64
				cpu   time.Duration
			)
			for b.Loop() {
				c, lines := s.command(args...), lineCount(0)
				process := exec.Command(c.Path, c.Args...)
				process.Env, process.Stdout = c.Env, &lines
				began := time.Now()
				must(b, process.Run())
				rates = append(rates, float64(events)/time.Since(began).Seconds())
				cpu += process.ProcessState.UserTime() + process.ProcessState.SystemTime()
				if int(lines) < leastLines {
					b.Fatalf("%d lines, want at least %d", lines, leastLines)
				}
			}
			slices.Sort(rates)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(rates[len(rates)/2], "events/s")
			b.ReportMetric(float64(events*len(rates))/cpu.Seconds(), "events/cpu-s")
		})
	}
	measure("server-json", events, "replay", "s", "--json")
	measure("server-text", events/4, "replay", "s")
	measure("server-verify", 1, "replay", "s", "--verify")
	measure("file-json", events, "replay", file, "--json")
	running["nats-server"].Signal(syscall.SIGTERM)
	running["nats-server"].Wait()
	s.url = ""
	measure("embedded-json", events, "replay", "s", "--json")
}

type lineCount int

func (n *lineCount) Write(data []byte) (int, error) {
	*n += lineCount(bytes.Count(data, []byte("\n")))
	return len(data), nil
}
