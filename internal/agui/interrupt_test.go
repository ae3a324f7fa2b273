package agui_test

import (
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
)

func askBeforePaying(s *client.Settings) {
	s.Ask, s.Subagents = &harness.Choice{Names: []string{"pay"}}, &harness.Choice{Names: []string{harness.Self}}
}

func resolved(id string, approved bool, reason string) object {
	return object{"interruptId": id, "status": "resolved", "payload": object{"approved": approved, "reason": reason}}
}

func TestApprovalsAreInterrupts(t *testing.T) {
	withBothClients(t, func(t *testing.T, p *page) {
		const denied = "The user denied this call, so it did not run."
		p.configure(askBeforePaying)
		p.dictate(llmtest.Reply(call("1", "pay", "a"), call("2", "pay", "b"), call("3", "pay", "c"), call("4", "echo", "d")))
		asked := p.say("go").ends("interrupt").Outcome.Interrupts
		if len(asked) != 3 {
			t.Fatalf("the interrupts are %+v, want one for each payment", asked)
		}
		for i, a := range asked {
			if c := p.messages[1].ToolCalls[i]; a.Reason != "tool_call" || a.ToolCallID != c.ID || !strings.Contains(a.Message, c.Function.Arguments) {
				t.Errorf("interrupt %+v is not about %+v", a, c)
			}
		}
		p.dictate(llmtest.Say("Paid."))
		p.post(resolved(asked[0].ID, true, ""), resolved(asked[1].ID, false, "too much"), object{"interruptId": asked[2].ID, "status": "cancelled"})
		p.ends("success")
		p.wantNoSnapshot()
		p.last["messages"] = p.messages
		p.postAs(p.last).ends("success")
		p.shows("user: go", "assistant:  pay(a) pay(b) pay(c) echo(d)", "tool pay(a): a", "tool pay(b): "+denied+" Their reason: too much",
			"tool pay(c): "+denied, "tool echo(d): d", "assistant: Paid.")
		p.wantRan("a", "d")
	})
}

func TestSubagentsApprovalInterruptsItsRoot(t *testing.T) {
	withBothClients(t, func(t *testing.T, p *page) {
		p.configure(askBeforePaying)
		delegate := llm.ToolCall("c", harness.SubagentTool, `{"task":"pay"}`)
		p.dictate(llmtest.Reply(delegate), llmtest.Reply(call("c", "pay", "a")), llmtest.Say("Inner."), llmtest.Say("Outer."))
		asked := p.say("go").ends("interrupt").Outcome.Interrupts[0]
		if asked.Reason != "confirmation" || asked.ToolCallID != "" {
			t.Errorf("the interrupt is %+v, want one that names none of the page's calls", asked)
		}
		p.post(resolved(asked.ID, true, "")).ends("success")
		shown := shownCall(delegate.Name, string(delegate.Arguments))
		p.shows("user: go", "assistant: "+shown, "tool"+shown+": Inner.", "assistant: Outer.")
	})
}

func TestUnansweredInterruptsStayOpenAndLateAnswersChangeNothing(t *testing.T) {
	t.Parallel()
	p := newRig(t).page("thread")
	p.configure(askBeforePaying)
	p.dictate(llmtest.Reply(call("1", "pay", "a"), call("2", "pay", "b")), llmtest.Say("Done."))
	asked := p.say("go").ends("interrupt").Outcome.Interrupts
	if again := p.page("thread").post().ends("interrupt").Outcome.Interrupts; len(again) != 2 || again[1] != asked[1] {
		t.Errorf("a new page is asked %+v, want %+v", again, asked)
	}
	if left := p.post(resolved(asked[0].ID, true, "")).ends("interrupt").Outcome.Interrupts; len(left) != 1 || left[0] != asked[1] {
		t.Errorf("after one answer the interrupts are %+v, want %+v", left, asked[1])
	}
	_, err := p.client.Session("thread").Deny(p.ctx, asked[1].ID, "")
	p.must(err)
	p.post(resolved(asked[1].ID, true, "")).ends("success")
	if warning := p.events[1].Value.Reason; !strings.Contains(warning, "already been denied") {
		t.Errorf("the warning is %q, want it to say which answer won", warning)
	}
	p.wantRan("a")
}
