package agui_test

import (
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
)

func TestRepliesStreamAndNeedNoCorrection(t *testing.T) {
	withBothClients(t, func(t *testing.T, p *page) {
		p.dictate(thought(0, "Hm."), words(1, "Two\n\ndata: "))
		p.say("go").await("Two\n\ndata: ")
		p.dictate(arguments(2, "echo", `{"S": `), arguments(3, "echo", `{"S":`), arguments(2, "", `"slow"}`))
		p.await(`"slow"}`)
		// The deltas lack the end of the text and of a call, and the model gives every call the same id.
		p.dictate(llmtest.Reply(llm.Thinking("Hm."), llm.Text("Two\n\ndata: 語"), call("c", "echo", "slow"), call("c", "echo", "quick")))
		p.dictate(llmtest.Reply(call("c", "echo", "picture")), llmtest.Say("Done."))
		p.ends("success")
		p.wantNoSnapshot()
		p.dictate(llmtest.Say("Again."))
		p.say("more").ends("success")
		if want := "RUN_STARTED TEXT_MESSAGE_START TEXT_MESSAGE_CONTENT TEXT_MESSAGE_END RUN_FINISHED"; p.types() != want {
			t.Errorf("the events are %s, want %s", p.types(), want)
		}
		p.shows("user: go", "reasoning: Hm.", "assistant: Two\n\ndata: 語 echo(slow) echo(quick)", "tool echo(slow): slow", "tool echo(quick): quick",
			"assistant:  echo(picture)", "tool echo(picture): picture", "assistant: Done.", "user: more", "assistant: Again.")
		if parts, _ := p.messages[6].Content.([]any); len(parts) != 2 {
			t.Errorf("the result is %v, want its text and its image", p.messages[6].Content)
		}
	})
}

func TestRetryTakesBackWhatWasStreamed(t *testing.T) {
	withBothClients(t, func(t *testing.T, p *page) {
		p.dictate(thought(0, "Void."), words(1, "Void."), arguments(2, "pay", `{"S":"vo`))
		p.say("go").await(`{"S":"vo`)
		p.dictate(llmtest.Fail(llm.ErrorOverloaded, "try later"), words(0, "Sound"))
		p.await("Sound")
		p.dictate(llmtest.Say("Sound."))
		if p.ends("success"); !strings.Contains(p.types(), "TOOL_CALL_END MESSAGES_SNAPSHOT pinion.retry TEXT_MESSAGE_START") {
			t.Errorf("the events are %s, want the retry between the attempts", p.types())
		}
		p.shows("user: go", "assistant: Sound.")

		p.dictate(llmtest.Reply(llm.Thinking("Hm."), llm.Text("Yes.")))
		if p.say("more").ends("success"); len(p.messages) != 5 {
			t.Errorf("the page has %+v, want no blank reasoning now that there is some", p.messages)
		}
	})
}

func TestStoredReplyReplacesDeltasThatDiffer(t *testing.T) {
	withBothClients(t, func(_ *testing.T, p *page) {
		p.dictate(words(1, "Draft"))
		p.say("go").await("Draft")
		p.dictate(llmtest.Reply(llm.Thinking("Late."), llm.Text("Final")))
		p.ends("success")
		p.shows("user: go", "reasoning: Late.", "assistant: Final")
	})
}

func TestTakeoverInTheMiddleOfAReplyLeavesNoTrace(t *testing.T) {
	withBothClients(t, func(_ *testing.T, p *page) {
		p.dictate(words(0, "one "))
		p.say("go").await("one ")
		p.must(p.owner.Shutdown(p.ctx))
		p.dictate(words(0, "two ")) // Nobody relays this.
		p.orchestrate()
		p.await("two ")
		p.dictate(llmtest.Say("one two three"))
		p.ends("success")
		p.wantNoSnapshot()
		p.shows("user: go", "assistant: one two three")
		p.wantAsked(1, "go")
	})
}

