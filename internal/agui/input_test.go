package agui_test

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/png"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
)

func dot() []byte {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, 1, 1)))
	return file.Bytes()
}

func TestRepeatedRunIDRunsNothing(t *testing.T) {
	withBothClients(t, func(t *testing.T, p *page) {
		p.dictate(llmtest.Reply(call("c", "pay", "a")), words(0, "Paid"))
		p.say("go").await("Paid").disconnect()
		p.postAs(p.last).await("Paid")
		p.dictate(llmtest.Say("Paid."))
		p.ends("success")
		p.postAs(p.last).ends("success")
		p.shows("user: go", "assistant:  pay(a)", "tool pay(a): a", "assistant: Paid.")
		p.wantAsked(2, "go", "", "a")

		p.last["messages"] = append(p.messages, message{ID: "new", Role: "user", Content: "other"})
		if complaints := strings.Join(p.postAs(p.last).drain(), ""); !strings.Contains(complaints, "asked for something else") {
			t.Errorf("a runId with another message gets %q, want a refusal", complaints)
		}
	})
}

func TestCopiesOfOneRequestAtOnceShareARun(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.dictate(llmtest.Say("Once."))
	body := `{"threadId":"t","runId":"r","messages":[{"id":"m","role":"user","content":"go"}]}`
	streams := make(chan string)
	for range 4 {
		go func() {
			var stream []byte
			if response, err := http.Post(r.url, "application/json", strings.NewReader(body)); err == nil {
				stream, _ = io.ReadAll(response.Body)
				_ = response.Body.Close()
			}
			streams <- string(stream)
		}()
	}
	for range 4 {
		if stream := <-streams; strings.Count(stream, "Once.") != 1 || !strings.Contains(stream, "success") {
			t.Errorf("the stream is %s, want the reply once", stream)
		}
	}
	r.wantAsked(1, "go")
}

func TestRegeneratingKeepsResultsAndEditingBranches(t *testing.T) {
	withBothClients(t, func(_ *testing.T, p *page) {
		p.dictate(llmtest.Reply(call("c", "pay", "a")), llmtest.Say("One."), llmtest.Say("Two."), llmtest.Say("Three."), llmtest.Say("Four."))
		p.say("go").ends("success")
		p.messages = p.messages[:1]
		p.post().ends("success")
		p.postAs(p.last).ends("success")
		p.shows("user: go", "assistant:  pay(a)", "tool pay(a): a", "assistant: Two.")
		p.wantAsked(3, "go", "", "a")

		p.say("more").ends("success")
		p.messages = []message{{ID: p.messages[0].ID, Role: "user", Content: "edited"}}
		p.post().ends("success")
		p.postAs(p.last).ends("success")
		p.shows("user: edited", "assistant: Four.")
		p.wantAsked(5, "edited")
		p.wantRan("a")
	})
}

func TestPageCatchesUpWithWhatOthersHaveAdded(t *testing.T) {
	withBothClients(t, func(_ *testing.T, p *page) {
		p.dictate(llmtest.Say("One."), llmtest.Say("Two."), llmtest.Say("Three."))
		p.say("first").ends("success")
		_, err := p.client.Session("thread").Prompt(p.ctx, "second", client.Settings{})
		p.must(err)
		p.say("third").ends("success")
		p.shows("user: first", "assistant: One.", "user: second", "assistant: Two.", "user: third", "assistant: Three.")
	})
}

func TestNewThreadTakesThePostedHistory(t *testing.T) {
	withBothClients(t, func(_ *testing.T, p *page) {
		earlier := toolCall{ID: "c", Type: "function"}
		earlier.Function.Name, earlier.Function.Arguments = "pay", `{"S":"a"}`
		p.messages = []message{
			{ID: "1", Role: "user", Content: "before"},
			{ID: "2", Role: "assistant", ToolCalls: []toolCall{earlier}},
			{ID: "3", Role: "tool", ToolCallID: "c", Content: "paid"},
		}
		p.dictate(llmtest.Say("Yes."))
		p.say("go").ends("success")
		p.wantNoSnapshot()
		p.shows("user: before", "assistant:  pay(a)", "tool pay(a): paid", "user: go", "assistant: Yes.")
		p.wantAsked(1, "before", "", "paid", "go")
		p.wantRan()
	})
}

