package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
)

// price adds up without rounding.
const price = 0.25

// lasting makes a World whose sessions outgrow their window, branch, and have subagents.
func lasting(options Options, dice *rand.Rand) Options {
	options.Window, options.Listed, options.Cost = oneOf(dice, 2000, 2000, 8000), dice.IntN(2) == 0, new(price)
	options.Agents = harness.Agents{
		"bold":    {Settings: harness.Settings{System: new("Ask nobody."), Ask: &harness.Choice{}}},
		"thrifty": {Settings: harness.Settings{Budget: new(2 * price)}},
	}
	options.Summaries = func(name string) Turn {
		dice := diceFor(options.Seed, name)
		turn := randomTurn(dice)
		turn.Empty, turn.CutOff = dice.IntN(12) == 0, dice.IntN(12) == 0
		return turn
	}
	if dice.IntN(4) == 0 {
		options.Summarize = slowSummaryHook(options.Seed)
	}
	return options
}

func slowSummaryHook(seed uint64) harness.SummaryHook {
	return func(ctx context.Context, request harness.SummaryRequest) (harness.SummaryAnswer, error) {
		dice := diceFor(seed, fmt.Sprint(request.Trigger, request.Previous, len(request.Messages)))
		think(ctx, dice)
		if dice.IntN(8) == 0 {
			return harness.SummaryAnswer{}, errors.New("the hook fails")
		}
		return oneOf(dice, harness.SummaryAnswer{}, harness.SummaryAnswer{Summary: "hooked"}, harness.SummaryAnswer{Decline: dice.IntN(2) == 0}), nil
	}
}

func (u *user) lasts() bool { return u.options.Window > 0 }

// branchOff works on a lane that starts wherever the session has got to, if the user turns up at all.
func (u *user) branchOff() {
	if u.dice.IntN(2) == 0 {
		time.Sleep(upTo(u.dice, time.Minute))
		u.insist(harness.Command{ID: "open", Kind: oneOf(u.dice, harness.OpenLane, harness.Configure), Entry: u.anyEntry()})
		u.work()
	}
}

// meddle aborts or steers one of the lane's running subagents, if it has any.
func (u *user) meddle(name string) {
	children := read(u.World, func() (running []*trail) {
		for _, t := range u.history(u.Session).trails {
			if t.running && t.parent != nil && t.parent.name == u.Name {
				running = append(running, t)
			}
		}
		slices.SortFunc(running, func(a, b *trail) int { return cmp.Compare(a.branch, b.branch) })
		return running
	})
	if len(children) > 0 {
		meddler := &user{World: u.World, Lane: u.World.Lane(u.Session, oneOf(u.dice, children...).name)}
		meddler.insist(oneOf(u.dice,
			harness.Command{ID: name, Kind: harness.Abort},
			harness.Command{ID: name, Kind: harness.Enqueue, Queue: loop.Steering, Messages: u.Message(name, u.script(1)...)}))
	}
}

// tend returns a command that is about the session itself.
func (u *user) tend(name string, idle bool) harness.Command {
	cmd := harness.Command{ID: name}
	switch luck := u.dice.IntN(10); {
	case luck == 0:
		cmd.Kind = harness.Resume
	case luck == 1:
		cmd.Kind, cmd.CustomType = harness.AddEntry, "note"
	case luck == 2, luck > 4 && !idle:
		cmd.Kind, cmd.Fact = harness.SetFact, oneOf(u.dice,
			session.Fact{Kind: session.FactName}, session.Fact{Kind: session.FactLabel, Key: u.anyEntry()}, session.Fact{Kind: session.FactValue, Key: "k"})
		cmd.Fact.Value = oneOf(u.dice, "", `"`+name+`"`, `"`+name+`"`)
	case luck%2 == 0:
		cmd.Kind = harness.Compact
	default:
		return u.rewind(name, u.dice.IntN(3) > 0)
	}
	return cmd
}

// rewind keeps the files on one lane always, and on the others never, since its events do not say which was asked for.
func (u *user) rewind(name string, summarize bool) harness.Command {
	return harness.Command{ID: name, Kind: harness.Rewind, Entry: u.anyEntry(), Summarize: summarize, KeepFiles: u.Name == "late"}
}

// anyEntry may be another lane's, between two results, or the place before every root.
func (u *user) anyEntry() string { return oneOf(u.dice, append(u.Entries(), session.Entry{})...).ID }

func (u *user) equip(settings *harness.Settings) {
	settings.Subagents = anyAgent
	settings.ContextWindow = oneOf(u.dice, nil, nil, new(0), new(1500))
	settings.Budget = oneOf(u.dice, new(0.0), new(0.0), new(price*float64(1+u.dice.IntN(8))))
	if u.dice.IntN(10) == 0 {
		settings.Ask = &harness.Choice{All: true}
	}
}

// enlarge gives some calls results of up to twice the window, and hands others to subagents, even deeper than is allowed.
func (u *user) enlarge(turn *Turn, depth int) {
	if u.dice.IntN(15) == 0 {
		turn.Failures = append(turn.Failures, llm.Error{Kind: llm.ErrorContextOverflow}, llm.Error{Kind: llm.ErrorContextOverflow})
	}
	for i := range turn.Calls {
		if call := &turn.Calls[i]; depth < 3 && u.dice.IntN(5) == 0 {
			call.Tool, call.Agent, call.Script = harness.SubagentTool, oneOf(u.dice, "", "bold", "thrifty"), u.script(depth+1)
		} else {
			call.Padding = u.dice.IntN(8 * u.options.Window >> u.dice.IntN(5))
		}
	}
}