func TestFailureIsAnErrorAndCanBeTriedAgain(t *testing.T) {
	withBothClients(t, func(t *testing.T, p *page) {
		p.dictate(arguments(0, "pay", `{"S`))
		p.say("go").await(`{"S`)
		p.dictate(llmtest.Fail(llm.ErrorAuth, "bad key"))
		for range 2 {
			if end := p.ends(string(llm.ErrorAuth)); !strings.Contains(end.Message, "bad key") {
				t.Errorf("the error is %q, want the provider's", end.Message)
			}
			p.shows("user: go")
			p.postAs(p.last)
		}
		p.drain()
		p.dictate(llmtest.Say("Better."))
		p.post().ends("success")
		p.shows("user: go", "assistant: Better.")
		p.wantAsked(2, "go")
	})
}

func TestAbortAndLimitCancelTheRun(t *testing.T) {
	withBothClients(t, func(t *testing.T, p *page) {
		p.dictate(words(0, "So far"), arguments(1, "pay", `{"S`))
		p.say("go").await(`{"S`)
		_, err := p.client.Session("thread").Abort(p.ctx)
		p.must(err)
		p.ends("cancelled")
		p.shows("user: go", "assistant: So far")

		p.configure(func(s *client.Settings) { s.MaxTurns = new(1) })
		p.dictate(llmtest.Reply(call("c", "echo", "a")))
		if p.say("more").ends("cancelled"); !strings.Contains(p.types(), "pinion.stopped") {
			t.Errorf("the events are %s, want the reason among them", p.types())
		}
	})
}

func TestOlderClientGetsOnlyWhatItKnows(t *testing.T) {
	t.Parallel()
	p := newRig(t).page("thread")
	p.driver = &goClient{rig: p.rig, legacy: true}
	p.configure(func(s *client.Settings) { s.MaxTurns = new(1) })
	p.dictate(llmtest.Reply(call("c", "echo", "picture")))
	if p.say("go").ends("stopped"); p.messages[2].Content != "picture" {
		t.Errorf("the result is %v, want only its text", p.messages[2].Content)
	}
}

func TestRunOutlivesItsClientWhoJoinsAgain(t *testing.T) {
	withBothClients(t, func(_ *testing.T, p *page) {
		p.dictate(thought(0, "Hm."), words(1, "one "))
		p.say("go").await("one ").disconnect()
		p.dictate(words(1, "two"))
		p.post().await("TEXT_MESSAGE_CONTENT")
		p.dictate(llmtest.Reply(llm.Thinking("Hm."), llm.Text("one two")))
		p.ends("success")
		p.shows("user: go", "reasoning: Hm.", "assistant: one two")

		p.dictate(words(0, "three "))
		p.say("more").await("three ").disconnect()
		p.dictate(llmtest.Say("three four"), llmtest.Say("five"))
		testbed.Eventually(p.t, "the run ends", func() bool { return !p.status("thread").Running })
		p.say("last").ends("success")
		p.shows("user: go", "reasoning: Hm.", "assistant: one two", "user: more", "assistant: three four", "user: last", "assistant: five")
	})
}

func TestAnotherServerCarriesOnWhenOneStops(t *testing.T) {
	t.Parallel()
	p := newRig(t).page("thread")
	p.dictate(words(0, "one "))
	p.say("go").await("one ").stopServing()
	p.ends("disconnected")
	p.serve()
	p.post().await("one ")
	p.dictate(llmtest.Say("one two"))
	p.ends("success")
	p.shows("user: go", "assistant: one two")
	p.wantAsked(1, "go")
}

func TestMessageDuringARunSteersIt(t *testing.T) {
	withBothClients(t, func(_ *testing.T, p *page) {
		p.dictate(words(0, "Left"))
		p.say("go").await("Left").disconnect()
		p.say("no, right").await("Left")
		p.dictate(llmtest.Reply(llm.Text("Left."), call("c", "echo", "a")), llmtest.Say("Right."))
		p.ends("success")
		p.shows("user: go", "assistant: Left. echo(a)", "tool echo(a): a", "user: no, right", "assistant: Right.")
	})
}
