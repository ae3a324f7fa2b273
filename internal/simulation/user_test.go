package simulation

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
)

// openLanes returns one lane, or two: of one session or of two.
func (c *chaos) openLanes() []*Lane {
	lanes := []*Lane{c.Lane("s1", session.MainLane)}
	switch c.dice.IntN(4) {
	case 0:
		lanes = append(lanes, c.Lane("s2", session.MainLane))
	case 1:
		// A lane starts where the main lane is, so this one is made while that is empty.
		lanes = append(lanes, c.Lane("s1", "side"))
		lanes[1].Send(harness.Command{Kind: harness.Configure})
	}
	return lanes
}

// A user sends commands at random, each after the answer to the last.
type user struct {
	*World
	*Lane
	name string
	dice *rand.Rand
}

func (u *user) work() {
	for i := range 2 + u.dice.IntN(6) {
		time.Sleep(upTo(u.dice, 20*time.Second))
		name, idle := fmt.Sprintf("%sm%d", u.name, i), i == 0 || !u.Status().Running
		if u.lasts() && i > 0 && u.dice.IntN(3) > 0 {
			u.meddle(name + "s")
			u.insist(u.tend(name+"t", idle))
			time.Sleep(upTo(u.dice, 5*time.Second))
			idle = !u.Status().Running
		}
		if u.options.Private && i > 0 && idle && u.dice.IntN(2) == 0 {
			u.insist(u.rewind(name+"r", false))
		}
		u.insist(u.command(name, idle))
	}
}

// insist repeats a command that met a full store, and so may yet be stored, until the user knows.
func (u *user) insist(cmd harness.Command) {
	for reply := u.Send(cmd); errors.Is(reply.Err(), session.ErrFull); reply = u.Send(cmd) {
		time.Sleep(time.Second)
	}
}

func (u *user) command(name string, idle bool) harness.Command {
	cmd := harness.Command{ID: name, Kind: harness.Prompt, Messages: u.Message(name, u.script(0)...)}
	switch luck, waiting := u.dice.IntN(10), u.Status().Approvals; {
	case len(waiting) > 0 && luck > 2:
		cmd.Kind, cmd.Messages = oneOf(u.dice, harness.Approve, harness.Approve, harness.Deny), nil
		cmd.Approval = oneOf(u.dice, waiting...).ID
	case idle && luck < 8, luck == 0:
		cmd.Settings = harness.Settings{
			ToolExecution: oneOf(u.dice, tool.Parallel, tool.Parallel, tool.Sequential),
			SteeringMode:  oneOf(u.dice, loop.OneAtATime, loop.All),
			Ask:           oneOf(u.dice, nil, nil, nil, &harness.Choice{}, &harness.Choice{Names: []string{Never, Prepared}}),
			Fallbacks:     oneOf(u.dice, nil, &[]string{"scripted/other"}),
			Retries:       oneOf(u.dice, nil, new(0), new(3)),
		}
		if u.lasts() {
			u.equip(&cmd.Settings)
		}
	case luck < 3:
		cmd.Kind, cmd.Messages = harness.Abort, nil
	default:
		cmd.Kind, cmd.Queue = harness.Enqueue, oneOf(u.dice, loop.Steering, loop.FollowUp)
	}
	return cmd
}

func (u *user) script(depth int) []Turn {
	turns := make([]Turn, u.dice.IntN(3))
	for i := range turns {
		turn := &turns[i]
		*turn = randomTurn(u.dice)
		for range 1 + u.dice.IntN(3) {
			turn.Calls = append(turn.Calls, Call{
				Tool: oneOf(u.dice, Never, Never, Safe, Safe, Prepared), Takes: upTo(u.dice, 30*time.Second), Panics: u.dice.IntN(30) == 0,
			})
		}
		if u.lasts() {
			u.enlarge(turn, depth)
		}
	}
	return turns
}

func randomTurn(dice *rand.Rand) (turn Turn) {
	turn.Takes, turn.Panics = upTo(dice, 8*time.Second), dice.IntN(50) == 0
	for dice.IntN(6) == 0 {
		turn.Failures = append(turn.Failures, llm.Error{
			Kind: oneOf(dice, llm.ErrorOverloaded, llm.ErrorRateLimit, llm.ErrorServer, llm.ErrorAuth), Message: "refused",
			RetryAfter: oneOf(dice, 0, 0, 0, 70*time.Second),
		})
	}
	if dice.IntN(6) == 0 {
		turn.Defers, turn.Outages = 1+upTo(dice, 30*time.Second), oneOf(dice, nil, nil, []llm.Error{{Kind: llm.ErrorServer}})
	}
	return turn
}

// runQueued approves calls and resumes a lane until it has consumed all that it was sent.
func runQueued(w *World, lane *Lane) {
	for {
		w.Rest()
		status := lane.Status()
		if len(status.Approvals) > 0 {
			if reply := lane.Answer(harness.Approve, status.Approvals[0].ID, ""); reply.Err() != nil {
				w.t.Fatalf("approve a call that waits: %v", reply.Err())
			}
			continue
		}
		if status.Running || len(status.Steering)+len(status.FollowUps) == 0 {
			return
		}
		if reply := lane.Send(harness.Command{Kind: harness.Resume, Settings: harness.Settings{Budget: new(0.0)}}); !reply.Running {
			w.t.Fatalf("resume with messages queued: reply = %+v, want a run", reply)
		}
	}
}

// think is the time that a hook takes, and reports whether it was left to finish.
func think(ctx context.Context, dice *rand.Rand) bool {
	finished := sleep(ctx, upTo(dice, 2*time.Second))
	// A hook that returned at once when cancelled would race its owner, which no seed can repeat.
	time.Sleep(time.Duration(1 + dice.Int64N(int64(time.Millisecond))))
	return finished
}

// slowHooks take their time, so that owners die inside them, and a few fail.
func slowHooks(seed uint64) *loop.Hooks {
	unlucky := func(ctx context.Context, question string) bool {
		dice := diceFor(seed, question)
		return think(ctx, dice) && dice.IntN(30) == 0
	}
	return &loop.Hooks{
		BeforeToolCall: func(ctx context.Context, call loop.ToolCall) (loop.Verdict, error) {
			if unlucky(ctx, "before "+callOf(call.Args).Name) {
				panic("the hook has a bug")
			}
			return loop.Verdict{}, nil
		},
		AfterToolCall: func(ctx context.Context, call loop.ToolCall, result tool.Result) (tool.Result, error) {
			// It never fails, since that would replace the result whose way the judge follows.
			unlucky(ctx, "after "+callOf(call.Args).Name)
			return result, nil
		},
		FinishTurn: func(ctx context.Context, turn loop.Turn) (loop.Decision, error) {
			if unlucky(ctx, "finish "+turn.Reply.Text()) {
				return "", errors.New("the hook fails")
			}
			return "", nil
		},
	}
}
