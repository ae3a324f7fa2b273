package localtest

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/jsonl"
	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/tool"
)

type fillingStore struct {
	memory.Store
	full atomic.Bool
}

func (s *fillingStore) Append(ctx context.Context, id string, after session.Position, data []byte) (session.Position, error) {
	if s.full.Load() {
		return 0, session.ErrFull
	}
	return s.Store.Append(ctx, id, after, data)
}

func TestResultWaitsUntilAFullStoreHasRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, g := new(fillingStore), newGate("push", tool.ReplayNever)
		h := open(t, harness.Options{Store: store, Model: llmtest.Script(llmtest.Call("push", "{}"), llmtest.Say("done")), Tools: []tool.Tool{g.tool}})
		send(t, h.Session("s"), prompt("go"))
		<-g.started
		store.full.Store(true)
		close(g.opened)
		if _, err := h.Session("other").Send(t.Context(), prompt("go")); !errors.Is(err, session.ErrFull) {
			t.Errorf("error = %v, want ErrFull", err)
		}
		time.Sleep(time.Minute)
		store.full.Store(false)
		time.Sleep(time.Minute)
		wantTexts(t, h.Session("s"), "go", "", "passed", "done")
	})
}

func TestDamagedSessionSaysSoAndStopsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(memory.Store)
		_, err := store.Append(t.Context(), "bad", 0, []byte("not a commit"))
		must(t, err)
		h := open(t, harness.Options{Store: store, Model: llmtest.Script(llmtest.Say("fine"))})
		if _, err := h.Session("bad").Prompt(t.Context(), "go", asIs); !errors.Is(err, session.ErrDamaged) {
			t.Errorf("error = %v, want ErrDamaged", err)
		}
		wantAnswer(t, h.Session("s"), prompt("go"), "fine")
		must(t, h.Close(t.Context()))
	})
}

func TestStoreThatIsClosedUnderARunStopsTheHarness(t *testing.T) {
	store, err := jsonl.Open(t.TempDir())
	must(t, err)
	closing := tool.New("close", "Closes the store.", func(context.Context, struct{}) (tool.Result, error) { return tool.Text("closed"), store.Close() })
	h := open(t, harness.Options{Store: store, Model: llmtest.Script(llmtest.Call("close", "{}")), Tools: []tool.Tool{closing}})
	_, err = h.Session("s").Prompt(patient(t), "go", asIs)
	if closed := h.Close(t.Context()); !errors.Is(err, session.ErrUnwritable) || !errors.Is(closed, session.ErrUnwritable) {
		t.Errorf("Prompt: %v; Close: %v; want ErrUnwritable from both", err, closed)
	}
}
