package localtest

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/tool"
)

// promptly runs a test on virtual time, and fails it if it had to wait for any timer.
func promptly(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		if test(t); time.Since(began) > 0 {
			t.Errorf("the test waited %v for timers", time.Since(began))
		}
	})
}

func TestRunStreamsAndRunsToolsWithTheSettingsOfTheHarness(t *testing.T) {
	promptly(t, func(t *testing.T) {
		model := llmtest.Script(llmtest.Call("double", `{"N":"21"}`), llmtest.Say("It is 42."))
		double := tool.New("double", "Doubles.", func(ctx context.Context, args struct{ N int }) (tool.Result, error) {
			tool.Progress(ctx, "working ")
			return tool.Text(fmt.Sprint(2 * args.N)), nil
		})
		h := open(t, harness.Options{Model: model, Tools: []tool.Tool{double}, Settings: harness.Settings{System: new("Be brief."), Pool: "any"}})
		var streamed string
		for e, err := range h.Session("s").Run(t.Context(), prompt("go")) {
			if must(t, err); e.Delta != nil && e.Delta.Type == llm.BlockText {
				streamed += e.Delta.Text
			}
			streamed += e.Text
		}
		if streamed != "working It is 42." {
			t.Errorf("streamed %q", streamed)
		}
		wantTexts(t, h.Session("s"), "go", "", "42", "It is 42.")
		if first := model.Requests()[0]; first.Model != "m" || first.Messages[0].Text() != "Be brief." {
			t.Errorf("first request = %+v, want the model and the system prompt of the options", first)
		}
	})
}

func TestAbortStopsARunningTool(t *testing.T) {
	promptly(t, func(t *testing.T) {
		g := newGate("hold", tool.ReplayNever)
		lane := open(t, harness.Options{Model: llmtest.Script(llmtest.Call("hold", "{}")), Tools: []tool.Tool{g.tool}}).Session("s")
		send(t, lane, prompt("go"))
		<-g.started
		_, err := lane.Abort(t.Context())
		must(t, err)
		if _, err := harness.Answer(lane.Run(t.Context(), prompt("go"))); !errors.Is(err, loop.ErrAborted) {
			t.Errorf("error = %v, want ErrAborted", err)
		}
		if got := texts(t, lane); got[2] != "stopped" {
			t.Errorf("transcript = %q, want what the cancelled tool returned", got)
		}
	})
}

func TestToolMayOutlastManySilences(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate("hold", tool.ReplayNever)
		lane := open(t, harness.Options{Model: llmtest.Script(llmtest.Call("hold", "{}"), llmtest.Say("done")), Tools: []tool.Tool{g.tool}}).Session("s")
		time.AfterFunc(time.Minute, func() { close(g.opened) })
		wantAnswer(t, lane, prompt("go"), "done")
		wantTexts(t, lane, "go", "", "passed", "done")
	})
}

// harnessGoroutines counts those of the calling test's bubble that run the harness's code.
func harnessGoroutines() (n int) {
	stacks := make([]byte, 16<<20)
	all := strings.Split(string(stacks[:runtime.Stack(stacks, true)]), "\n\n")
	header, _, _ := strings.Cut(all[0], "\n")
	bubble := header[strings.Index(header, "synctest bubble"):]
	for _, stack := range all[1:] {
		if strings.Contains(stack, bubble) && strings.Contains(stack, "pkg/harness.") {
			n++
		}
	}
	return n
}

func TestIdleAndWaitingSessionsHoldNoGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		model := llm.ModelFunc(func(_ context.Context, req llm.Request, _ func(llm.Delta)) (llm.Message, error) {
			switch last := req.Messages[len(req.Messages)-1].Text(); {
			case last == "limited" && time.Since(began) < time.Hour:
				return llm.Message{}, &llm.Error{Kind: llm.ErrorOverloaded, Message: "Later.", RetryAfter: time.Hour}
			case last == "ask":
				return llmtest.Call("hold", "{}"), nil
			}
			return llmtest.Say("done"), nil
		})
		g := newGate("hold", tool.ReplayNever)
		opts := harness.Options{Store: new(memory.Store), Model: model, Tools: []tool.Tool{g.tool}, Settings: harness.Settings{Ask: &harness.Choice{All: true}}}
		h := open(t, opts)
		for _, id := range []string{"idle", "limited", "ask"} {
			send(t, h.Session(id), prompt(id))
		}
		if synctest.Wait(); harnessGoroutines() == 0 {
			t.Fatal("no owner is seen, so this test shows nothing")
		}
		time.Sleep(time.Second)
		must(t, h.Close(t.Context()))

		h = open(t, opts)
		time.Sleep(time.Second)
		if synctest.Wait(); harnessGoroutines() != 0 {
			t.Errorf("%d goroutines are left", harnessGoroutines())
		}
		close(g.opened)
		_, err := h.Session("ask").Approve(t.Context(), "")
		must(t, err)
		time.Sleep(time.Hour)
		wantTexts(t, h.Session("ask"), "ask", "", "passed", "done")
		wantTexts(t, h.Session("limited"), "limited", "done")
	})
}

func TestOpenRefusesWhatCannotWork(t *testing.T) {
	store, model, twice := new(memory.Store), llmtest.Script(), newGate("hold", "").tool
	for want, opts := range map[string]harness.Options{
		"needs a Store":     {Model: model},
		"needs a Model":     {Store: store},
		"two tools":         {Store: store, Model: model, Tools: []tool.Tool{twice, twice}},
		"thinking":          {Store: store, Model: model, Settings: harness.Settings{Thinking: "hard"}},
		"cannot name":       {Store: store, Model: model, Settings: harness.Settings{Agent: "a"}},
		"cannot be named s": {Store: store, Model: model, Agents: harness.Agents{harness.Self: {}}},
	} {
		if _, err := harness.Open(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestDurableAgentLinksNoNATS(t *testing.T) {
	t.Parallel()
	const ours = "github.com/pinion/pinion/"
	linked, err := exec.Command("go", "list", "-deps", ours+"examples/durable", ours+"pkg/session/sqlite", ours+"pkg/session/memory").Output()
	must(t, err)
	if !strings.Contains(string(linked), ours+"pkg/harness\n") {
		t.Fatalf("the example does not link the harness:\n%s", linked)
	}
	for name := range strings.Lines(string(linked)) {
		if strings.Contains(name, "nats") || strings.Contains(name, "synadia") {
			t.Errorf("it links %s", name)
		}
	}
}
