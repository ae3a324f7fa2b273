package index_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/index"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/jsonl"
	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/session/sqlite"
)

func TestSessionsHaveTheirNamesPromptsAndLanes(t *testing.T) {
	s := inMemory(t)
	s.add("a", llm.System("Be brief."), llm.User("  fix\nthe "+strings.Repeat("é", 200)))
	s.wantListed("a")
	s.say("a", "second prompt")
	s.setFact("a", session.FactName, "", "Repairs")
	must(t, s.open("laneless").Commit(t.Context(), new(session.Commit)))

	list := s.list()
	if len(list) != 1 {
		t.Fatalf("sessions = %+v, want only a", list)
	}
	if a := list[0]; a.Name != "Repairs" || a.Prompt != "fix the "+strings.Repeat("é", 96)+"..." ||
		!a.Updated.Equal(s.open("a").Updated) || len(a.Lanes) != 1 || a.Lanes[0].Settings.Model != "some/model" {
		t.Errorf("summary = %+v", a)
	}
}

func TestOnlyTheLatestFactsAreFound(t *testing.T) {
	s := inMemory(t)
	s.say("a", "hello")
	s.setFact("a", session.FactName, "", "apple")
	s.setFact("a", session.FactLabel, "e1", "apple")
	s.wantFound("apple", "a/", "a/e1")
	s.setFact("a", session.FactName, "", "pear")
	s.wantFound("apple", "a/e1")
	s.setFact("a", session.FactLabel, "e1", "")
	s.wantFound("apple")
	s.wantFound("pear", "a/")
}

func TestUnfinishedSessionIsHiddenUntilItIsWhole(t *testing.T) {
	s := inMemory(t)
	s.commit("a", session.Commit{Unfinished: true, Entries: []session.Entry{{Type: session.EntryMessage, ID: "first", Message: new(llm.User("apple"))}}})
	s.wantListed()
	s.wantFound("apple")
	s.commit("a", session.Commit{})
	s.wantListed("a")
	s.wantFound("apple", "a/first")
}

func TestUnreadableLogsAreSetAside(t *testing.T) {
	s := inMemory(t)
	for id, record := range map[string]string{"sound": "", "damaged": "\xc1", "newer": "\x81\xa1v\x7f"} {
		s.add(id, llm.User(id+" apple"))
		if s.list(); record != "" {
			_, err := s.Store.Append(t.Context(), id, 1, []byte(record))
			must(t, err)
		}
	}
	s.wantListed("damaged!", "newer!", "sound")
	if hits := s.search("apple", index.Filter{}); len(hits) != 1 || hits[0].Session != "sound" {
		t.Errorf("hits = %v, want that of the sound log", hits)
	}
}

func TestFileOfAnotherStoreGivesThisOnesAnswers(t *testing.T) {
	s := inMemory(t)
	for _, id := range []string{"same", "longer", "shorter", "shorter", "absent"} {
		s.say(id, "apple")
	}
	s.list()
	s.Store = new(memory.Store)
	for _, id := range []string{"same", "longer", "longer", "shorter"} {
		s.say(id, "pear")
	}
	s.wantFound("apple")
	s.wantFound("pear", "shorter/e9", "longer/e8", "longer/e7", "same/e6")
	s.wantListed("longer", "same", "shorter")
}

func TestCatchingUpGoesOnWhereAFailureLeftIt(t *testing.T) {
	s := inMemory(t)
	picture := llm.Block{Type: llm.BlockImage, Data: make([]byte, 600<<10)} // Two fill an update.
	for range 6 {
		s.add("a", llm.User("apple", picture))
	}
	must(t, s.open("a").Checkpoint(t.Context()))
	outage := errors.New("the store is away")
	store := &watchedStore{Store: s.Store, fail: func(record int64) error { return map[int64]error{6: outage}[record] }}
	s.Store = store
	if _, err := s.Sessions(t.Context(), index.Filter{}); !errors.Is(err, outage) || len(s.notices) > 0 {
		t.Fatalf("error = %v, notices = %q; want the store's error alone", err, s.notices)
	}
	s.wantListed("a")
	if got := store.records.Load() - 6; got != 3 {
		t.Errorf("%d records were read again, want the last of those kept and the two after it", got)
	}
	s.wantFound("apple", "a/e6", "a/e5", "a/e4", "a/e3", "a/e2", "a/e1")
}

func TestIndexThatKeptUpAgreesWithANewOne(t *testing.T) {
	for name, open := range map[string]func(*testing.T) session.Store{
		"memory":    func(*testing.T) session.Store { return new(memory.Store) },
		"jetstream": func(t *testing.T) session.Store { return newLog(t).store },
		"jsonl": func(t *testing.T) session.Store {
			store, err := jsonl.Open(t.TempDir())
			must(t, err)
			t.Cleanup(func() { must(t, store.Close()) })
			return store
		},
		"sqlite": func(t *testing.T) session.Store {
			store, err := sqlite.Open(t.TempDir() + "/sessions.db")
			must(t, err)
			t.Cleanup(func() { must(t, store.Close()) })
			return store
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, random, hits := newShelf(t, open(t)), rand.New(rand.NewPCG(7, 7)), 0
			for step := range 60 {
				switch id, text := fmt.Sprint("s", random.IntN(3)), fmt.Sprint("word ", step); random.IntN(7) {
				case 0:
					s.delete(id)
				case 1:
					s.setFact(id, session.FactName, "", text)
				case 2:
					s.commit(id, session.Commit{Unfinished: true})
				case 3:
					must(t, s.open(id).Checkpoint(t.Context()))
				default:
					s.say(id, text)
				}
				if random.IntN(5) == 0 {
					fresh := &shelf{Index: &index.Index{Store: s.Store}, t: t}
					got, want := s.search("word", index.Filter{}), fresh.search("word", index.Filter{})
					if hits += len(want); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(s.list(), fresh.list()) {
						t.Fatalf("after step %d:\n got %v, %+v\nwant %v, %+v", step, got, s.list(), want, fresh.list())
					}
				}
			}
			if hits == 0 {
				t.Error("no search found anything")
			}
		})
	}
}
