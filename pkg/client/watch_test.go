package client_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/tool"
)

func encoded(t *testing.T, e *events.Event) string {
	data, err := events.Marshal(e)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// replay returns the events of session s from after to the next agent_end.
func (f *fleet) replay(after uint64) (list []string) {
	for e, err := range f.Watch(f.ctx, "s", harness.After(after)) {
		f.must(err)
		if list = append(list, encoded(f.t, &e.Event)); e.Type == events.AgentEnd {
			break
		}
	}
	return list
}

// durable runs a prompt in session s, and returns the durable events that it showed.
func (f *fleet) durable(each func(events.Event)) (list []string) {
	for e, err := range f.Session("s").Run(f.ctx, prompt("go")) {
		f.must(err)
		if each(e); !e.Type.Transient() {
			list = append(list, encoded(f.t, &e))
		}
	}
	return list
}

func returning(text string) tool.Tool {
	return tool.New("get", "Returns text.", func(context.Context, struct{}) (tool.Result, error) { return tool.Text(text), nil })
}

func TestWatchReplaysWhatRunShowedLive(t *testing.T) {
	f := newFleet(t, llmtest.Script(llmtest.Call("get", "{}"), llmtest.Say("all of it")), returning("value"))
	var streamed string
	live := f.durable(func(e events.Event) {
		if e.Delta != nil && e.Delta.Type == llm.BlockText {
			streamed += e.Delta.Text
		}
	})
	if streamed != "all of it" {
		t.Errorf("the deltas make %q", streamed)
	}
	for _, after := range []uint64{0, 5} {
		if got := f.replay(after); !slices.Equal(got, live[after:]) {
			t.Errorf("replay after %d:\n%s\nwant:\n%s", after, strings.Join(got, "\n"), strings.Join(live[after:], "\n"))
		}
	}
}

func TestEventTooLargeToPublishArrivesWhole(t *testing.T) {
	large := strings.Repeat("0123456789", 250_000)
	f := newFleet(t, llmtest.Script(llmtest.Call("get", "{}"), llmtest.Say("done")), returning(large))
	var got string
	f.durable(func(e events.Event) {
		if e.Type == events.ToolExecutionEnd {
			got = e.Result.Text()
		}
	})
	if got != large {
		t.Errorf("the result has %d bytes, want %d", len(got), len(large))
	}
}

// The server keeps some events from the client: a gap shows the first kind, and only silence the last.
func TestLostEventsComeFromTheLog(t *testing.T) {
	t.Parallel()
	lossy := &server.Permissions{Subscribe: &server.SubjectPermission{Deny: []string{"agent.events.s.main.turn_start", "agent.events.s.main.agent_end"}}}
	s := testbed.Server(t, func(o *server.Options) {
		o.Users, o.NoAuthUser = []*server.User{{Username: "service"}, {Username: "lossy", Password: "p", Permissions: lossy}}, "service"
	})
	f := bareFleet(t, s.ClientURL(), llmtest.Script(llmtest.Call("get", "{}"), llmtest.Say("done")), returning("value"))
	f.orchestrate(loop.Hooks{})
	nc := testbed.Dial(t, s.ClientURL(), nats.UserInfo("lossy", "p"))
	heard, err := nc.SubscribeSync(events.Subjects("s"))
	f.must(err)
	f.Client = client.New(nc)

	live := f.durable(func(events.Event) {})
	if want := f.replay(0); !slices.Equal(live, want) {
		t.Errorf("live:\n%s\nwant:\n%s", strings.Join(live, "\n"), strings.Join(want, "\n"))
	}
	for n, _, _ := heard.Pending(); n > 0; n-- {
		if msg, _ := heard.NextMsg(testbed.Patience); strings.HasSuffix(msg.Subject, "agent_end") {
			t.Error("the server lost no event, so this test shows nothing")
		}
	}
}

func TestRunGoesOnThroughAHandOverWithoutRepeats(t *testing.T) {
	hold, started, release := holding()
	f := bareFleet(t, testbed.Server(t).ClientURL(), llmtest.Script(llmtest.Call("hold", "{}"), llmtest.Say("done")), hold)
	first := f.orchestrate(loop.Hooks{})
	live := f.durable(func(e events.Event) {
		switch e.Type {
		case events.ToolExecutionStart:
			<-started
			f.orchestrate(loop.Hooks{})
			f.must(first.Shutdown(f.ctx))
		case events.Takeover:
			close(release)
		}
	})
	if want := f.replay(0); !slices.Equal(live, want) {
		t.Errorf("live:\n%s\nwant:\n%s", strings.Join(live, "\n"), strings.Join(want, "\n"))
	}
	if got := f.texts(f.Session("s")); !slices.Contains(got, "released") {
		t.Errorf("transcript = %q, want the tool's real result", got)
	}
}
