package localtest

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/tool"
)

var asIs harness.Settings

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	t.Cleanup(cancel)
	return ctx
}

// open fills in what opts lack, and kills the harness when the test ends.
func open(t testing.TB, opts harness.Options) *harness.Harness {
	t.Helper()
	if opts.Store == nil {
		opts.Store = new(memory.Store)
	}
	opts.Settings.Model, opts.Log = "m", slog.New(slog.DiscardHandler)
	h, err := harness.Open(t.Context(), opts)
	must(t, err)
	t.Cleanup(func() { kill(h) })
	return h
}

// kill stops a harness as a crash would.
func kill(h *harness.Harness) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = h.Close(ended)
}

// prompt returns a command that is harmless to repeat.
func prompt(text string) harness.Command {
	return harness.Command{ID: text, Kind: harness.Prompt, Messages: []llm.Message{llm.User(text)}}
}

func send(t testing.TB, lane *harness.Lane, cmd harness.Command) {
	t.Helper()
	_, err := lane.Send(t.Context(), cmd)
	must(t, err)
}

func wantAnswer(t testing.TB, lane *harness.Lane, cmd harness.Command, want string) {
	t.Helper()
	if reply, err := harness.Answer(lane.Run(t.Context(), cmd)); err != nil || reply.Text() != want {
		t.Fatalf("answer = %q, %v, want %q", reply.Text(), err, want)
	}
}

// A gate is a tool whose calls wait until it is opened.
type gate struct {
	started, opened chan struct{}
	tool            tool.Tool
}

func newGate(name string, replay tool.Replay) *gate {
	g := &gate{started: make(chan struct{}, 16), opened: make(chan struct{})}
	g.tool = tool.New(name, "Waits.", func(ctx context.Context, _ struct{}) (tool.Result, error) {
		g.started <- struct{}{}
		select {
		case <-g.opened:
			return tool.Text("passed"), nil
		case <-ctx.Done():
			return tool.Failure("stopped"), nil
		}
	})
	g.tool.Replay = replay
	return g
}

func interrupted(m *llm.Message) bool { return string(m.Details) == `{"interrupted":true}` }

// texts returns what the messages of a lane say, but for the system's.
func texts(t testing.TB, lane *harness.Lane) (texts []string) {
	t.Helper()
	history, err := lane.History(t.Context())
	must(t, err)
	for _, e := range history.Entries {
		switch m := e.Message; {
		case e.Type != session.EntryMessage:
			texts = append(texts, string(e.Type))
		case interrupted(m):
			texts = append(texts, "interrupted")
		case m.Role != llm.RoleSystem:
			texts = append(texts, m.Text())
		}
	}
	return texts
}

func wantTexts(t testing.TB, lane *harness.Lane, want ...string) {
	t.Helper()
	if got := texts(t, lane); !slices.Equal(got, want) {
		t.Errorf("transcript = %.80q\nwant %.80q", got, want)
	}
}

// entrySaying returns the id of the first entry whose message starts with text.
func entrySaying(ctx context.Context, lane *harness.Lane, text string) (string, error) {
	tree, err := lane.Tree(ctx)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(tree.Entries, func(e session.Entry) bool { return e.Message != nil && strings.HasPrefix(e.Message.Text(), text) })
	if i < 0 {
		return "", session.ErrNoEntry
	}
	return tree.Entries[i].ID, nil
}

// watchUntil returns the durable events of session s from after to the first of a type.
func watchUntil(t testing.TB, h *harness.Harness, after uint64, last events.Type) (list []events.Event) {
	t.Helper()
	for e, err := range h.Watch(t.Context(), "s", harness.After(after)) {
		if must(t, err); !e.Type.Transient() {
			list = append(list, e.Event)
		}
		if e.Type == last {
			break
		}
	}
	return list
}
