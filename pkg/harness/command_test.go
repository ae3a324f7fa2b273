package harness_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	sim "github.com/pinion/pinion/internal/simulation"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session/memory"
)

func TestMessageThatArrivesAsTheRunEndsIsNeverLost(t *testing.T) {
	told := map[bool]int{}
	for early := -5 * time.Millisecond; early <= 10*time.Millisecond; early += 250 * time.Microsecond {
		story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
			lane.Prompt("go", sim.Turn{Takes: time.Second})
			w.Started("go.0")
			time.Sleep(time.Until(w.Executions("go.0")[0].Began.Add(time.Second - early)))
			reply := lane.Enqueue(loop.FollowUp, "more")
			told[reply.Running]++
			w.Rest()
			if !reply.Running {
				wantTranscript(t, lane, "user: go", "assistant: go.0")
				if queued := lane.Status().FollowUps; len(queued) != 1 {
					t.Fatalf("the sender was told that it waits, but the queue has %d messages", len(queued))
				}
				lane.Resume()
				w.Rest()
			}
			wantTranscript(t, lane, "user: go", "assistant: go.0", "user: more", "assistant: more.0")
		})
	}
	if told[true] == 0 || told[false] == 0 {
		t.Errorf("%d messages came in time and %d too late, want some of each", told[true], told[false])
	}
}

func TestRepeatedCommandGetsTheSameReplyAndDoesNothing(t *testing.T) {
	story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
		commands := []harness.Command{
			{ID: "prompt", Kind: harness.Prompt, Messages: w.Message("go", calling(sim.Never, 10*time.Second))},
			{ID: "refused", Kind: harness.Prompt, Messages: w.Message("rival")},
			{ID: "queued", Kind: harness.Enqueue, Queue: loop.FollowUp, Messages: w.Message("more")},
		}
		send := func() (replies []harness.Reply) {
			for _, cmd := range commands {
				replies = append(replies, lane.Send(cmd))
			}
			return replies
		}
		first := send()
		if !first[0].Running || !errors.Is(first[1].Err(), loop.ErrBusy) || !first[2].Running {
			t.Fatalf("replies = %+v, want a run, a refusal and a place in the queue", first)
		}
		for _, pass := range []func(){func() {}, owner(t, w).Kill, w.Rest, func() { time.Sleep(23 * time.Hour) }} {
			pass()
			if again := send(); !reflect.DeepEqual(again, first) {
				t.Errorf("replies = %+v, want %+v again", again, first)
			}
		}
		w.Rest()
		wantTranscript(t, lane, append(slices.Clone(oneCall), "user: more", "assistant: more.0")...)
	})
}

func TestCommandIDsAreForgottenAfterADay(t *testing.T) {
	story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
		abort := harness.Command{ID: "old", Kind: harness.Abort}
		lane.Send(abort)
		w.Rest()
		time.Sleep(25 * time.Hour)
		lane.Prompt("go", sim.Turn{Takes: time.Minute})
		if reply := lane.Send(abort); !reply.Running {
			t.Errorf("reply = %+v, want that of a new abort", reply)
		}
	})
}

// A slowLine announces its one command, and delivers it a minute later.
type slowLine struct {
	harness.Fleet
	command harness.Input
}

func (s *slowLine) Listen(_ string, deliver func(harness.Input)) (func(), error) {
	arriving := make(chan struct{})
	deliver(harness.Input{Arriving: arriving})
	fetch := time.AfterFunc(time.Minute, func() {
		defer close(arriving)
		deliver(s.command)
	})
	return func() { fetch.Stop() }, nil
}

