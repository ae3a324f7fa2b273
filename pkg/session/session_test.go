package session_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/memory"
)

func TestReaderSeesWhatTheWriterCommitted(t *testing.T) {
	store := new(memory.Store)
	writer := session.New(store, "s")
	rows := []session.UsageRow{{EffectID: "1-a", Usage: llm.Usage{Input: 3}}, {EffectID: "2-b", Usage: llm.Usage{Output: 4, Cost: new(0.5)}}}
	commit(t, writer,
		session.Commit{Entries: []session.Entry{entry("a", ""), entry("b", "a")}, Usage: rows[:1]},
		setting("kept", "1"), setting("kept", "2"), setting("deleted", "3"),
		session.Commit{Entries: []session.Entry{entry("c", "a")}, Usage: rows[1:], Registers: registers{"deleted": nil}})

	reader, _ := replay(t, store)
	if !reflect.DeepEqual(reader.State, writer.State) || reader.Commits != 5 {
		t.Errorf("the reader has %+v, and the writer %+v", reader.State, writer.State)
	}
	if want := setting("kept", "2").Registers; !reflect.DeepEqual(reader.Registers, want) {
		t.Errorf("registers = %v, want %v", reader.Registers, want)
	}
	if !reflect.DeepEqual(reader.Usage(), rows) {
		t.Errorf("usage = %+v, want %+v", reader.Usage(), rows)
	}
	for leaf, want := range map[string][]session.Entry{"": nil, "b": {entry("a", ""), entry("b", "a")}, "c": {entry("a", ""), entry("c", "a")}} {
		if got, err := reader.Branch(t.Context(), leaf); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("Branch(%q) = %+v, %v, want %+v", leaf, got, err, want)
		}
	}
	if _, err := reader.Branch(t.Context(), "z"); err == nil {
		t.Error("an entry that is not there has a branch")
	}
}

func TestStaleWriterIsFencedUntilItCatchesUp(t *testing.T) {
	store := new(memory.Store)
	stale := session.New(store, "s")
	commit(t, stale, setting("owner", "first"))
	if err := stale.Verify(t.Context()); err != nil {
		t.Errorf("Verify of the last writer = %v", err)
	}
	rival, _ := replay(t, store)
	commit(t, rival, setting("owner", "second"))

	if err := stale.Verify(t.Context()); !errors.Is(err, session.ErrFenced) {
		t.Errorf("Verify = %v, want ErrFenced", err)
	}
	if err := stale.Commit(t.Context(), new(setting("owner", "third"))); !errors.Is(err, session.ErrFenced) {
		t.Errorf("Commit = %v, want ErrFenced", err)
	}
	if err := stale.CatchUp(t.Context(), nil); err != nil || string(stale.Registers["owner"].Data) != "second" {
		t.Fatalf("CatchUp = %v, with owner %s, want second", err, stale.Registers["owner"].Data)
	}
	commit(t, stale, setting("owner", "third"))
}

func TestCommitInDoubtIsStoredOnce(t *testing.T) {
	timeout := errors.New("timeout")
	lost := func(func()) error { return timeout }
	unanswered := func(store func()) error { store(); return timeout }
	full := func(func()) error { return session.ErrFull }
	for name, c := range map[string]struct {
		tries  []try
		stored int
		want   error
	}{
		"lost":                         {tries: []try{lost, lost}, stored: 1},
		"stored without an answer":     {tries: []try{unanswered}, stored: 1},
		"stored, and then no room":     {tries: []try{unanswered, full}, stored: 1},
		"lost, and then no room":       {tries: []try{lost, full}, want: session.ErrFull},
		"never answered, until a stop": {tries: slices.Repeat([]try{lost}, 1000), want: context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
				defer cancel()
				store := &flaky{tries: c.tries}
				s := session.New(store, "s")
				err := s.Commit(ctx, new(setting("key", "value")))
				if got := len(records(t, store)); !errors.Is(err, c.want) || got != c.stored || s.Commits != uint64(got) {
					t.Errorf("Commit = %v, with %d stored and %d known, want %v with %d", err, got, s.Commits, c.want, c.stored)
				}
			})
		})
	}
}

