package ledger

import (
	"strings"
	"testing"
	"time"
)

func TestSinceThatCouldMeanTwoThingsIsRefused(t *testing.T) {
	for _, text := range []string{"01/02/2026", "7", "0", "-1h", "d", "2026-13-01"} {
		if at, err := parseSince(text, time.Now()); err == nil {
			t.Errorf("since %s gives %v, want an error", text, at)
		}
	}
}

func FuzzAgeIsNotInTheFuture(f *testing.F) {
	for _, seed := range []string{"7d", "12h", "2026-01-31", "-1h"} {
		f.Add(seed)
	}
	now := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		if at, err := parseSince(text, now); err == nil && at.After(now) && !strings.HasPrefix(text, at.Format(time.DateOnly)) {
			t.Fatalf("%q = %v", text, at)
		}
	})
}