func TestContextReachesTheModelWhenItChanges(t *testing.T) {
	withBothClients(t, func(t *testing.T, p *page) {
		p.dictate(llmtest.Say("One."), llmtest.Say("Two."), llmtest.Say("Three."))
		p.messages = []message{{ID: "s", Role: "system", Content: "Be brief."}}
		p.extra = object{
			"context": []object{{"description": "The page", "value": "/cart"}}, "state": object{"items": 2},
		}
		p.say("a").ends("success")
		p.say("b").ends("success")
		p.extra["state"] = object{"items": 3}
		p.say("c").ends("success")
		texts, _ := p.asked()
		if len(texts) != 7 || !strings.HasSuffix(texts[5], `{"items":3}`) ||
			!strings.HasSuffix(texts[0], "Be brief.\n\nThe page:\n/cart\n\nIts state, which you cannot change:\n"+`{"items":2}`) {
			t.Errorf("the model has %q, want the context before the first and the third message", texts)
		}
		p.shows("user: a", "assistant: One.", "user: b", "assistant: Two.", "user: c", "assistant: Three.")
	})
}

func TestOnlySoundInlineImagesReachTheModel(t *testing.T) {
	withBothClients(t, func(t *testing.T, p *page) {
		inline := func(data []byte) object {
			return object{"type": "image", "source": object{"type": "data", "mimeType": "image/jpeg", "value": base64.StdEncoding.EncodeToString(data)}}
		}
		p.dictate(llmtest.Say("A dot."))
		p.say([]any{
			object{"type": "text", "text": "look"}, inline(dot()), inline(dot()[:40]),
			object{"type": "image", "source": object{"type": "url", "value": p.url}},
		}).ends("success")
		p.mu.Lock()
		defer p.mu.Unlock()
		got := llm.Sendable(p.requests[0].Messages)[0].Content
		if len(got) != 2 || got[1].MimeType != "image/png" || !bytes.Equal(got[1].Data, dot()) {
			t.Errorf("the model has %+v, want the text and one PNG", got)
		}
		if p.events[1].Name != "pinion.warning" || p.events[2].Name != "pinion.warning" {
			t.Errorf("the events are %s, want two warnings", p.types())
		}
	})
}

func TestImagesPastTheLimitAreLeftOut(t *testing.T) {
	t.Parallel()
	p := newRig(t).page("thread")
	p.dictate(llmtest.Say("Dots."))
	image := object{"type": "image", "source": object{"type": "data", "value": base64.StdEncoding.EncodeToString(dot())}}
	p.say(slices.Repeat([]any{image}, 25)).ends("success")
	p.mu.Lock()
	defer p.mu.Unlock()
	if got := len(llm.Sendable(p.requests[0].Messages)[0].Content); got != 20 || !strings.Contains(p.events[1].Value.Reason, "at most 20") {
		t.Errorf("the model has %d images after %s, want 20 and a warning", got, p.types())
	}
}

func TestEveryThreadIDHasASessionOfItsOwn(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var sessions []string
	for _, thread := range []string{"a_b", "a.b", "a b", "語.>", strings.Repeat("x", 129)} {
		r.dictate(llmtest.Say("Yes."))
		p := r.page(thread)
		p.say(thread).ends("success")
		p.shows("user: "+thread, "assistant: Yes.")
		sessions = append(sessions, p.events[0].Metadata.Pinion.Session)
	}
	// The hash is from: printf a.b | sha256sum
	if want := []string{"a_b", "agui-2e7336dc8eba87ef472df568c35482ab"}; !slices.Equal(sessions[:2], want) {
		t.Errorf("the sessions are %q, want %q first", sessions, want)
	}
}

func TestBadInputIsRefusedAndStoresNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const ids, user = `{"threadId":"t","runId":"r",`, `{"id":"m","role":"user","content":"go"}`
	const resume = ids + `"messages":[` + user + `],"resume":[{"interruptId":"i",`
	for body, want := range map[string]string{
		``:                               "unexpected end",
		`[]`:                             "it cannot be a JSON array",
		`{"threadId":"t","messages":[]}`: "needs a threadId, a runId and messages",
		`{"threadId":7}`:                 "threadId cannot be a JSON number",
		ids + `"messages":[null]}`:       "message 1: it needs an id and a role",
		ids + `"messages":[{"id":"m","role":"user","content":7}]}`:                    "must be text or a list",
		ids + `"messages":[` + user + `,` + user + `]}`:                               "like an earlier one",
		resume + `"status":"yes"}]}`:                                                  "resolved or cancelled",
		resume + `"status":"resolved"}]}`:                                             `needs "approved"`,
		resume + `"status":"resolved","payload":{"approved":"no"}}]}`:                 "approved cannot be a JSON string",
		resume + `"status":"resolved","payload":{"approved":true,"editedArgs":{}}}]}`: "cannot be edited",
	} {
		status, answer := r.request([]byte(body))
		if got, _ := io.ReadAll(answer); status != http.StatusBadRequest || !strings.Contains(string(got), want) {
			t.Errorf("%s: %d %s; want 400 with %q", body, status, got, want)
		}
	}
	r.page("t").post().ends("success")
	if sessions, err := r.client.Sessions(r.ctx); err != nil || len(sessions) > 0 {
		t.Errorf("the sessions are %+v, %v; want none", sessions, err)
	}
}