func TestCommitInDoubtIsToldFromARivalsWithTheSameWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := new(flaky)
		store.tries = []try{func(func()) error {
			commit(t, session.New(&store.Store, "s"), setting("key", "value"))
			return errors.New("timeout")
		}}
		if err := session.New(store, "s").Commit(t.Context(), new(setting("key", "value"))); !errors.Is(err, session.ErrFenced) {
			t.Errorf("Commit = %v, want ErrFenced", err)
		}
	})
}

var brokenTrees = map[string][]session.Entry{
	"is not new":        {entry("a", ""), entry("a", "")},
	"lacks its parent":  {entry("a", "b"), entry("b", "")},
	"lacks its message": {{Type: session.EntryMessage, ID: "a"}},
}

func TestCommitThatWouldDamageTheLogIsNotStored(t *testing.T) {
	for problem, entries := range brokenTrees {
		store := new(memory.Store)
		s := session.New(store, "s")
		if err := s.Commit(t.Context(), &session.Commit{Entries: entries}); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("Commit = %v, want it to say that an entry %s", err, problem)
		}
		commit(t, s, session.Commit{Entries: []session.Entry{entry("a", "")}})
		if reader, _ := replay(t, store); reader.Commits != 1 {
			t.Errorf("the log has %d commits, want only the sound one", reader.Commits)
		}
	}
}

type fields = map[string]any

func firstCommit(more fields) []byte {
	more["number"], more["firstEvent"] = 1, 1
	return codec.Marshal(more)
}

func TestDamagedLogIsToldFromANewerOne(t *testing.T) {
	sound := new(memory.Store)
	commit(t, session.New(sound, "s"), setting("a", "1"), setting("b", "2"), setting("c", "3"))
	log := records(t, sound)

	damaged := map[string][][]byte{
		"noise":                    {log[0], []byte("noise")},
		"a cut":                    {log[0], log[1][:len(log[1])/2]},
		"a gap":                    {log[0], log[2]},
		"a repeat":                 {log[0], log[0]},
		"an event without a cause": {firstCommit(fields{"v": 1, "events": []fields{{"type": "message_end", "entry": 4}}})},
	}
	for problem, entries := range brokenTrees {
		damaged["an entry that "+problem] = [][]byte{firstCommit(fields{"v": 1, "writes": fields{"entries": entries}})}
	}
	for name, log := range damaged {
		if err := session.New(storeOf(t, log...), "s").CatchUp(t.Context(), nil); !errors.Is(err, session.ErrDamaged) {
			t.Errorf("%s: CatchUp = %v, want ErrDamaged", name, err)
		}
	}
	for _, newer := range []fields{{"v": 2}, {"v": 2, "writes": "in a new shape"}} {
		err := session.New(storeOf(t, firstCommit(newer)), "s").CatchUp(t.Context(), nil)
		if !errors.Is(err, session.ErrNewerFormat) || errors.Is(err, session.ErrDamaged) {
			t.Errorf("%v: CatchUp = %v, want only ErrNewerFormat", newer, err)
		}
	}
	if s, _ := replay(t, storeOf(t, firstCommit(fields{"v": 1, "added": true}))); s.Commits != 1 {
		t.Error("a commit with an unknown field was not read")
	}
}

func TestCheckName(t *testing.T) {
	for name, valid := range map[string]bool{
		"A-z_09": true, strings.Repeat("x", 128): true, strings.Repeat("x", 129): false,
		"": false, "a.b": false, "a b": false, "*": false, ">": false, "a\n": false, "é": false,
	} {
		if err := session.CheckName("lane", name); (err == nil) != valid {
			t.Errorf("CheckName(%q) = %v, want valid to be %v", name, err, valid)
		}
	}
}
