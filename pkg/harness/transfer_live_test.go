package harness_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/sample"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

// withSample gives use a harness on a store that has a sample as session s.
func (a archive) withSample(use func(*harness.Harness)) {
	h, err := sample.Open(a.Context(), a.store)
	a.must(err)
	defer func() { a.must(h.Close(a.Context())) }()
	a.must(sample.Rich(a.Context(), h, "s"))
	use(h)
}

func (a archive) ask(lane *harness.Lane, prompt string) string {
	a.Helper()
	reply, err := lane.Prompt(a.Context(), prompt, harness.Settings{})
	a.must(err)
	return reply.Text()
}

func TestImportedSampleCarriesOnAsItsOriginal(t *testing.T) {
	inEachArchive(t, func(a archive) {
		a.withSample(func(h *harness.Harness) {
			file := a.export("s")
			a.same("the lanes", a.load("copy", file).Lanes, a.lanes("s"))
			a.same("the copy's commits", commitsIn(a.export("copy")), commitsIn(file))
			original, _ := a.read("s")
			log, _ := a.read("copy")
			a.same("the tree", log.Entries(), original.Entries())
			a.same("the usage", log.Usage(), original.Usage())
			a.same("the facts", log.Facts(), original.Facts())

			for _, lane := range a.lanes("s") {
				a.same("the context of "+lane.Name, a.ask(h.Lane("copy", lane.Name), "recall"), a.ask(h.Lane("s", lane.Name), "recall"))
			}
			a.same("the answer of the session's own agent", a.ask(h.Session("copy"), "delegate greet"), "Done: Noted.")
		})
	})
}

func TestForkAtAnyEntryHasTheContextOfThatEntry(t *testing.T) {
	a := newArchive(t)
	a.withSample(func(h *harness.Harness) {
		log, _ := a.read("s")
		want := map[string]string{}
		for _, e := range log.Entries() {
			_, err := harness.Fork(t.Context(), a.store, harness.Forking{Session: "s", Entry: e.ID, To: e.ID})
			a.must(err)
			a.must(h.Lane("s", e.ID).OpenAt(t.Context(), e.ID))
			want[e.ID] = a.ask(h.Lane("s", e.ID), "recall")
		}
		a.must(harness.Delete(t.Context(), a.store, "s"))
		for _, e := range log.Entries() {
			got := a.ask(h.Session(e.ID), "recall")
			a.same("the context at a "+string(e.Type), got, want[e.ID])
			if e.Type == session.EntryCompaction || e.Type == session.EntryBranchSummary {
				a.same("it has the summary", strings.Contains(got, "The work so far."), true)
				a.same("it has what was summarised", strings.Contains(got, "A wrong turn."), false)
			}
		}
		a.same("the answer of the source's own agent", a.ask(h.Session(log.Leaf(session.MainLane)), "delegate greet"), "Done: Noted.")
	})
}

func TestFileWithImpossibleAgentsImportsNothing(t *testing.T) {
	a := newArchive(t)
	a.withSample(func(*harness.Harness) {})
	file, child := a.export("s"), a.lanes("s")[2].Name
	const caller = `"caller":"main"`
	cut := strings.Index(file, caller)
	running := file[:cut+strings.IndexByte(file[cut:], '\n')+1]
	running += fmt.Sprintf(`{"type":"end","number":%d}`, strings.Count(running, "\n"))
	for bad, want := range map[string]string{
		strings.Replace(running, caller, `"caller":"`+child+`"`, 1): "no run has started",
		strings.Replace(running, caller, `"caller":"nobody"`, 1):    "no run has started",
		strings.Replace(file, `{"helper":`, `{"self":`, 1):          `register "agents"`,
	} {
		if _, err := a.tryImport("new", bad); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want one with %q", err, want)
		}
	}
	a.same("the records", len(a.records("new")), 0)
}

func TestCopyEndsSummariesAndSubagents(t *testing.T) {
	whole := newArchive(t)
	whole.withSample(func(h *harness.Harness) {
		whole.ask(h.Session("s"), "delegate delegate write deep.txt")
		whole.ask(h.Session("s"), strings.Repeat("Long. ", 300))
		whole.must(h.Session("s").Configure(t.Context(), harness.Settings{ContextWindow: new(1000)}))
		whole.ask(h.Session("s"), strings.Repeat("Longer. ", 150))
	})
	_, list := whole.read("s")
	whole.same("a run had a compaction", slices.ContainsFunc(list, func(e events.Event) bool { return e.Trigger == events.Threshold }), true)
	whole.importAtEachCommit(func(source, a archive) {
		summaries := func(a archive) (n int) {
			log, _ := a.read("s")
			for _, e := range log.Entries() {
				n += len(e.Summary)
			}
			return n
		}
		a.same("the length of all summaries", summaries(a), summaries(source))
		h, err := sample.Open(a.Context(), a.store)
		a.must(err)
		a.same("the next answer", a.ask(h.Session("s"), "write next.txt"), "Done: Wrote next.txt.")
		a.must(h.Close(a.Context()))
	})
}
