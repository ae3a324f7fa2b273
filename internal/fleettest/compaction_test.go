//go:build unix

package fleettest

import (
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
)

func TestCompactionOutlivesItsOrchestratorAndItsGateway(t *testing.T) {
	parallel(t)
	for victim, requests := range map[string]int64{"orchestrator": 1, "gateway": 2} {
		t.Run(victim, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, startServer(t, shippedConfig), impatient)
			nodes := map[string]*node{"orchestrator": f.orchestrator().start(), "gateway": f.gateway().start()}
			old := strings.Repeat("old news ", 600)
			f.send("s", client.Command{
				Kind: harness.Append, Messages: []llm.Message{llm.User(old), llm.User(old)},
				Settings: client.Settings{Tools: new(harness.Choice), ContextWindow: new(8000), ReserveTokens: new(6000)},
			})
			f.prompt("s", "and now?")
			f.awaitHeld(1)

			nodes[victim].Kill()
			nodes[victim].start()
			f.awaitHeld(requests)
			if victim == "orchestrator" {
				f.awaitStored("s", events.Takeover)
			}
			close(f.model.release)

			stored := f.finished("s", "and now?")
			if ends := stored.of(events.CompactionEnd); len(ends) != 1 || ends[0].Outcome != events.Completed {
				t.Errorf("the events are %s, want one compaction that completes", stored.outline())
			}
			if got := f.model.held.Load(); got != requests {
				t.Errorf("the provider was asked for the summary %d times, want %d", got, requests)
			}
			sent := f.provider.Requests()
			if last := toJSON(sent[len(sent)-1].Messages); strings.Count(last, firstHalf) != 1 || !strings.Contains(last, wholeReply) || strings.Contains(last, old) {
				t.Errorf("the last request has %.1000s, want one whole summary in place of the old messages", last)
			}
		})
	}
}
