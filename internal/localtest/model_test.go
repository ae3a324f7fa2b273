package localtest

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
)

// A recorder is a model that answers with a function, one request at a time, and keeps what it was asked.
type recorder struct {
	answer func(llm.Request) llm.Message

	mu       sync.Mutex
	requests []llm.Request
}

func answering(answer func(llm.Request) llm.Message) *recorder { return &recorder{answer: answer} }

// byCue says "done" to any cue that it has no reply to.
func byCue(replies map[string]llm.Message) *recorder {
	return answering(func(req llm.Request) llm.Message {
		if reply, known := replies[cueOf(req)]; known {
			return reply
		}
		return llmtest.Say("done")
	})
}

func (r *recorder) Stream(ctx context.Context, req llm.Request, emit func(llm.Delta)) (llm.Message, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = append(r.requests, req)
	return llmtest.Script(r.answer(req)).Stream(ctx, req, emit)
}

func (r *recorder) asked(which func(llm.Request) bool) []llm.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.requests), func(req llm.Request) bool { return !which(req) })
}

// at returns the one request that had a cue.
func (r *recorder) at(t *testing.T, cue string) llm.Request {
	t.Helper()
	found := r.asked(func(req llm.Request) bool { return cueOf(req) == cue })
	if len(found) != 1 {
		t.Fatalf("%d requests ended in %q, want one", len(found), cue)
	}
	return found[0]
}

func offered(req llm.Request) (names []string) {
	for _, def := range req.Tools {
		names = append(names, def.Name)
	}
	return names
}

// resultAt returns the result of a call as the model was given it.
func (r *recorder) resultAt(t *testing.T, call string) llm.Message {
	t.Helper()
	req := r.at(t, call)
	return req.Messages[len(req.Messages)-1]
}

// eventsOf returns the events of one type that session s has stored.
func eventsOf(t *testing.T, h *harness.Harness, kind events.Type) (list []events.Event) {
	t.Helper()
	tree, err := h.Session("s").Tree(t.Context())
	must(t, err)
	for e, err := range h.Watch(t.Context(), "s", harness.FromStart) {
		if must(t, err); e.Type == kind {
			list = append(list, e.Event)
		}
		if e.Sequence == tree.Sequence {
			break
		}
	}
	return list
}
