package localtest

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/memory"
)

func wantRegistersUnder(t *testing.T, store session.Store, limit int) {
	t.Helper()
	state, err := session.ReadState(t.Context(), store, "s")
	if must(t, err); len(state.Registers) >= limit {
		t.Errorf("the session has %d registers, want fewer than %d", len(state.Registers), limit)
	}
}

func TestOldCommandsLeaveTheRegistersAndStillGetTheirAnswersForADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &countingStore{Store: new(memory.Store)}
		opts := harness.Options{Store: store, Model: byCue(nil)}
		h := open(t, opts)
		add := func(i int) string {
			reply, err := h.Session("s").Send(t.Context(), harness.Command{ID: fmt.Sprint(i), Kind: harness.AddEntry, CustomType: "note"})
			must(t, err)
			return reply.Entry
		}
		var first []string
		for i := range 700 {
			// The owner reads the log for the first repeat, and later shelves commands that were not in it.
			if first = append(first, add(i)); add(i/2) != first[i/2] {
				t.Fatalf("command %d was obeyed again after command %d", i/2, i)
			}
		}
		must(t, h.Session("s").Rewind(t.Context(), "")) // Its context would take the whole log, too.
		must(t, h.Close(t.Context()))
		wantRegistersUnder(t, store, 150)

		time.Sleep(23 * time.Hour)
		h = open(t, opts)
		store.read.Store(0)
		if add(700); store.read.Load() > 10 {
			t.Errorf("a new command had %d records read", store.read.Load())
		}
		for i, entry := range first {
			if add(i) != entry {
				t.Fatalf("command %d was obeyed again after a restart", i)
			}
		}
		if read := store.read.Load(); read > 720 {
			t.Errorf("the repeats had %d records read, want the log once", read)
		}

		time.Sleep(2 * time.Hour)
		if again := add(0); again == first[0] || add(0) != again {
			t.Error("after a day, a command is not taken for a new one")
		}
		wantRegistersUnder(t, store, 10)
	})
}

func TestOldSubagentsLeaveTheRegistersAndAreStillLanes(t *testing.T) {
	promptly(t, func(t *testing.T) {
		ctx, store := t.Context(), new(memory.Store)
		model := byCue(map[string]llm.Message{"go": delegating(numbered("task", 60)...), "task0": llmtest.Say("first"), "more": llmtest.Say("second")})
		opts := harness.Options{Store: store, Model: model, Settings: mayDelegate}
		h := open(t, opts)
		wantAnswer(t, h.Session("s"), prompt("go"), "done")
		name := eventsOf(t, h, events.LaneOpen)[0].Lane
		must(t, h.Close(ctx))
		wantRegistersUnder(t, store, 100)

		var exported bytes.Buffer
		must(t, harness.Export(ctx, store, "s", &exported))
		_, err := harness.Import(ctx, store, "copy", &exported, asIs)
		must(t, err)
		if _, err := harness.Fork(ctx, store, harness.Forking{Session: "s", Lane: name, To: "fork"}); err != nil {
			t.Errorf("Fork: %v", err)
		}

		h = open(t, opts)
		wantTexts(t, h.Session("fork"), "task0", "first")
		for _, id := range []string{"s", "copy"} {
			child := h.Lane(id, name)
			wantIdleLanes(t, h.Session(id), 61)
			wantTexts(t, child, "task0", "first")
			if tree, err := h.Session(id).Tree(ctx); err != nil || len(tree.Lanes) != 61 {
				t.Errorf("Tree lacks lanes: %v", err)
			}
			if err := child.OpenAt(ctx, ""); !errors.Is(err, harness.ErrLaneExists) {
				t.Errorf("OpenAt: error = %v", err)
			}
			wantAnswer(t, child, prompt("more"), "second")
			wantTexts(t, child, "task0", "first", "more", "second")
			if status, err := child.Status(ctx); err != nil || status.Parent != session.MainLane {
				t.Errorf("Status = %+v, %v", status, err)
			}
			if _, err := h.Lane(id, strings.TrimSuffix(name, "1")).Status(ctx); !errors.Is(err, harness.ErrNotFound) {
				t.Errorf("a lane that never was: error = %v", err)
			}
		}
	})
}
