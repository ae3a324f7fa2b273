package harness_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

func TestForkHasOneBranchAndOutlivesItsSource(t *testing.T) {
	inEachArchive(t, func(a archive) {
		a.plant("s")
		forks := map[harness.Forking]string{
			{To: "leaf"}: "abc for/main", {To: "inner", Entry: "b"}: "ab for/main",
			{To: "elsewhere", Entry: "x"}: "ax for/main", {To: "lane", Lane: "side"}: "ax for/side",
		}
		for f := range forks {
			f.Session = "s"
			_, err := harness.Fork(a.Context(), a.store, f)
			a.must(err)
		}
		a.must(harness.Delete(a.Context(), a.store, "s"))
		for f, want := range forks {
			log, list := a.read(f.To)
			ids, labels := "", map[string]string{}
			for _, e := range log.Entries() {
				ids, labels[e.ID] = ids+e.ID, "secret label "+e.ID
			}
			lanes := a.lanes(f.To)
			a.same(f.To, ids+" "+lanes[0].Settings.Model, want)
			a.same("its lanes", lanes, []harness.LaneStatus{{Name: "main", Leaf: ids[len(ids)-1:], Settings: lanes[0].Settings}})
			a.same("its labels", log.Facts().Labels, labels)
			a.same("its usage rows and events", len(log.Usage())+len(list), 0)
		}
	})
}

func TestRefusedForkWritesNothing(t *testing.T) {
	a := newArchive(t)
	a.plant("s")
	a.plant("taken")
	for f, want := range map[harness.Forking]error{
		{Session: "s", To: "taken"}: session.ErrExists, {Session: "s", To: "s"}: session.ErrExists,
		{Session: "none", To: "new"}: harness.ErrNotFound, {Session: "s", Lane: "none", To: "new"}: harness.ErrNotFound,
		{Session: "s", Entry: "none", To: "new"}: session.ErrNoEntry,
	} {
		_, err := harness.Fork(a.Context(), a.store, f)
		a.fails(fmt.Sprint(f), err, want)
	}
	a.same("the records", []int{len(a.records("new")), len(a.records("taken"))}, []int{0, 4})
}

func TestLargeForkIsCheapToResume(t *testing.T) {
	a := newArchive(t)
	a.plant("s")
	log, _ := a.read("s")
	writes, leaf := new(session.Commit), "c"
	for i := range 3000 {
		e := session.Entry{Type: session.EntryMessage, ID: fmt.Sprint(i), ParentID: leaf, Message: new(llm.User(strings.Repeat("x", 500)))}
		if i == 2990 {
			e.Type = session.EntryCompaction
		}
		writes.Entries, leaf = append(writes.Entries, e), e.ID
	}
	a.must(log.Commit(t.Context(), writes))
	_, err := harness.Fork(t.Context(), a.store, harness.Forking{Session: "s", Entry: leaf, To: "new"})
	a.must(err)

	sizes := []int{}
	for _, record := range a.records("new") {
		sizes = append(sizes, len(record))
	}
	if slices.Max(sizes) > 257<<10 || len(sizes) > 10 {
		t.Errorf("the commits have the sizes %v, want few of at most 256 KiB", sizes)
	}
	resumed := session.New(a.store, "new")
	a.must(resumed.Skip(t.Context(), 0))
	context, err := resumed.Context(t.Context(), resumed.Leaf(session.MainLane))
	a.must(err)
	a.same("the entries in the context, and those read", []int{len(context), len(resumed.Entries())}, []int{10, 10})
}

func TestExportAndImportGiveTheSameSession(t *testing.T) {
	inEachArchive(t, func(a archive) {
		a.plant("s")
		file := a.export("s")
		for _, key := range []string{"epoch", "command.", "lost."} {
			a.same("the export has "+key, strings.Contains(file, key), false)
		}
		a.same("the lanes", a.load("copy", file).Lanes, a.lanes("s"))
		a.same("the copy's commits", commitsIn(a.export("copy")), commitsIn(file))

		ledgers := map[string][]session.Booking{}
		for _, id := range []string{"s", "copy"} {
			a.must(session.ReadUsage(a.Context(), a.store, id, func(b session.Booking) { ledgers[id] = append(ledgers[id], b) }))
		}
		a.same("the ledger", ledgers["copy"], ledgers["s"])
		original, want := a.read("s")
		log, got := a.read("copy")
		for i := range got {
			got[i].Session = "s"
		}
		a.same("the events", got, want)
		a.same("the tree", log.Entries(), original.Entries())
		a.same("the facts", log.Facts(), original.Facts())

		_, err := a.tryImport("s", file)
		a.fails("an import over the original", err, session.ErrExists)
		a.must(harness.Delete(a.Context(), a.store, "s"))
		a.load("s", file)
		a.same("the export after a deletion and an import", a.export("s"), file)
		_, got = a.read("s")
		a.same("the first sequence then", got[0].Sequence, want[len(want)-1].Sequence+1)
	})
}

