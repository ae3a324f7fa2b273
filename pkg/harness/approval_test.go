package harness_test

import (
	"bytes"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	sim "github.com/pinion/pinion/internal/simulation"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
)

// asking starts a run in which calls of the given tool need approval, and returns the first request.
func asking(lane *sim.Lane, tool string, script ...sim.Turn) events.Event {
	lane.Send(harness.Command{Kind: harness.Configure, Settings: harness.Settings{Ask: &harness.Choice{Names: []string{tool}}}})
	lane.Prompt("go", script...)
	return lane.Await(events.ApprovalRequest)
}

func wantNotWaiting(t *testing.T, reply harness.Reply, why string) {
	t.Helper()
	if err := reply.Err(); !errors.Is(err, harness.ErrNotWaiting) || !strings.HasSuffix(err.Error(), why) {
		t.Errorf("error = %v, want ErrNotWaiting that ends in %q", err, why)
	}
}

func TestCallWaitsForDaysWithoutAnOwnerAndRunsAsShown(t *testing.T) {
	story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
		asked := asking(lane, sim.Prepared, calling(sim.Prepared, 0))
		w.Rest()
		if owners := w.Owners("s"); len(owners) != 0 {
			t.Errorf("the session has %d owners, want none", len(owners))
		}
		for _, role := range []sim.Role{sim.Orchestrator, sim.Worker, sim.Gateway} {
			for _, p := range w.Serving(role) {
				p.Kill()
			}
		}
		time.Sleep(30 * 24 * time.Hour)
		w.Start(sim.Orchestrator, sim.Worker, sim.Gateway)
		wantStarts(t, w, "go.0.0", 0)
		// Preparing adds a space, so these are not the model's bytes.
		if shown := lane.Status().Approvals; len(shown) != 1 || !bytes.Equal(shown[0].Args, asked.Args) || asked.Args[0] != ' ' {
			t.Fatalf("approvals = %+v and the event has %q, want the prepared arguments in both", shown, asked.Args)
		}

		lane.Answer(harness.Approve, asked.ApprovalID, "")
		w.Rest()
		wantTranscript(t, lane, oneCall...)
		if got := wantStarts(t, w, "go.0.0", 1)[0].Args; !bytes.Equal(got, asked.Args) {
			t.Errorf("the tool got %q, want %q", got, asked.Args)
		}
	})
}

func TestDenialTellsTheModelWhyAndHoldsNoOtherCallUp(t *testing.T) {
	story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
		asked := asking(lane, sim.Never, sim.Turn{Calls: []sim.Call{{Tool: sim.Never}, {Tool: sim.Safe}}})
		w.Started("go.0.1")
		lane.Answer(harness.Deny, asked.ApprovalID, "not on a Friday")
		w.Rest()
		wantStarts(t, w, "go.0.0", 0)
		wantTranscript(t, lane, "user: go", "assistant: go.0",
			"toolResult: The user denied this call, so it did not run. Their reason: not on a Friday", "toolResult: go.0.1 is done", "assistant: go.1")
	})
}

func TestOneOfTwoRacingAnswersWinsAndTheOtherIsTold(t *testing.T) {
	story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
		asked := asking(lane, sim.Never, calling(sim.Never, 0))
		var approve, deny harness.Reply
		var people sync.WaitGroup
		people.Go(func() { approve = lane.Answer(harness.Approve, asked.ApprovalID, "") })
		people.Go(func() { deny = lane.Answer(harness.Deny, asked.ApprovalID, "") })
		people.Wait()
		w.Rest()
		if wantEvents(t, lane, events.ApprovalAnswer, 1)[0].Approved {
			wantNotWaiting(t, deny, "already been approved")
			wantStarts(t, w, "go.0.0", 1)
		} else {
			wantNotWaiting(t, approve, "already been denied")
			wantStarts(t, w, "go.0.0", 0)
		}
		if (approve.Err() == nil) == (deny.Err() == nil) {
			t.Errorf("replies = %+v and %+v, want one accepted", approve, deny)
		}
	})
}

// The scripted model gives every call the same id.
func TestLateAnswerDoesNotReachALaterCall(t *testing.T) {
	story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
		first := asking(lane, sim.Never, calling(sim.Never, 0), calling(sim.Never, 0))
		lane.Answer(harness.Approve, first.ApprovalID, "")
		w.Rest()
		for _, name := range []string{first.ApprovalID, first.ToolCallID, ""} {
			wantNotWaiting(t, lane.Answer(harness.Approve, name, ""), "already been approved")
		}

		second := wantEvents(t, lane, events.ApprovalRequest, 2)[1]
		lane.Abort()
		wantNotWaiting(t, lane.Answer(harness.Approve, second.ApprovalID, ""), "waits for approval")
		w.Rest()
		wantStarts(t, w, "go.1.0", 0)
		if end := lane.Await(events.AgentEnd); end.Outcome != events.Aborted || len(lane.Status().Approvals) != 0 {
			t.Errorf("the run ended as %s with %+v, want aborted and no question", end.Outcome, lane.Status().Approvals)
		}
	})
}

func TestApprovalCoversTheRetriesOfASafeCall(t *testing.T) {
	story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
		lane.Answer(harness.Approve, asking(lane, sim.Safe, calling(sim.Safe, time.Minute)).ApprovalID, "")
		w.Started("go.0.0").Kill()
		w.Rest()
		wantEvents(t, lane, events.ApprovalRequest, 1)
		wantTranscript(t, lane, oneCall...)
	})
}
