package agui_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
)

type message struct {
	ID         string     `json:"id"`
	Role       string     `json:"role"`
	Content    any        `json:"content,omitempty"`
	ToolCalls  []toolCall `json:"toolCalls,omitempty"`
	ToolCallID string     `json:"toolCallId,omitempty"`
}

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type event struct {
	Type, ThreadID, RunID, Code, Message, Name                        string
	MessageID, ParentMessageID, Role, Delta, ToolCallID, ToolCallName string
	Content                                                           any
	Messages                                                          []message
	Value                                                             struct{ Reason string }
	Metadata                                                          struct{ Pinion struct{ Session string } }
	Outcome                                                           struct {
		Type               string
		Interrupts         []struct{ ID, Reason, Message, ToolCallID string }
		PendingToolCallIDs []string
	}
}

// A report is an event that a client has accepted, or else what it is left with after a run.
type report struct {
	Event      *event
	Messages   []message
	Complaints []string
}

// A driver runs a client.
type driver interface {
	start(input object)
	next() report
	stop()
}

// A page is a front end with one thread.
type page struct {
	*rig
	driver   driver
	thread   string
	messages []message
	// extra is added to each input, and last is the last input.
	extra, last object
	// events are those of the last run, and count makes ids.
	events []event
	count  int
}

// withBothClients tells a story to a client in Go, which is always there, and to the protocol's own.
func withBothClients(t *testing.T, story func(*testing.T, *page)) {
	t.Parallel()
	t.Run("go", func(t *testing.T) {
		t.Parallel()
		story(t, newRig(t).page("thread"))
	})
	t.Run("npm", func(t *testing.T) {
		t.Parallel()
		prefix := npmPrefix(t)
		p := newRig(t).page("thread")
		p.driver = startNPMClient(p.rig, prefix)
		story(t, p)
	})
}

func (r *rig) page(thread string) *page {
	return &page{rig: r, driver: &goClient{rig: r}, thread: thread, messages: []message{}, extra: object{}}
}

func (p *page) newID(kind string) string {
	p.count++
	return fmt.Sprint(kind, " #", p.count)
}

// say starts a run with a new message.
func (p *page) say(content any) *page {
	p.messages = append(p.messages, message{ID: p.newID("message"), Role: "user", Content: content})
	return p.post()
}

func (p *page) post(resume ...object) *page {
	input := object{"threadId": p.thread, "runId": p.newID("run"), "messages": slices.Clone(p.messages)}
	for key, value := range p.extra {
		input[key] = value
	}
	if len(resume) > 0 {
		input["resume"] = resume
	}
	return p.postAs(input)
}

func (p *page) postAs(input object) *page {
	p.last, p.events = input, nil
	p.driver.start(input)
	return p
}

// await reads until an event has this type or delta.
func (p *page) await(sign string) *page {
	p.t.Helper()
	for {
		r := p.driver.next()
		if r.Event == nil {
			p.t.Fatalf("the run ended without %q, after %s: %q", sign, p.types(), r.Complaints)
		} else if p.events = append(p.events, *r.Event); r.Event.Type == sign || r.Event.Delta == sign {
			return p
		}
	}
}

func (p *page) drain() (complaints []string) {
	for {
		r := p.driver.next()
		if r.Event == nil {
			p.messages = r.Messages
			return r.Complaints
		}
		p.events = append(p.events, *r.Event)
	}
}

func (p *page) disconnect() {
	p.driver.stop()
	p.drain()
}

// ends reads to the end of the run, which must have this outcome or error code.
func (p *page) ends(want string) event {
	p.t.Helper()
	if complaints := p.drain(); len(complaints) > 0 {
		p.t.Fatalf("after %s the client complains: %q", p.types(), complaints)
	}
	first, last := p.events[0], p.events[len(p.events)-1]
	if cmp.Or(last.Code, last.Outcome.Type) != want {
		p.t.Fatalf("the run ends with %+v, want %s", last, want)
	}
	if first.ThreadID != p.thread || first.RunID != p.last["runId"] || last.Code == "" && last.RunID != first.RunID {
		p.t.Errorf("the run lies between %+v and %+v, want the ids of its input", first, last)
	}
	return last
}

func (p *page) types() string {
	var types []string
	for _, e := range p.events {
		types = append(types, cmp.Or(e.Name, e.Type))
	}
	return strings.Join(slices.Compact(types), " ")
}

func (p *page) wantNoSnapshot() {
	p.t.Helper()
	if strings.Contains(p.types(), "MESSAGES_SNAPSHOT") {
		p.t.Errorf("the events are %s, want no correction among them", p.types())
	}
}

// shows checks the page against want, against the session's log, and against a page that has just been opened.
func (p *page) shows(want ...string) {
	p.t.Helper()
	got, ids := outline(p.messages)
	if !slices.Equal(got, want) {
		p.t.Fatalf("after %s the page has\n%q, want\n%q", p.types(), got, want)
	}
	if stored := p.stored(p.events[0].Metadata.Pinion.Session); !slices.Equal(stored, want) {
		p.t.Errorf("the session has\n%q, want\n%q", stored, want)
	}
	other := p.page(p.thread)
	other.post().drain()
	if fresh, freshIDs := outline(other.messages); !slices.Equal(fresh, want) || !slices.Equal(freshIDs, ids) {
		p.t.Errorf("a new page has\n%q as %q, want\n%q as %q", fresh, freshIDs, want, ids)
	}
}

// outline shows a result with the arguments of the call that it names.
func outline(messages []message) (lines, ids []string) {
	calls := map[string]string{}
	for _, m := range messages {
		text, _ := m.Content.(string)
		parts, _ := m.Content.([]any)
		for _, part := range parts {
			more, _ := part.(object)["text"].(string)
			text += more
		}
		if m.Role == "system" || m.Role == "reasoning" && text == "" {
			continue
		}
		for _, c := range m.ToolCalls {
			calls[c.ID] = shownCall(c.Function.Name, c.Function.Arguments)
			text, ids = text+calls[c.ID], append(ids, c.ID)
		}
		lines, ids = append(lines, m.Role+calls[m.ToolCallID]+": "+text), append(ids, m.ID)
	}
	return lines, ids
}

func shownCall(name, arguments string) string {
	var compact bytes.Buffer
	_ = json.Compact(&compact, []byte(arguments))
	return " " + name + strings.NewReplacer(`{"S":"`, "(", `"}`, ")").Replace(compact.String())
}

func (r *rig) stored(session string) (lines []string) {
	r.t.Helper()
	_, err := harness.Verify(r.ctx, r.client.Store(), session)
	r.must(err)
	history, err := r.client.Session(session).History(r.ctx)
	r.must(err)
	var calls []string
	for _, entry := range history.Entries {
		switch m := entry.Message; {
		case m.Role == llm.RoleToolResult:
			lines, calls = append(lines, "tool"+calls[0]+": "+m.Text()), calls[1:]
		case m.Role != llm.RoleSystem && !strings.HasPrefix(m.Text(), "The application "):
			for _, b := range m.Content {
				if b.Type == llm.BlockThinking {
					lines = append(lines, "reasoning: "+b.Thinking)
				} else if b.Type == llm.BlockToolCall && !m.Failed() {
					calls = append(calls, shownCall(b.Name, string(b.Arguments)))
				}
			}
			if text := m.Text() + strings.Join(calls, ""); text != "" {
				lines = append(lines, string(m.Role)+": "+text)
			}
		}
	}
	return lines
}
