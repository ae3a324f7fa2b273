package replay_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pinion/pinion/internal/replay"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/memory"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// record stores session s with two runs of a minute each, a day apart. It needs a synctest bubble.
func record(t *testing.T, store session.Store) replay.Options {
	h, err := harness.Open(t.Context(), harness.Options{
		Store: store, Settings: harness.Settings{Model: "test/m"},
		Model: llm.ModelFunc(func(context.Context, llm.Request, func(llm.Delta)) (llm.Message, error) {
			time.Sleep(time.Minute)
			return llmtest.Say("Done."), nil
		}),
	})
	must(t, err)
	for range 2 {
		_, err := h.Session("s").Prompt(t.Context(), "go", harness.Settings{})
		must(t, err)
		time.Sleep(24 * time.Hour)
	}
	must(t, h.Close(t.Context()))
	return replay.Options{Store: store, Session: "s"}
}

func TestPaceKeepsTheTimesWithinARunAndSkipsThoseBetween(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := record(t, new(memory.Store))
		var ends []time.Duration
		pace, began := replay.Pace{Speed: 2}, time.Now()
		_, err := replay.Play(t.Context(), o, func(state *session.State, c *session.Commit) error {
			err := pace.Await(t.Context(), state, c)
			if slices.ContainsFunc(c.Events, func(e events.Event) bool { return e.Type == events.AgentEnd }) {
				ends = append(ends, time.Since(began))
				time.Sleep(10 * time.Second) // A slow reader must not put off what follows.
			}
			return err
		})
		if want := []time.Duration{30 * time.Second, 60*time.Second + 500*time.Millisecond}; err != nil || !slices.Equal(ends, want) {
			t.Errorf("the runs ended after %v, %v; want %v", ends, err, want)
		}
	})
}

func TestReplayNeverJoinsADeletedSessionToTheNextOfItsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(memory.Store)
		o, deleted := record(t, store), false
		o.Store = stepwise{store}
		_, err := replay.Play(t.Context(), o, func(*session.State, *session.Commit) error {
			if !deleted {
				deleted = true
				must(t, harness.Delete(t.Context(), store, "s"))
				record(t, store)
			}
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), "deleted while") {
			t.Errorf("a replay across a deletion: %v", err)
		}
		o.Until = 1
		if _, err := replay.Play(t.Context(), o, nil); !errors.Is(err, harness.ErrNotFound) {
			t.Errorf("a replay up to a commit of the deleted session: %v", err)
		}
	})
}

// A stepwise store looks anew for each record, as one on a network does for each batch.
type stepwise struct{ session.Store }

func (s stepwise) Read(ctx context.Context, id string, after session.Position) iter.Seq2[session.Record, error] {
	return func(yield func(session.Record, error) bool) {
		for more := true; more; {
			more = false
			for record, err := range s.Store.Read(ctx, id, after) {
				after, more = record.Position, yield(record, err)
				break
			}
		}
	}
}
