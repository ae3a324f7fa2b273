package agui_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm/llmtest"
)

func (p *page) offer(names ...string) {
	var tools []object
	for _, name := range names {
		tools = append(tools, object{"name": name, "description": "Is the page's.", "parameters": object{"type": "object", "required": []string{"S"}}})
	}
	p.extra["tools"] = tools
}

func (p *page) answer(call, text string) {
	p.messages = append(p.messages, message{ID: p.newID("result"), Role: "tool", ToolCallID: call, Content: text})
}

// pending reads to the end of a run that leaves the page this many calls.
func (p *page) pending(want int) []string {
	p.t.Helper()
	calls := p.ends("success").Outcome.PendingToolCallIDs
	if len(calls) != want {
		p.t.Fatalf("after %s the page is left the calls %q, want %d", p.types(), calls, want)
	}
	return calls
}

func TestPageAnswersTheCallsOfItsOwnTools(t *testing.T) {
	withBothClients(t, func(t *testing.T, p *page) {
		p.offer("paint")
		p.dictate(llmtest.Reply(call("c", "paint", "red")), llmtest.Say("Painted."))
		calls := p.say("go").pending(1)
		if _, err := p.client.Session("thread").Approve(p.ctx, ""); !errors.Is(err, harness.ErrRefused) {
			t.Errorf("approving a call that needs a result gives %v, want a refusal", err)
		}
		p.must(p.owner.Shutdown(p.ctx))
		p.orchestrate()

		p.answer(calls[0], "wet")
		id := p.messages[2].ID
		p.post().pending(0)
		p.wantNoSnapshot()
		p.postAs(p.last).pending(0)
		p.shows("user: go", "assistant:  paint(red)", "tool paint(red): wet", "assistant: Painted.")
		p.wantAsked(2, "go", "", "wet")
		if got := p.messages[2].ID; got != id {
			t.Errorf("the result has the id %q, want the page's own %q", got, id)
		}

		p.offer()
		p.dictate(llmtest.Call("paint", `{"S":"blue"}`), llmtest.Say("Gone."))
		p.say("again").pending(0)
		if texts, _ := p.asked(); !strings.Contains(texts[len(texts)-1], "no tool named") {
			t.Errorf("the model has %q, want the tool gone with the run that offered it", texts)
		}
	})
}

func TestPagesCallsMixWithApprovalsAndComeOneByOne(t *testing.T) {
	withBothClients(t, func(t *testing.T, p *page) {
		p.configure(askBeforePaying)
		p.offer("echo") // A worker has one of this name too.
		p.dictate(llmtest.Reply(call("c", "pay", "a"), call("c", "echo", "b"), call("c", "echo", "c")), llmtest.Say("Done."))
		asked := p.say("go").ends("interrupt").Outcome.Interrupts
		if len(asked) != 1 {
			t.Fatalf("the interrupts are %+v, want only the payment", asked)
		}
		calls := p.post(resolved(asked[0].ID, true, "")).pending(2)
		p.answer(calls[1], "second")
		p.post().pending(1)
		if p.post().pending(1)[0] != calls[0] || len(p.messages) != 3 {
			t.Fatalf("the page has %+v, want it to keep its result, and to be asked for the other", p.messages)
		}
		p.answer(calls[0], "first")
		p.post().pending(0)
		p.shows("user: go", "assistant:  pay(a) echo(b) echo(c)", "tool pay(a): a", "tool echo(b): first", "tool echo(c): second", "assistant: Done.")
		p.wantRan("a")
	})
}

func TestNewMessageEndsTheCallsThatThePageHasLeft(t *testing.T) {
	withBothClients(t, func(t *testing.T, p *page) {
		p.offer("paint", "no such name")
		p.dictate(llmtest.Reply(call("1", "paint", "a"), call("2", "paint", "b")), llmtest.Say("Well."))
		calls := p.say("go").pending(2)
		if !slices.ContainsFunc(p.events, func(e event) bool { return strings.Contains(e.Value.Reason, "no such name") }) {
			t.Errorf("the events are %s, want a warning about the tool that no provider would take", p.types())
		}
		p.answer(calls[0], "wet")
		p.say("stop").pending(0)
		p.shows("user: go", "assistant:  paint(a) paint(b)", "tool paint(a): wet",
			"tool paint(b): The application has given no result for this call.", "user: stop", "assistant: Well.")
	})
}
