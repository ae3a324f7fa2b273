package client_test

import (
	"slices"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/orchestrator"
)

func TestDeletionUnderALingeringOwnerCostsTheNextPromptNoLease(t *testing.T) {
	t.Parallel()
	f := bareFleet(t, testbed.Server(t).ClientURL(), llmtest.Script(llmtest.Say("a1"), llmtest.Say("a2")))
	f.keep(orchestrator.Start(f.ctx, f.dial(), orchestrator.Config{Lease: time.Hour, Log: quiet}))
	lane := f.Session("s")
	_, err := lane.Prompt(f.ctx, "first", settings)
	f.must(err)
	f.must(harness.Delete(f.ctx, f.Store(), "s"))
	_, err = lane.Prompt(f.ctx, "second", settings)
	f.must(err)
	if got := f.texts(lane); !slices.Equal(got, []string{"second", "a2"}) {
		t.Errorf("the session has %q, want only the second run", got)
	}
}
