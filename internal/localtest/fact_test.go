package localtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/tool"
)

func TestFactsAreCheckedAndLimitedAndOutliveARewindAndARestart(t *testing.T) {
	promptly(t, func(t *testing.T) {
		ctx, opts := t.Context(), harness.Options{Store: new(memory.Store), Model: byCue(nil)}
		h := open(t, opts)
		lane := h.Session("s")
		wantAnswer(t, lane, prompt("go"), "done")
		large := `"` + strings.Repeat("x", 64<<10-2) + `"`
		set := func(key any, value string) error {
			return lane.SetFact(ctx, session.Fact{Kind: session.FactValue, Key: fmt.Sprint(key), Value: value})
		}
		for key := range 7 {
			must(t, set(key, large))
		}
		for want, err := range map[string]error{
			"at most 512 KiB": set(7, large), "at most 65536 bytes": set(0, large+" "), "not JSON": set(0, "{"),
			"no such entry": lane.SetFact(ctx, session.Fact{Kind: session.FactLabel, Key: "typo", Value: "mine"}),
		} {
			if !errors.Is(err, harness.ErrRefused) || !strings.Contains(err.Error(), want) {
				t.Errorf("error = %v, want a refusal that says %q", err, want)
			}
		}
		// A fact that is replaced or removed leaves its room.
		must(t, errors.Join(set(0, large), set(1, ""), set(7, large), lane.Rewind(ctx, "")))
		kill(h)
		facts, err := open(t, opts).Session("s").Facts(ctx)
		if must(t, err); len(facts.Values) != 7 || facts.Values["1"] != nil || string(facts.Values["7"]) != large {
			t.Errorf("values = %.10s", facts.Values)
		}
	})
}

func TestApplicationsEntryMayComeInARunAndReachesNoModel(t *testing.T) {
	promptly(t, func(t *testing.T) {
		ctx, g := t.Context(), newGate("hold", tool.ReplaySafe)
		model := byCue(map[string]llm.Message{"go": llmtest.Call("hold", "{}")})
		opts := harness.Options{Store: new(memory.Store), Model: model, Tools: []tool.Tool{g.tool}}
		h := open(t, opts)
		send(t, h.Session("s"), prompt("go"))
		<-g.started
		id, err := h.Session("s").AddEntry(ctx, "note", json.RawMessage(`{"mine":1}`))
		must(t, err)
		for customType, data := range map[string]string{"": "1", "note": "{"} {
			if _, err := h.Session("s").AddEntry(ctx, customType, json.RawMessage(data)); !errors.Is(err, harness.ErrRefused) {
				t.Errorf("an entry of type %q with %s: error = %v", customType, data, err)
			}
		}
		kill(h)
		close(g.opened)

		lane := open(t, opts).Session("s")
		wantAnswer(t, lane, prompt("go"), "done")
		wantTexts(t, lane, "go", "", "custom", "passed", "done")
		history, err := lane.History(ctx)
		must(t, err)
		if e := history.Entries[len(history.Entries)-3]; e.ID != id || e.CustomType != "note" || string(e.Data) != `{"mine":1}` {
			t.Errorf("entry = %+v", e)
		}
		if sent := model.at(t, "call_hold"); strings.TrimSpace(textOf(sent)) != "go\n\npassed" {
			t.Errorf("the model was sent %q", textOf(sent))
		}
	})
}
