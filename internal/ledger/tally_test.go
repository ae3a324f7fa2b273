package ledger

import (
	"testing"
	"time"
)

func TestSinceThatCouldMeanTwoThingsIsRefused(t *testing.T) {
	for _, text := range []string{"01/02/2026", "7", "-1h", "d", "2026-13-01"} {
		if at, err := parseSince(text, time.Now()); err == nil {
			t.Errorf("since %s gives %v, want an error", text, at)
		}
	}
}
