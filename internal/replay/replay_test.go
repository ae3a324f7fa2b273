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

func TestReplayTellsADeletionFromTheEndOfALog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(memory.Store)
		o, ignore := record(t, store), func(*session.State, *session.Commit) error { return nil }
		o.Store = interrupted{store, func() {
			if err := harness.Delete(t.Context(), store, "s"); err != nil {
				t.Error(err)
			}
		}}
		if _, err := replay.Play(t.Context(), o, ignore); err == nil || !strings.Contains(err.Error(), "deleted while") {
			t.Errorf("a replay across a deletion: %v", err)
		}
		o = record(t, store)
		o.Until = 1
		if _, err := replay.Play(t.Context(), o, ignore); !errors.Is(err, harness.ErrNotFound) {
			t.Errorf("a replay of the id's next session, up to a commit of the deleted one: %v", err)
		}
	})
}

// An interrupted store has something happen after a log's first record, as may one that reads in batches.
type interrupted struct {
	session.Store
	happen func()
}

func (s interrupted) Read(ctx context.Context, id string, after session.Position) iter.Seq2[session.Record, error] {
	if after != 0 {
		return s.Store.Read(ctx, id, after)
	}
	return func(yield func(session.Record, error) bool) {
		for first, err := range s.Store.Read(ctx, id, 0) {
			if s.happen(); yield(first, err) {
				s.Store.Read(ctx, id, first.Position)(yield)
			}
			return
		}
	}
}

func TestLogOfManyChunksIsPlayedInOrderAndCanBeLeftEarly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // It fails if a reader is left behind.
		o := record(t, new(memory.Store))
		log := session.New(o.Store, "s")
		must(t, log.CatchUp(t.Context(), nil))
		for range 40 {
			must(t, log.Commit(t.Context(), &session.Commit{Registers: map[string]*session.Register{"large": {Data: make([]byte, 200<<10)}}}))
		}
		for _, o.Until = range []uint64{1, log.Commits} {
			played := uint64(0)
			state, err := replay.Play(t.Context(), o, func(*session.State, *session.Commit) error { played++; return nil })
			if err != nil || played != o.Until || state.Commits != o.Until {
				t.Errorf("%d commits were played, and then %v; want %d", played, err, o.Until)
			}
		}
	})
}