func TestIdleOwnerWaitsForACommandThatIsSlowToFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var replies []harness.Reply
		fleet := &slowLine{command: harness.Input{
			Command: &harness.Command{ID: "large", Kind: harness.Configure},
			Reply:   func(reply harness.Reply) { replies = append(replies, reply) },
		}}
		ending, err := harness.Own(t.Context(), &harness.Config{Store: new(memory.Store), Fleet: fleet}, harness.Wake{Session: "s", Number: 1})
		if ending != harness.Release || err != nil || len(replies) != 1 || replies[0].Err() != nil {
			t.Errorf("Own = %v, %v, after the replies %+v; want the command accepted, and then the session let go", ending, err, replies)
		}
	})
}

func TestMalformedCommandsAreRefused(t *testing.T) {
	story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
		for i, cmd := range []harness.Command{
			{Kind: "dance"},
			{Kind: harness.Prompt},
			{Kind: harness.Resume},
			{Kind: harness.Abort, ID: "not.a.name"},
			{Kind: harness.Enqueue, Queue: loop.Steering},
			{Kind: harness.Enqueue, Queue: "later", Messages: w.Message("go")},
			{Kind: harness.Configure, Settings: harness.Settings{Retries: new(-1)}},
			{Kind: harness.Configure, Settings: harness.Settings{Thinking: "deep"}},
		} {
			if reply := lane.Send(cmd); !errors.Is(reply.Err(), harness.ErrRefused) {
				t.Errorf("command %d: reply = %+v, want a refusal", i, reply)
			}
		}
		if status := lane.Status(); status.Name != "" {
			t.Errorf("refused commands made a lane: %+v", status)
		}
	})
}

func TestAbortStopsCallsAndRepliesWithinASecond(t *testing.T) {
	for _, running := range []string{"go.0", "go.0.0"} {
		story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
			lane.Prompt("go", sim.Turn{Takes: 10 * time.Second, Calls: []sim.Call{{Tool: sim.Never, Takes: time.Hour}}})
			w.Started(running)
			lane.Enqueue(loop.Steering, "more")
			w.Set(sim.Trap{Kind: sim.Signal, N: 1, Harm: sim.Fail})
			aborted := time.Now()
			lane.Abort()
			end := lane.Await(events.AgentEnd)
			wantWithin(t, "the abort of "+running, aborted, end.Time, time.Second)
			if !wantStarts(t, w, running, 1)[0].Cancelled || end.Outcome != events.Aborted || end.Steering != 1 {
				t.Errorf("agent_end = %+v, want %s stopped, and the steering still queued", end, running)
			}
		})
	}
}

func TestAbortWithdrawsACallThatNoWorkerHasClaimed(t *testing.T) {
	bareStory(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
		worker := w.Start(sim.Worker, sim.Orchestrator, sim.Gateway)
		lane.Prompt("go", sim.Turn{Takes: time.Second, Calls: []sim.Call{{Tool: sim.Never}}})
		worker.Drain()
		lane.Await(events.ToolExecutionStart)
		lane.Abort()
		lane.Await(events.AgentEnd)

		w.Start(sim.Worker)
		w.Until("the queued call to be taken", func() bool { return w.Sent(sim.Ack) > 0 })
		w.Rest()
		wantStarts(t, w, "go.0.0", 0)
	})
}

func TestTurnWithOneCallCostsThreeDurableWrites(t *testing.T) {
	writes := func(turns int) (n int) {
		story(t, func(t *testing.T, w *sim.World, lane *sim.Lane) {
			lane.Prompt("go", slices.Repeat([]sim.Turn{calling(sim.Never, 0)}, turns)...)
			w.Rest()
			wantStarts(t, w, fmt.Sprintf("go.%d.0", turns-1), 1)
			n = w.Sent(sim.Commit) + w.Sent(sim.Claim) + w.Sent(sim.Withdraw) + w.Sent(sim.Park)
		})
		return n
	}
	// Besides its turns, a run stores its prompt and its last reply.
	for _, turns := range []int{1, 50} {
		if got, want := writes(turns), 3*turns+2; got != want {
			t.Errorf("%d turns cost %d commits, claims and parked results, want %d", turns, got, want)
		}
	}
}
