package cli

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/ledger"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

func TestLedgerIsSummedByAnyColumns(t *testing.T) {
	midnight := time.Date(2026, 3, 2, 0, 0, 0, 0, time.Local)
	row := func(at time.Duration, model, tool string, cost *float64) session.Booking {
		return session.Booking{Time: midnight.Add(at), UsageRow: session.UsageRow{Model: model, Tool: tool, Usage: llm.Usage{Input: 1, Cost: cost}}}
	}
	for _, c := range []struct{ by, since, want string }{
		{"day,model", "", "2026-03-01 p/m $0.1000; 2026-03-02 p/free $0.0000; 2026-03-02 p/m $0.2000 + unknown; " +
			"2026-03-02 p/tiny $0.000001; 2026-03-02 tool odd unknown"},
		{"day", "", "2026-03-01 $0.1000; 2026-03-02 $0.2000 + unknown"},
		{"Session, session", "", "s $0.3000 + unknown"},
		{"session", "2026-03-02", "s $0.2000 + unknown"},
		{"session", "90m", "s $0.000001 + unknown"},
	} {
		sums, err := ledger.New(strings.Split(c.by, ","), c.since, midnight.Add(2*time.Hour))
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range []session.Booking{
			row(-time.Millisecond, "p/m", "", new(0.1)), row(0, "p/m", "", new(0.2)), row(0, "p/m", "", nil),
			row(0, "p/free", "", new(0.0)), row(time.Hour, "p/tiny", "", new(1e-8)), row(time.Hour, "", "odd", new(math.NaN())),
		} {
			sums.Book("s", r)
		}
		lines, _ := sums.Lines()
		var got []string
		for _, line := range lines {
			cells := cellsOf(&line)
			got = append(got, strings.Join(append(labelsOf(&line, sums.By), cells[len(cells)-1]), " "))
		}
		if got := strings.Join(got, "; "); got != c.want {
			t.Errorf("--by %s --since %q:\n got %s\nwant %s", c.by, c.since, got, c.want)
		}
	}
}
