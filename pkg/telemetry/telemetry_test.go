package telemetry_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/telemetry"
	"github.com/pinion/pinion/pkg/tool"
)

type spanKey struct{}

// A recorder keeps the spans that have ended, and marks the contexts of those that have not.
type recorder struct {
	mu       sync.Mutex
	spans    []telemetry.Span
	failures []string
}

func (r *recorder) Start(ctx context.Context, span telemetry.Span) (context.Context, func(telemetry.Ending)) {
	return context.WithValue(ctx, spanKey{}, span.Kind), func(ending telemetry.Ending) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.spans, r.failures = append(r.spans, span), append(r.failures, ending.Failure)
	}
}

// outline names each span after its ancestors, and numbers the traces.
func (r *recorder) outline() (lines []string) {
	var traces [][16]byte
	for i, span := range r.spans {
		if !slices.Contains(traces, span.Trace) {
			traces = append(traces, span.Trace)
		}
		line := strings.Join(strings.Fields(string(span.Kind)+" "+span.Name+" "+r.failures[i]), " ")
		for parent := span.Parent; parent != [8]byte{}; {
			at := slices.IndexFunc(r.spans, func(s telemetry.Span) bool { return s.ID == parent && s.Trace == span.Trace })
			if at < 0 {
				line = "missing > " + line
				break
			}
			line, parent = string(r.spans[at].Kind)+" > "+line, r.spans[at].Parent
		}
		lines = append(lines, fmt.Sprint(slices.Index(traces, span.Trace), ": ", line))
	}
	return lines
}

func (r *recorder) want(t *testing.T, lines ...string) {
	t.Helper()
	if got := r.outline(); !slices.Equal(got, lines) {
		t.Errorf("spans:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(lines, "\n"))
	}
}

var tools = []tool.Tool{
	tool.New("look", "", func(ctx context.Context, _ struct{}) (tool.Result, error) {
		if ctx.Value(spanKey{}) != telemetry.Call {
			return tool.Result{}, errors.New("the call does not run under its span")
		}
		return tool.Text("seen"), nil
	}),
	tool.New("trip", "", func(context.Context, struct{}) (tool.Result, error) { panic("tripped") }),
}

func TestEachRunInMemoryIsOneTrace(t *testing.T) {
	var r recorder
	agent, err := loop.NewAgent(loop.Config{
		Model: llmtest.Script(llmtest.Call("look", ""), llmtest.Call("trip", ""), llmtest.Say("Done."), llmtest.Fail(llm.ErrorQuota, "Pay up.")),
		Tools: tools, Telemetry: &r, APIKey: func(context.Context, string) (string, error) { return "sk-secret", nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = agent.Prompt(t.Context(), "go")
	_, _ = agent.Prompt(t.Context(), "again")
	r.want(t,
		"0: run > request", "0: run > call look", "0: run > request", "0: run > call trip tool_error", "0: run > request", "0: run",
		"1: run > request quota", "1: run quota")
	if key := r.spans[0].Request.APIKey; key != "" {
		t.Errorf("the Reporter was given the key %q", key)
	}
}

func TestRequestThatPanicsOrIsAbortedStillEnds(t *testing.T) {
	var r recorder
	ctx, abort := context.WithCancel(t.Context())
	defer abort()
	for _, stream := range []llm.ModelFunc{
		func(context.Context, llm.Request, func(llm.Delta)) (llm.Message, error) { panic("broken") },
		func(context.Context, llm.Request, func(llm.Delta)) (llm.Message, error) {
			abort()
			return llm.Message{}, context.Canceled
		},
	} {
		agent, err := loop.NewAgent(loop.Config{Model: stream, Telemetry: &r})
		if err != nil {
			t.Fatal(err)
		}
		_, _ = agent.Prompt(ctx, "go")
	}
	r.want(t, "0: run > request failed", "0: run failed", "1: run > request cancelled", "1: run cancelled")
}

func TestStoredRunHasItsSubagentsAndRetriesInItsTrace(t *testing.T) {
	var r recorder
	h, err := harness.Open(t.Context(), harness.Options{
		Store: new(memory.Store), Tools: tools, Telemetry: &r, Agents: harness.Agents{"scout": {}},
		Settings: harness.Settings{Model: "m", Subagents: &harness.Choice{All: true}},
		Model: llmtest.Script(
			llmtest.Call(harness.SubagentTool, `{"task": "look", "agent": "scout"}`),
			llmtest.Fail(llm.ErrorOverloaded, "Busy."), llmtest.Call("look", ""), llmtest.Say("Seen."), llmtest.Say("Done.")),
	})
	if err != nil {
		t.Fatal(err)
	}
	lane := h.Session("s")
	_, prompted := lane.Prompt(t.Context(), "go", harness.Settings{})
	history, err := lane.History(t.Context())
	if err = errors.Join(prompted, err); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(lane.Rewind(t.Context(), history.Entries[0].ID), h.Close(t.Context())); err != nil {
		t.Fatal(err)
	}
	// The subagent's end is told after the commit that also sends its parent's next request, and before that is sent.
	r.want(t,
		"0: run > request", "0: run > run > request overloaded", "0: run > run > incident retry", "0: run > run > request",
		"0: run > run > call look", "0: run > run > request", "0: run > run scout", "0: run > request", "0: run", "1: rewind")
	if failed, retry := r.spans[1], r.spans[2]; failed.Effect == "" || failed.Effect != retry.Effect || failed.Session != "s" || !strings.HasPrefix(failed.Lane, "sub-") {
		t.Errorf("the failed request is %+v, and its retry %+v; want one effect of a subagent of session s", failed, retry)
	}
	if run, first := r.spans[8], r.spans[0]; run.Began.After(first.Began) {
		t.Errorf("the run began at %v, after its first request at %v", run.Began, first.Began)
	}
}

type printer struct{}

func (printer) Start(ctx context.Context, span telemetry.Span) (context.Context, func(telemetry.Ending)) {
	return ctx, func(ending telemetry.Ending) {
		fmt.Printf("%s of %s, failure %q\n", span.Kind, span.Model, ending.Failure)
	}
}

func ExampleReporter() {
	agent, _ := loop.NewAgent(loop.Config{Model: llmtest.Script(llmtest.Say("Hello.")), ModelID: "scripted", Telemetry: printer{}})
	_, _ = agent.Prompt(context.Background(), "Hello?")
	// Output:
	// request of scripted, failure ""
	// run of scripted, failure ""
}
