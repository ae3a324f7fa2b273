package client_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/tool"
)

// A screen adds up what a watch yields, as a UI would, and fails the test on any gap or repeat.
type screen struct {
	f        *fleet
	next     func() (client.Update, error, bool)
	last     client.Update
	sequence uint64
	text     string
}

func (f *fleet) screen(from client.Cursor) *screen {
	s := &screen{f: f}
	s.connect(from)
	return s
}

func (s *screen) connect(from client.Cursor) {
	next, stop := iter.Pull2(s.f.Watch(s.f.ctx, "s", from))
	s.f.t.Cleanup(stop)
	s.next = next
}

func (s *screen) until(done func() bool) {
	s.f.t.Helper()
	for !done() {
		u, err, _ := s.next()
		if err != nil {
			s.f.t.Fatalf("%v, with the text %.200q", err, s.text)
		}
		switch s.last = u; {
		case u.Snapshot != nil:
			s.sequence = u.Snapshot.Sequence
		case u.Delta != nil:
			s.text += u.Delta.Name + u.Delta.Text
		case u.Type.Transient():
			s.text += u.Text
		case u.Sequence != s.sequence+1:
			s.f.t.Fatalf("event %d follows %d", u.Sequence, s.sequence)
		default:
			s.sequence++
		}
	}
}

func (s *screen) shows(want string) {
	s.f.t.Helper()
	if s.until(func() bool { return len(s.text) >= len(want) }); s.text != want {
		s.f.t.Fatalf("the screen has %.200q, want %.200q", s.text, want)
	}
}

func (s *screen) awaits(kind events.Type) {
	s.f.t.Helper()
	s.until(func() bool { return s.last.Type == kind })
}

// dictated returns a model that streams what it is sent, until that is closed.
func dictated() (llm.Model, chan llm.Delta) {
	deltas := make(chan llm.Delta)
	return llm.ModelFunc(func(ctx context.Context, _ llm.Request, emit func(llm.Delta)) (llm.Message, error) {
		for {
			select {
			case delta, open := <-deltas:
				if !open {
					return llmtest.Say("Done."), nil
				}
				emit(delta)
			case <-ctx.Done():
				return llm.Message{}, ctx.Err()
			}
		}
	}), deltas
}

func words(text string) llm.Delta { return llm.Delta{Index: 1, Type: llm.BlockText, Text: text} }

func (f *fleet) send(cmd client.Command) {
	f.t.Helper()
	_, err := f.Session("s").Send(f.ctx, cmd)
	f.must(err)
}

func TestJoiningInTheMiddleOfAReplyGivesTheTextSoFar(t *testing.T) {
	model, deltas := dictated()
	f := newFleet(t, model)
	first, long := f.screen(client.FromSnapshot), strings.Repeat("語", 400_000)
	if first.awaits(events.Snapshot); len(first.last.Snapshot.Lanes) != 0 || first.last.Cursor != client.FromStart {
		t.Errorf("a session that is not there has the snapshot %+v", first.last)
	}
	f.send(prompt("go"))
	deltas <- llm.Delta{Type: llm.BlockThinking, Text: "Hm. "}
	deltas <- words(long)
	deltas <- llm.Delta{Index: 2, Type: llm.BlockToolCall, ID: "c", Name: "call"}
	first.shows("Hm. " + long + "call")

	late, replaying := f.screen(client.FromSnapshot), f.screen(client.FromStart)
	late.awaits(events.Snapshot)
	if tree := late.last.Snapshot; len(tree.Entries) != 1 || len(tree.Lanes[0].Attempts) != 1 {
		t.Errorf("the snapshot is %+v, want the prompt and one attempt", tree)
	}
	for _, s := range []*screen{late, replaying} {
		s.shows(first.text)
	}
	deltas <- words("!")
	for _, s := range []*screen{late, replaying, first} {
		s.shows("Hm. " + long + "call!")
	}
	close(deltas)
	late.awaits(events.AgentEnd)
	if late.last.Cursor != harness.After(late.sequence) {
		t.Errorf("the cursor %s still names an attempt", late.last.Cursor)
	}
}

func TestCursorGoesOnInTheMiddleOfAReplyAcrossATakeover(t *testing.T) {
	t.Parallel()
	model, deltas := dictated()
	f := bareFleet(t, testbed.Server(t).ClientURL(), model)
	owner, s := f.orchestrate(loop.Hooks{}), f.screen(client.FromStart)
	f.send(prompt("go"))
	deltas <- words("one ")
	s.shows("one ")

	deltas <- words("two ")
	s.connect(s.last.Cursor)
	s.shows("one two ")

	f.must(owner.Shutdown(f.ctx))
	deltas <- words("three ") // Nobody relays this.
	f.orchestrate(loop.Hooks{})
	s.shows("one two three ")
	deltas <- words("four")
	s.shows("one two three four")
	f.screen(client.FromSnapshot).shows("one two three four")
	close(deltas)
	if s.awaits(events.MessageEnd); s.last.Process == "" || s.last.EffectID == "" || s.last.DurationMS == 0 {
		t.Errorf("the reply ends with %+v, want its attempt, process and duration", s.last.Event)
	}
}

func TestJoiningInTheMiddleOfACommandGivesTheEndOfItsOutput(t *testing.T) {
	t.Parallel()
	output := make(chan string)
	printing := tool.New("print", "Prints.", func(ctx context.Context, _ struct{}) (tool.Result, error) {
		for text := range output {
			tool.Progress(ctx, text)
		}
		return tool.Text("done"), nil
	})
	f := newFleet(t, llmtest.Script(llmtest.Call("print", "{}"), llmtest.Say("Done.")), printing)
	f.send(prompt("go"))
	output <- "so far"
	early := f.screen(client.FromSnapshot)
	early.shows("so far")

	// That watcher now falls too far behind for its backlog, and the run goes on without it.
	keen, piece := f.screen(client.FromStart), ""
	for i := range 60 {
		piece = fmt.Sprint(strings.Repeat(".", 60_000), i)
		output <- piece
		keen.until(func() bool { return strings.HasSuffix(keen.text, piece) })
	}
	late := f.screen(client.FromSnapshot)
	late.until(func() bool { return strings.HasSuffix(late.text, piece) })
	if len(late.text) < 128<<10 || !strings.HasSuffix(keen.text, late.text) {
		t.Errorf("a late watcher has %d bytes, want the last 128 KiB or more", len(late.text))
	}
	close(output)
	late.awaits(events.AgentEnd)
	if early.awaits(events.AgentEnd); len(early.text) > 3<<20 {
		t.Errorf("%d bytes were kept for a watcher that did not read", len(early.text))
	}
}

func TestCursorThatIsNoPlaceInTheSessionIsRefused(t *testing.T) {
	f := newFleet(t, llmtest.Script(llmtest.Say("Done.")))
	_, err := f.Session("s").Prompt(f.ctx, "go", settings)
	f.must(err)
	for _, cursor := range []client.Cursor{"999", "-1", "x", "1~", "1~a.0", "1~a.0.1x", "1 ", client.Cursor("1" + strings.Repeat("~a.0.1", 20_000))} {
		for _, err := range f.Watch(f.ctx, "s", cursor) {
			if !errors.Is(err, harness.ErrBadCursor) {
				t.Errorf("cursor %.20q gives %v", cursor, err)
			}
			break
		}
	}
}
