package client_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
)

// getting calls the tool get once for each prompt.
var getting = llm.ModelFunc(func(_ context.Context, req llm.Request, emit func(llm.Delta)) (llm.Message, error) {
	reply := llmtest.Call("get", `{}`)
	if req.Messages[len(req.Messages)-1].Role == llm.RoleToolResult {
		reply = llmtest.Say("That is all.")
	}
	llmtest.Stream(reply, emit)
	return reply, nil
})

func (f *fleet) ask(id string) {
	if _, err := f.Session(id).Prompt(f.ctx, "go", settings); err != nil {
		f.t.Error(err)
	}
}

// stored returns the events of a session, read from its start.
func (f *fleet) stored(id string) (list []string) {
	f.must(session.New(f.Store(), id).CatchUp(f.ctx, func(e events.Event) { list = append(list, encoded(f.t, &e)) }))
	return list
}

// take returns the first updates of a watch that are not pieces of text.
func (f *fleet) take(count int, watch iter.Seq2[client.Update, error]) (list []client.Update) {
	f.t.Helper()
	for u, err := range watch {
		if f.must(err); u.Sequence > 0 || u.Snapshot != nil {
			list = append(list, u)
		}
		if len(list) == count {
			break
		}
	}
	return list
}

func (f *fleet) wantStored(got []client.Update, ids ...string) {
	f.t.Helper()
	for _, id := range ids {
		var own []string
		for i := range got {
			if got[i].Session == id {
				own = append(own, encoded(f.t, &got[i].Event))
			}
		}
		if want := f.stored(id); !slices.Equal(own, want) {
			f.t.Errorf("session %s:\n%.3000s\nwant:\n%.3000s", id, strings.Join(own, "\n"), strings.Join(want, "\n"))
		}
	}
}

func TestWatchAllGoesOnFromEveryCursor(t *testing.T) {
	t.Parallel()
	f, ids := newFleet(t, getting, returning("value")), []string{"a", "b", "c"} // In two parts of the log.
	var runs sync.WaitGroup
	defer runs.Wait()
	for _, id := range ids {
		runs.Go(func() { f.ask(id); f.ask(id) })
	}
	var live []client.Update
	ends := 0
	for u, err := range f.WatchAll(f.ctx, client.FromStart) {
		if f.must(err); u.Sequence > 0 {
			live = append(live, u)
		}
		if u.Type == events.AgentEnd {
			if ends++; ends == 2*len(ids) {
				break
			}
		}
	}
	f.wantStored(live, ids...)
	for i, from := range live[:len(live)-1] {
		if f.wantStored(append(live[:i+1:i+1], f.take(len(live)-i-1, f.WatchAll(f.ctx, from.Cursor))...), ids...); t.Failed() {
			t.Fatalf("that was from the cursor %s", from.Cursor)
		}
	}
}

func TestWatchAllGivesABacklogInTheOrderOfItsCommits(t *testing.T) {
	t.Parallel()
	f, logs := servicelessFleet(t), map[string]*session.Session{}
	var got, want []string
	for i := range 900 { // One session has more than a batch, and the others are strewn among its records.
		id := "busy"
		if i%3 == 0 {
			id = fmt.Sprint("s", i%20)
		}
		logs[id] = cmp.Or(logs[id], session.New(f.Store(), id))
		f.must(logs[id].Commit(f.ctx, &session.Commit{Events: []events.Event{{Type: events.Warning, Lane: session.MainLane}}}))
		want = append(want, id)
	}
	for _, u := range f.take(len(want), f.WatchAll(f.ctx, client.FromStart)) {
		got = append(got, u.Session)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the events are of the sessions\n%s, want\n%s", got, want)
	}
}

func TestWatchAllHasSnapshotsOfOneMoment(t *testing.T) {
	t.Parallel()
	f := newFleet(t, getting, returning(strings.Repeat("large ", 200_000)))
	ids := []string{"a", "b", "c"}
	for _, id := range ids {
		f.must(f.Session(id).Configure(f.ctx, client.Settings{ContextWindow: new(10_000_000)}))
		f.ask(id)
	}
	before := uint64(len(f.stored("c")))
	var cursors []client.Cursor
	for u, err := range f.WatchAll(f.ctx, client.FromSnapshot) {
		f.must(err)
		if cursors = append(cursors, u.Cursor); len(cursors) == 1 {
			f.ask("c")
		} else if len(cursors) > len(ids) {
			if u.Session != "c" || u.Sequence != before+1 {
				t.Errorf("the snapshots are followed by %s, want c:%d", u.ID(), before+1)
			}
			break
		}
		if u.Session != ids[len(cursors)-1] || u.Snapshot.Sequence != before || (u.Cursor == client.FromSnapshot) == (u.Session == "c") {
			t.Errorf("snapshot %s has the cursor %q, want one after event %d, and a cursor only in the last", u.ID(), u.Cursor, before)
		}
	}
	if got := f.take(1, f.WatchAll(f.ctx, cursors[2]))[0]; got.Cursor != cursors[3] {
		t.Errorf("the last snapshot's cursor leads to %s", got.ID())
	}
	f.wantStored(f.take(2*int(before)+len(f.stored("c")), f.WatchAll(f.ctx, client.FromStart)), ids...)
}

