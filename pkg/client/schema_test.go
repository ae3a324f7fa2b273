package client_test

import (
	"bytes"
	"context"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/pinion/pinion/internal/schema"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/orchestrator"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/skills"
	"github.com/pinion/pinion/pkg/tool"
	"github.com/pinion/pinion/pkg/worker"
)

const publishedSchema = "../../docs/events.schema.json"

// A specimen keeps what the owners of a fleet publish, and the snapshots that are taken on the way.
type specimen struct {
	*fleet
	screen *screen
	lane   *client.Lane
	keep   func(event []byte)
}

func (s *specimen) begin(model llm.Model) {
	s.fleet = bareFleet(s.t, s.url, model)
	s.screen, s.lane = s.fleet.screen(client.FromStart), s.Session("s")
}

// reach waits for the next event of a type, and keeps the snapshot of that time.
func (s *specimen) reach(kind events.Type) *client.Update {
	s.screen.last = client.Update{}
	s.screen.awaits(kind)
	for u, err := range s.Watch(s.ctx, "s", client.FromSnapshot) {
		s.must(err)
		data, err := u.CloudEvent()
		s.must(err)
		s.keep(data)
		break
	}
	return &s.screen.last
}

func (s *specimen) ask(with client.Settings) {
	cmd := prompt("go")
	with.Model = settings.Model
	cmd.Settings = with
	s.send(cmd)
}

func ordinaryLife(s *specimen) {
	printing := tool.New("print", "Prints.", func(ctx context.Context, _ struct{}) (tool.Result, error) {
		tool.Progress(ctx, "working")
		return tool.Text(strings.Repeat("large ", 200_000)), nil
	})
	s.begin(llmtest.Script(
		llmtest.Call(harness.SubagentTool, `{"agent":"self","task":"help"}`), llmtest.Say("Helped."),
		llmtest.Reply(llm.Block{Type: llm.BlockThinking, Thinking: "Hm."}, llm.ToolCall("c", "print", "{}"), llm.ToolCall("d", "print", "{")),
		llmtest.Say("Done."), llmtest.Say("Followed up."), llmtest.Say("A summary."), llmtest.Say("A summary."), llmtest.Say("A summary."),
	))
	s.work(worker.Config{Pool: "p", Tools: []tool.Tool{printing}, Brief: func(context.Context, skills.Query) *skills.Briefing {
		return &skills.Briefing{Warnings: []string{"A skill cannot be read."}}
	}})
	s.orchestrate(loop.Hooks{})
	s.ask(client.Settings{
		Pool: "p", Ask: &harness.Choice{Names: []string{"print"}}, Subagents: &harness.Choice{All: true},
		ContextWindow: new(10_000_000), KeepRecentTokens: new(1),
	})
	approval := s.reach(events.ApprovalRequest).ApprovalID
	_, err := s.lane.FollowUp(s.ctx, llm.User("and then"))
	s.must(err)
	s.send(client.Command{Kind: harness.Approve, Approval: approval})
	s.reach(events.AgentEnd)

	entry, err := s.lane.AddEntry(s.ctx, "note", []byte(`{"a":1}`))
	s.must(err)
	s.must(s.lane.SetFact(s.ctx, session.Fact{Kind: session.FactName, Value: "A name"}))
	s.must(s.Lane("s", "side").OpenAt(s.ctx, entry))
	_, err = s.lane.Compact(s.ctx, "")
	s.must(err)
	_, err = s.lane.RewindWithSummary(s.ctx, entry, "")
	s.must(err)
	s.reach(events.RewindEnd)
}

func troubledLife(s *specimen) {
	hold, started, release := holding()
	s.begin(llmtest.Script(
		llmtest.Fail(llm.ErrorOverloaded, "busy"), llmtest.Call("hold", "{}"),
		llm.Message{Role: llm.RoleAssistant, StopReason: llm.StopDeferred, Handle: "h"},
	))
	first := s.orchestrate(loop.Hooks{})
	s.ask(client.Settings{Pool: "p"})
	s.reach(events.Waiting)
	s.work(worker.Config{Pool: "p", Tools: []tool.Tool{hold}, Heartbeat: time.Hour})
	s.reach(events.Retry)
	<-started
	s.must(first.Shutdown(s.ctx))
	s.fleet.keep(orchestrator.Start(s.ctx, s.dial(), orchestrator.Config{Log: quiet, Heartbeat: 100 * time.Millisecond, Silence: 500 * time.Millisecond}))
	s.reach(events.Deferred)
	close(release)
	s.reach(events.LateResult)
}

func TestRealEventsOfEveryTypeFitThePublishedSchema(t *testing.T) {
	if testing.Short() {
		t.Skip("it validates megabytes of JSON")
	}
	t.Parallel()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	published := compiler.MustCompile(publishedSchema)
	var seen sync.Map
	t.Run("life", func(t *testing.T) {
		for name, live := range map[string]func(*specimen){"ordinary": ordinaryLife, "troubled": troubledLife} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s := &specimen{fleet: &fleet{t: t, url: testbed.Server(t).ClientURL()}, keep: func(data []byte) {
					value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(data))
					e, err := events.Unmarshal(data)
					for _, err := range []error{err, published.Validate(value), schema.CheckEvent(data)} {
						if err != nil {
							t.Errorf("%.600s\n%.600v", data, err)
						}
					}
					seen.Store(string(e.Type), true)
					if e.Truncated && bytes.Contains(data, []byte(`"dataref":"/sessions/s/events/`)) {
						seen.Store("truncated", true)
					}
				}}
				nc := s.dial()
				bare, err := nc.SubscribeSync(events.Subjects("s"))
				s.must(err)
				s.must(nc.Flush())
				live(s)
				for last := uint64(0); last < s.screen.sequence; {
					msg, err := bare.NextMsgWithContext(s.ctx)
					s.must(err)
					s.keep(msg.Data)
					e, _ := events.Unmarshal(msg.Data)
					last = max(last, e.Sequence)
				}
			})
		}
	})
	document, err := os.ReadFile(publishedSchema)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`"pinion\.(\w+)"`).FindAllStringSubmatch(string(document)+`"pinion.truncated"`, -1) {
		if _, ok := seen.Load(match[1]); !ok {
			t.Errorf("no %s event was checked", match[1])
		}
	}
}