func TestBadFileImportsNothing(t *testing.T) {
	a := newArchive(t)
	a.plant("s")
	file := a.export("s")
	lines := slices.Collect(strings.Lines(file))
	edited := func(old, replacement string) string { return strings.Replace(file, old, replacement, 1) }
	bad := map[string]string{
		"the file is empty":                      "\n",
		"line 1: it is not the header":           `{"name":"x"}`,
		"line 1: the log is in a newer format":   edited(`"version":1`, `"version":2`),
		"line 2: the session ends here without":  lines[0] + `{"type":"end","number":1}`,
		"line 3: number 3 stands where 2":        edited(lines[2], ""),
		"line 5: number 5 stands where 4":        edited(lines[4], ""),
		"line 7: more follows":                   file + file,
		"line 3: entry b lacks its parent":       edited(`"parentId":"a"`, `"parentId":"z"`),
		"line 2: entry \"a\": a message needs a": edited(`"role":"user",`, ""),
		"line 2: register \"epoch\"":             edited(`"fact.label.a"`, `"epoch"`),
		"line 2: register \"fact.value.a\"":      edited(`"fact.label.a"`, `"fact.value.a"`),
		"line 2: register \"leaf.main\"":         edited(`{"$text":"a"}`, `{"$text":"z"}`),
		"line 2: register \"settings.a b\"":      edited(`"settings.main"`, `"settings.a b"`),
		"line 2: register \"settings.main\"":     edited(`"model":"for/main"`, `"retries":-1`),
		"line 2: a value is not of the type":     edited(`"input":1`, `"input":"1"`),
		"line 2: the commit has writes":          edited(`"writes":{`, `"writes":{"resets":true,`),
		"line 2: the log is damaged: event 1":    edited(`"entry":1`, `"entry":2`),
		"line 2: the entry's parent":             `{"type":"session","version":3}` + "\n" + `{"type":"label","id":"b","parentId":"a"}`,
	}
	for n := 1; n < len(lines); n++ {
		bad[fmt.Sprintf("line %d: the file is cut short", n)] = strings.Join(lines[:n], "")
		bad[fmt.Sprintf("line %d: it is not one whole", n+1)] = strings.Join(lines[:n], "") + lines[n][:9]
	}
	for want, file := range bad {
		if _, err := a.tryImport("new", file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one with %q", err, want)
		}
	}
	a.same("the records", len(a.records("new")), 0)
}

func TestInterruptedCopyIsHiddenAndCanBeMadeAgain(t *testing.T) {
	a := newArchive(t)
	a.plant("s")
	file := a.export("s")
	for name, copyTo := range map[string]func(context.Context, session.Store, string) error{
		"fork": func(ctx context.Context, store session.Store, id string) error {
			_, err := harness.Fork(ctx, store, harness.Forking{Session: "s", To: id})
			return err
		},
		"import": func(ctx context.Context, store session.Store, id string) error {
			_, err := harness.Import(ctx, store, id, strings.NewReader(file), harness.Settings{})
			return err
		},
	} {
		a.must(copyTo(t.Context(), a.store, name))
		// Each try dies one write later, in what the one before has left.
		id, writes := name+"-again", 0
		for ; !a.survives(writes, func(ctx context.Context, store session.Store) error { return copyTo(ctx, store, id) }); writes++ {
			a.fails("an export", harness.Export(t.Context(), a.store, id, io.Discard), harness.ErrNotFound)
		}
		want, _ := a.read(name)
		got, _ := a.read(id)
		a.same("some tries died", writes > 2, true)
		a.same("the tree", got.Entries(), want.Entries())
		a.same("the usage", got.Usage(), want.Usage())
		a.same("the lanes", a.lanes(id), a.lanes(name))
	}
}

type lineFunc func([]byte)

func (f lineFunc) Write(line []byte) (int, error) { f(line); return len(line), nil }

func TestExportOfASessionThatIsDeletedMeanwhileHasNoEnd(t *testing.T) {
	a := newArchive(t)
	a.plant("s")
	var file string
	err := harness.Export(t.Context(), a.store, "s", lineFunc(func(line []byte) {
		if file += string(line); file == string(line) {
			a.must(harness.Delete(t.Context(), a.store, "s"))
		}
	}))
	if err == nil || strings.Contains(file, `"end"`) {
		t.Errorf("error = %v after %s, want one, and no end", err, file)
	}
}