func TestWatchAllGivesTheTextSoFar(t *testing.T) {
	t.Parallel()
	model, deltas := dictated()
	f := newFleet(t, model)
	all := func(from client.Cursor) *screen {
		next, stop := iter.Pull2(f.WatchAll(f.ctx, from))
		t.Cleanup(stop)
		return &screen{f: f, next: next}
	}
	f.send(prompt("go"))
	deltas <- llm.Delta{Type: llm.BlockThinking, Text: "Hm. "}
	deltas <- words("one ")
	f.screen(client.FromNow).shows("Hm. one ")
	screens := []*screen{all(client.FromSnapshot), all(client.FromStart)}
	for _, s := range screens {
		s.shows("Hm. one ")
	}
	deltas <- words("two")
	for _, s := range screens {
		s.shows("Hm. one two")
	}
	close(deltas)
	for _, s := range screens {
		s.awaits(events.AgentEnd)
	}
}

func TestWatchAllPassesOverDamagedAndDeletedSessions(t *testing.T) {
	t.Parallel()
	f := newFleet(t, getting, returning("value"))
	f.ask("deleted")
	inDeleted := f.take(2, f.WatchAll(f.ctx, client.FromStart))[1].Cursor
	f.must(harness.Delete(f.ctx, f.Store(), "deleted"))
	for range 2 {
		_, err := wire.New(f.dial()).JS.Publish(f.ctx, wire.LogSubject("damaged"), []byte("garbage"))
		f.must(err)
	}
	f.ask("deleted")
	f.ask("sound")

	var notices []string
	f.Notice = func(sentence string) { notices = append(notices, sentence) }
	f.wantStored(f.take(len(f.stored("deleted"))+len(f.stored("sound")), f.WatchAll(f.ctx, inDeleted)), "deleted", "sound")
	if last := f.take(2, f.WatchAll(f.ctx, client.FromSnapshot))[1]; last.Session != "sound" || last.Snapshot == nil {
		t.Errorf("the second snapshot is %s", last.ID())
	}
	if len(notices) != 2 || !strings.Contains(notices[0], "session damaged") {
		t.Errorf("notices = %q, want one of the damage for each watch", notices)
	}
}

func TestWatchAllTakesNoDeletionForDamage(t *testing.T) {
	t.Parallel()
	f := newFleet(t, getting, returning("value"))
	f.Notice = func(sentence string) { t.Errorf("notice: %s", sentence) }
	f.ask("deleted")
	from := f.take(len(f.stored("deleted")), f.WatchAll(f.ctx, client.FromStart))
	for _, id := range []string{"first", "deleted", "last"} {
		f.ask(id)
	}
	// By its first event the watch has all the records in hand, but not what went before them.
	deleted := false
	for u, err := range f.WatchAll(f.ctx, from[len(from)-1].Cursor) {
		if f.must(err); !deleted {
			f.must(harness.Delete(f.ctx, f.Store(), "deleted"))
			deleted = true
		}
		if u.Session == "last" {
			break
		}
	}
}

func TestWatchAllRefusesACursorFromElsewhere(t *testing.T) {
	t.Parallel()
	here, elsewhere := newFleet(t, getting, returning("value")), newFleet(t, getting, returning("value"))
	here.ask("s")
	elsewhere.ask("s")
	own := here.take(1, here.WatchAll(here.ctx, client.FromStart))[0].Cursor
	foreign := elsewhere.take(1, elsewhere.WatchAll(elsewhere.ctx, client.FromStart))[0].Cursor
	for _, cursor := range []client.Cursor{foreign, "3", "3~a.0.1", "x", "0-0-0", "999" + own, own + " ", client.Cursor(fmt.Sprint("-", own))} {
		for _, err := range here.WatchAll(here.ctx, cursor) {
			if !errors.Is(err, client.ErrBadCursor) {
				t.Errorf("cursor %q gives %v", cursor, err)
			}
			break
		}
	}
}

// rollBack leaves a session as a restore would, whose backup had the log up to a position.
func (f *fleet) rollBack(id string, to session.Position) {
	log, err := wire.New(f.dial()).JS.Stream(f.ctx, wire.LogStreamOf(id))
	f.must(err)
	for record, err := range f.Store().Read(f.ctx, id, to) {
		f.must(err)
		f.must(log.DeleteMsg(f.ctx, uint64(record.Position)))
	}
	f.must(f.Store().SetCheckpoint(f.ctx, id, nil))
}

func TestWatchThatOutlivesARestoreEndsWithABadCursorAndClaimsNoDamage(t *testing.T) {
	t.Parallel()
	f := bareFleet(t, testbed.Server(t).ClientURL(), getting, returning("value"))
	ask := func() {
		o := f.orchestrate(loop.Hooks{})
		f.ask("s")
		f.must(o.Shutdown(f.ctx))
	}
	ask()
	backup, err := f.Store().Last(f.ctx, "s")
	f.must(err)
	for name, watch := range map[string]iter.Seq2[client.Update, error]{
		"one": f.Watch(f.ctx, "s", client.FromStart), "all": f.WatchAll(f.ctx, client.FromStart),
	} {
		ask()
		last := uint64(len(f.stored("s")))
		for u, err := range watch {
			if u.Sequence == last {
				f.rollBack("s", backup)
				ask()
			} else if err != nil && !errors.Is(err, client.ErrBadCursor) {
				t.Errorf("the watch of %s ended with %v", name, err)
			}
		}
	}
}
