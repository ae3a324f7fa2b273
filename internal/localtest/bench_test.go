package localtest

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/tool"
)

// entriesPerRun are a prompt, 49 calls with their results, and an answer.
const entriesPerRun = 100

var (
	lengths = []int{1_000, 100_000}
	// histories are the logs that have been made, by length.
	histories = map[int]*memory.Store{}
	fetch     = tool.New("fetch", "Returns text.", func(context.Context, struct{}) (tool.Result, error) {
		return tool.Text(strings.Repeat("some text ", 20)), nil
	})
)

// history has the harness run session s until it has so many entries, compacting as it goes.
// Whatever its length, it ends with a compaction and one more run, so that the contexts are alike.
func history(t testing.TB, entries int) *memory.Store {
	if histories[entries] != nil {
		return histories[entries]
	}
	var turns atomic.Int64
	model := llm.ModelFunc(func(_ context.Context, req llm.Request, _ func(llm.Delta)) (llm.Message, error) {
		if len(req.Tools) == 0 || turns.Add(1)%(entriesPerRun/2) == 0 {
			return llmtest.Say("In short, all went well."), nil
		}
		return llmtest.Reply(llm.ToolCall(fmt.Sprint("call", turns.Load()), "fetch", "{}")), nil
	})
	store := new(memory.Store)
	h := open(t, harness.Options{
		Store: store, Model: model, Tools: []tool.Tool{fetch}, Settings: harness.Settings{ContextWindow: new(16_000), KeepRecentTokens: new(1000)},
	})
	for left := entries / entriesPerRun; left > 0; left-- {
		if left == 1 {
			_, err := h.Session("s").Compact(t.Context(), "")
			must(t, err)
		}
		_, err := h.Session("s").Prompt(t.Context(), "Go on.", asIs)
		must(t, err)
	}
	must(t, h.Close(t.Context()))
	histories[entries] = store
	return store
}

// copyHistory stores each commit as it is, and then a checkpoint, as an owner that leaves does.
func copyHistory(t testing.TB, entries int, to session.Store, id string) {
	var last session.Position
	for record, err := range history(t, entries).Read(t.Context(), "s", 0) {
		if err == nil {
			last, err = to.Append(t.Context(), id, last, record.Data)
		}
		must(t, err)
	}
	log := session.New(to, id)
	must(t, log.CatchUp(t.Context(), nil))
	must(t, log.Checkpoint(t.Context()))
	if got := len(log.Entries()); got < entries {
		t.Fatalf("the session has %d entries, want %d", got, entries)
	}
}

// A cost is what one resume took until its first request.
type cost struct {
	time  time.Duration
	bytes int64
}

// compare resumes the two sessions in turn, so that both meet the same load, and reports medians.
func compare(b *testing.B, prepare func(entries int) (resume func() cost)) {
	resumes := []func() cost{prepare(lengths[0]), prepare(lengths[1])}
	var times, sizes [2][]float64
	for b.Loop() {
		for i, resume := range resumes {
			c := resume()
			times[i], sizes[i] = append(times[i], c.time.Seconds()*1000), append(sizes[i], float64(c.bytes)/1e6)
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, samples := range map[string][2][]float64{"ms": times, "MB": sizes} {
		short, long := median(samples[0]), median(samples[1])
		b.ReportMetric(short, unit+"-short")
		b.ReportMetric(long, unit+"-long")
		b.ReportMetric(long/short, unit+"-ratio")
	}
}

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

func allocated() int64 {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.TotalAlloc)
}

// resumeOnce opens a store and a harness, and prompts its session.
func resumeOnce(t testing.TB, p place) (c cost) {
	runtime.GC()
	before, began := allocated(), time.Now()
	store, release := p.open(t)
	defer release()
	h := open(t, harness.Options{Store: store, Tools: []tool.Tool{fetch}, Model: llm.ModelFunc(func(context.Context, llm.Request, func(llm.Delta)) (llm.Message, error) {
		c = cost{time: time.Since(began), bytes: allocated() - before}
		return llmtest.Say("Here."), nil
	})})
	_, err := h.Session(p.id).Prompt(t.Context(), "And now?", asIs)
	must(t, err)
	must(t, h.Close(t.Context()))
	return c
}

// BenchmarkResume measures the time and the bytes allocated from the opening of a store to the first request.
func BenchmarkResume(b *testing.B) {
	for _, backend := range backends {
		b.Run(backend.name, func(b *testing.B) {
			compare(b, func(entries int) func() cost {
				p := backend.prepare(b)(b)
				store, release := p.open(b)
				defer release()
				copyHistory(b, entries, store, p.id)
				return func() cost { return resumeOnce(b, p) }
			})
		})
	}
}
