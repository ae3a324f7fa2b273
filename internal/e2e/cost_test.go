//go:build linux

package e2e

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/catalogue"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/llm"
)

// counts reports a million tokens of input and a tenth as many of output, and then goes on as model.
func counts(model llm.Model) llm.Model {
	return llm.ModelFunc(func(ctx context.Context, req llm.Request, emit func(llm.Delta)) (llm.Message, error) {
		emit(llm.Delta{Usage: &llm.Usage{Input: 1e6, Output: 1e5}})
		return model.Stream(ctx, req, emit)
	})
}

// squeezed has one space between a table's cells.
func squeezed(table string) string {
	var lines []string
	for line := range strings.Lines(table) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return strings.Join(lines, "\n")
}

func TestUsageSumsWhatRunsSpentAndSaysWhatItDoesNotKnow(t *testing.T) {
	begin(t)
	s := fleet(t, inTurn(counts(refuses(500, "cut")), counts(says("a")), counts(says("b"))))
	s.pinion(1, "run", "--session", "a", "--model", "openai/gpt-4o", "--retries", "0", "go")
	s.pinion(0, "run", "--session", "a", "go")
	s.pinion(0, "run", "--session", "b", "go")

	equal(t, "the table", squeezed(s.pinion(0, "usage", "--by", "model,session").stdout), `MODEL SESSION ROWS INPUT OUTPUT CACHE READ CACHE WRITE COST
openai/gpt-4o a 2 2000000 200000 0 0 $7.0000
openai/scripted b 1 1000000 100000 0 0 unknown
Total 3 3000000 300000 0 0 $7.0000 + unknown`)
	type sum struct {
		Session, Model, Day string
		Cost                *float64
		KnownCost           float64
	}
	sums := func(args ...string) []sum {
		return records[sum](t, s.pinion(0, append([]string{"usage", "--json"}, args...)...).stdout)
	}
	equal(t, "the total", sums("--by", "none"), []sum{{KnownCost: 7}})
	equal(t, "what is to come", sums("--since", "2999-01-01"), nil)
	if b := sums("b", "--since", "1d"); len(b) != 1 || b[0].Session != "b" || b[0].Model != modelName || b[0].Cost != nil {
		t.Errorf("session b = %+v, want one line of unknown cost", b)
	} else if day, err := time.Parse(time.DateOnly, b[0].Day); err != nil || time.Since(day).Abs() > 48*time.Hour {
		t.Errorf("day = %q, want today", b[0].Day)
	}
	complains(t, s.pinion(1, "usage", "c"), "session c not found")
	complains(t, s.pinion(2, "usage", "--by", "lane"), "session, model and day")

	nc, err := nats.Connect(s.url)
	must(t, err)
	defer nc.Close()
	_, err = wire.New(nc).JS.Publish(t.Context(), wire.LogSubject("a"), []byte("garbage"))
	must(t, err)
	out := s.pinion(0, "usage", "--by", "session")
	contains(t, squeezed(out.stdout), "a 2 2000000 200000 0 0 $7.0000 + unknown", "b 1 1000000")
	contains(t, out.stderr, "session a", "damaged")
}

func TestModelsListsWhatTheGatewayCanUse(t *testing.T) {
	onEitherWorker(t, func(t *testing.T, onFleet bool) {
		s := siteFor(t, onFleet, nil)
		s.withGateway("ANTHROPIC_API_KEY="+s.key, "PINION_CONFIG="+plant(t, "config.yaml", "models: {anthropic/mine: {context-window: 9000}}"))

		table := squeezed(s.pinion(0, "models").stdout)
		contains(t, table, "anthropic/claude-sonnet-4-6 200000 3 15 0.3 3.75 yes yes", "anthropic/mine 9000 unknown unknown")
		lacks(t, table, "openai/", s.key)
		equal(t, "the models with a word", records[catalogue.Model](t, s.pinion(0, "models", "--json", "MINE").stdout),
			[]catalogue.Model{{Name: "anthropic/mine", Provider: "anthropic", API: "anthropic", ContextWindow: new(int64(9000))}})
		contains(t, s.pinion(0, "models", "--all").stdout, "anthropic/mine", "openai/gpt-4o")
		if !onFleet {
			equal(t, "the data folder", s.storedBytes(), "")
		}
	})
}
