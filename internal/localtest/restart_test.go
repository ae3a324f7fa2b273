package localtest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/tool"
)

var pushAndLook = llmtest.Reply(llm.ToolCall("1", "push", "{}"), llm.ToolCall("2", "look", "{}"))

// inTwoCalls returns a harness whose session s is in a call of push, which cannot be repeated, and one of look.
func inTwoCalls(t *testing.T) (h *harness.Harness, opts harness.Options, push, look *gate) {
	push, look = newGate("push", tool.ReplayNever), newGate("look", tool.ReplaySafe)
	opts = harness.Options{Store: new(memory.Store), Model: llmtest.Script(pushAndLook, llmtest.Say("done")), Tools: []tool.Tool{push.tool, look.tool}}
	h = open(t, opts)
	send(t, h.Session("s"), prompt("go"))
	<-push.started
	<-look.started
	return h, opts, push, look
}

func TestOpenCarriesOnUnaskedAndRepeatsOnlyWhatIsSafe(t *testing.T) {
	promptly(t, func(t *testing.T) {
		h, opts, push, look := inTwoCalls(t)
		kill(h)
		close(look.opened)
		h = open(t, opts)
		watchUntil(t, h, 0, events.AgentEnd)
		wantTexts(t, h.Session("s"), "go", "", "interrupted", "passed", "done")
		if len(push.started) != 0 || len(look.started) != 1 {
			t.Errorf("push started again %d times and look %d, want 0 and 1", len(push.started), len(look.started))
		}
	})
}

func TestOpenMakesALostRequestAgain(t *testing.T) {
	promptly(t, func(t *testing.T) {
		store := new(memory.Store)
		h := open(t, harness.Options{Store: store, Model: llm.ModelFunc(func(ctx context.Context, _ llm.Request, _ func(llm.Delta)) (llm.Message, error) {
			<-ctx.Done()
			return llmtest.Say("half"), ctx.Err()
		})})
		send(t, h.Session("s"), prompt("go"))
		synctest.Wait()
		kill(h)
		h = open(t, harness.Options{Store: store, Model: llmtest.Script(llmtest.Say("whole"))})
		watchUntil(t, h, 0, events.AgentEnd)
		wantTexts(t, h.Session("s"), "go", "whole")
	})
}

func TestCallOfAToolThatIsGoneFailsAtOnce(t *testing.T) {
	promptly(t, func(t *testing.T) {
		opts := harness.Options{
			Store: new(memory.Store), Model: llmtest.Script(llmtest.Call("old", "{}"), llmtest.Say("done")),
			Tools: []tool.Tool{newGate("old", "").tool}, Settings: harness.Settings{Ask: &harness.Choice{All: true}},
		}
		h := open(t, opts)
		send(t, h.Session("s"), prompt("go"))
		watchUntil(t, h, 0, events.ApprovalRequest)
		must(t, h.Close(t.Context()))

		opts.Tools = nil
		lane := open(t, opts).Session("s")
		_, err := lane.Approve(t.Context(), "")
		must(t, err)
		wantAnswer(t, lane, prompt("go"), "done")
		if got := texts(t, lane)[2]; !strings.Contains(got, "no longer has the tool old") {
			t.Errorf("result = %q", got)
		}
	})
}

func TestCloseWaitsForToolsAndLeavesTheNextRequestToOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, opts, push, look := inTwoCalls(t)
		waited := make(chan error)
		go func() {
			_, err := h.Session("s").Resume(t.Context())
			waited <- err
		}()
		time.AfterFunc(time.Second, func() { close(look.opened) })
		time.AfterFunc(time.Minute, func() { close(push.opened) })
		must(t, h.Close(t.Context()))
		wantTexts(t, h.Session("s"), "go", "", "passed", "passed")
		_, refused := h.Session("s").Abort(t.Context())
		if err := <-waited; !errors.Is(err, harness.ErrClosed) || !errors.Is(refused, harness.ErrClosed) {
			t.Errorf("Resume: %v; Abort: %v; want ErrClosed from both", err, refused)
		}

		h = open(t, opts)
		for _, e := range watchUntil(t, h, 0, events.AgentEnd) {
			if e.Type == events.Retry || e.Type == events.Waiting {
				t.Errorf("a clean close led to %s: %s", e.Type, e.Reason)
			}
		}
		wantTexts(t, h.Session("s"), "go", "", "passed", "passed", "done")
	})
}

func TestCloseThatRunsOutOfTimeIsACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, opts, _, look := inTwoCalls(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := h.Close(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Close: error = %v, want the context's", err)
		}
		close(look.opened)
		lane := open(t, opts).Session("s")
		wantAnswer(t, lane, prompt("go"), "done")
		wantTexts(t, lane, "go", "", "interrupted", "passed", "done")
	})
}
