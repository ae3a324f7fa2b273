package localtest

import (
	"context"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/tool"
)

// A habit is how a session spends its entries.
type habit struct {
	name string
	// A run is a prompt, calls of tool with their results, and an answer. It adds so many entries.
	tool           string
	calls, entries int
}

var (
	longRuns = habit{"long runs", "fetch", 49, 100}
	habits   = []habit{longRuns, {"commands", "", 0, 2}, {"subagents", harness.SubagentTool, 2, 10}}
)

// A past is the log of session s, after a habit has filled it with so many entries.
type past struct {
	habit
	length int
}

var (
	pasts    = map[past]*memory.Store{}
	someText = strings.Repeat("some text ", 20)
	fetch    = tool.New("fetch", "Returns text.", func(context.Context, struct {
		Task string `json:"task"`
	}) (tool.Result, error) {
		return tool.Text(someText), nil
	})
)

func (h habit) Stream(_ context.Context, req llm.Request, _ func(llm.Delta)) (llm.Message, error) {
	// The first call of a run is named 1. A subagent, and a request for a summary, are answered at once.
	made, err := strconv.Atoi(cueOf(req))
	if err != nil && cueOf(req) != "go" || made == h.calls {
		return llmtest.Say(someText), nil
	}
	return llmtest.Reply(llm.ToolCall(strconv.Itoa(made+1), h.tool, `{"task":"Look."}`)), nil
}

// store has the harness make the log, compacting as it goes. Whatever its
// length, it ends with a compaction and 100 more entries, so that the contexts are alike.
func (p past) store(t testing.TB) *memory.Store {
	if pasts[p] != nil {
		return pasts[p]
	}
	store := new(memory.Store)
	h := open(t, harness.Options{
		Store: store, Model: p.habit, Tools: []tool.Tool{fetch},
		Settings: harness.Settings{ContextWindow: new(2000), KeepRecentTokens: new(100), Subagents: only(harness.Self)},
	})
	lane, left := h.Session("s"), p.length
	goOn := harness.Command{Kind: harness.Prompt, Messages: []llm.Message{llm.User("go")}}
	send(t, lane, goOn)
	for e, err := range h.Watch(t.Context(), "s", harness.FromStart) {
		if must(t, err); e.Type != events.AgentEnd || e.Lane != session.MainLane {
			continue
		}
		if left -= p.entries; left == 0 {
			break
		} else if left == 100 {
			_, err := harness.Answer(lane.Run(t.Context(), harness.Command{Kind: harness.Compact, Settings: harness.Settings{ContextWindow: new(16_000)}}))
			must(t, err)
		}
		send(t, lane, goOn)
	}
	must(t, h.Close(t.Context()))
	pasts[p] = store
	return store
}

// copyTo stores each commit as it is, and then a checkpoint, as an owner that leaves does.
func (p past) copyTo(t testing.TB, to session.Store, id string) {
	var last session.Position
	for record, err := range p.store(t).Read(t.Context(), "s", 0) {
		if err == nil {
			last, err = to.Append(t.Context(), id, last, record.Data)
		}
		must(t, err)
	}
	log := session.New(to, id)
	must(t, log.CatchUp(t.Context(), nil))
	must(t, log.Checkpoint(t.Context()))
	if got := len(log.Entries()); got < p.length {
		t.Fatalf("the session has %d entries, want %d", got, p.length)
	}
}

// A cost is what one resume took until its first request.
type cost struct {
	time  time.Duration
	bytes int64
}

func compareLengths(b *testing.B, prepare func(*testing.B, past) (resume func() cost)) {
	for _, h := range habits {
		b.Run(h.name, func(b *testing.B) { compare(b, prepare(b, past{h, 1_000}), prepare(b, past{h, 100_000})) })
	}
}

// compare resumes a short and a long session in turn, so that both meet the same load.
// Other processes can only add to a time, so it reports the least, and the median of the bytes.
func compare(b *testing.B, resumes ...func() cost) {
	var times, sizes [2][]float64
	for b.Loop() {
		for i, resume := range resumes {
			c := resume()
			times[i], sizes[i] = append(times[i], c.time.Seconds()*1000), append(sizes[i], float64(c.bytes)/1e6)
		}
	}
	b.ReportMetric(0, "ns/op")
	report := func(unit string, short, long float64) {
		b.ReportMetric(short, unit+"-short")
		b.ReportMetric(long, unit+"-long")
		b.ReportMetric(long/short, unit+"-ratio")
	}
	report("ms", slices.Min(times[0]), slices.Min(times[1]))
	report("MB", median(sizes[0]), median(sizes[1]))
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
			compareLengths(b, func(b *testing.B, history past) func() cost {
				p := backend.prepare(b)(b)
				store, release := p.open(b)
				defer release()
				history.copyTo(b, store, p.id)
				return func() cost { return resumeOnce(b, p) }
			})
		})
	}
}
