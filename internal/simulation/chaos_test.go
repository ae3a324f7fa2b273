package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/tool"
)

// simulate runs the story that a seed stands for: users at work while things go wrong, and then peace.
func simulate(t *testing.T, seed uint64, trace bool) (world *World) {
	dice := diceFor(seed, "story")
	options := Options{Seed: seed, Trace: trace, Latency: oneOf(dice, time.Millisecond, 10*time.Millisecond, 60*time.Millisecond)}
	if dice.IntN(3) == 0 {
		options.Hooks = slowHooks(seed)
	}
	if dice.IntN(2) == 0 {
		options = lasting(options, dice)
	}
	options.Private = dice.IntN(3) == 0
	Run(t, options, func(t *testing.T, w *World) {
		if world = w; options.Private {
			w.SetTools(fileTools(dice)...)
		}
		c := &chaos{World: w, dice: dice, replicas: 1 + dice.IntN(3)}
		c.replenish()

		var users sync.WaitGroup
		lanes := c.openLanes()
		for i := range len(lanes) + dice.IntN(2) {
			u := &user{World: w, Lane: lanes[i%len(lanes)], name: fmt.Sprint("u", i), dice: w.Dice(fmt.Sprint("user", i))}
			users.Go(u.work)
		}
		if options.Window > 0 {
			lanes = append(lanes, c.Lane("s1", "late"))
			u := &user{World: w, Lane: lanes[len(lanes)-1], name: "late", dice: w.Dice("late user")}
			users.Go(u.branchOff)
		}
		climate := oneOf(dice, climates...)
		if options.Private && dice.IntN(2) == 0 {
			climate = append(slices.Clone(climate), diskFaults, diskFaults)
		}
		c.rage(climate)
		users.Wait()
		for _, lane := range lanes {
			runQueued(w, lane)
		}
	})
	return world
}

// fileTools always has one that changes files and must not be repeated.
func fileTools(dice *rand.Rand) []tool.Spec {
	tools := slices.Clone(specs)
	for i := range tools {
		if tools[i].Files = tool.ChangesFiles; tools[i].Name != Never {
			tools[i].Files = oneOf(dice, tool.ChangesFiles, tool.ReadsFiles, "")
		}
	}
	return tools
}

// chaos decides what goes wrong.
type chaos struct {
	*World
	dice     *rand.Rand
	replicas int
}

// The milder climates matter most, because in them the judge excuses no interrupted call and no repeated request.
var (
	orchestratorFaults = []func(*chaos){
		func(c *chaos) { c.victim(Orchestrator).Kill() },
		func(c *chaos) { c.victim(Orchestrator).Freeze(c.duration()) },
		func(c *chaos) { c.victim(Orchestrator).Cut(c.duration()) },
		// This one is back so soon after its lease that it has no reason to suspect a successor.
		func(c *chaos) { c.victim(Orchestrator).Cut(effect.DefaultLease + upTo(c.dice, time.Second)) },
		func(c *chaos) { c.victim(Orchestrator).Drain() },
		func(c *chaos) {
			c.trap(Commit, Commit, Dispatch, Withdraw, Offer, Grant, Confirm, Reply, Release, Unpark, Timer, Ring)
		},
		func(c *chaos) { c.trap(Commit, Confirm) },
		func(c *chaos) {
			c.SetWeather(Weather{Loss: c.chance(), Double: c.chance(), Late: c.chance(), Only: Commit})
		},
	}
	routineFaults = append([]func(*chaos){
		func(c *chaos) { c.Outage(c.duration()) },
		func(c *chaos) { c.Election() },
		func(c *chaos) { c.executor().Drain() },
		func(c *chaos) { c.SetWeather(Weather{Double: c.chance()}) },
		func(c *chaos) { c.SetFull(c.dice.IntN(3) == 0) },
	}, orchestratorFaults...)
	executorFaults = []func(*chaos){
		func(c *chaos) { c.executor().Kill() },
		func(c *chaos) { c.executor().Freeze(c.duration()) },
		func(c *chaos) { c.executor().Cut(c.duration()) },
		func(c *chaos) { c.executor().Hurry() },
		func(c *chaos) { c.trap(Claim, Ack, Take, Sign, Result, Park) },
		func(c *chaos) { c.trap(Claim, Result) },
	}
	diskFaults = []func(*chaos){
		func(c *chaos) { c.victim(Worker).LoseDisk() },
		func(c *chaos) { c.victim(Worker).Kill() },
		func(c *chaos) { c.victim(Worker).Drain() },
		func(c *chaos) { c.victim(Worker).Freeze(effect.DefaultSilence + c.duration()) },
		func(c *chaos) { c.victim(Worker).Cut(effect.DefaultSilence + c.duration()) },
	}
	storms = []func(*chaos){
		func(c *chaos) { c.SetWeather(Weather{Loss: c.chance(), Double: c.chance(), Late: c.chance()}) },
		func(c *chaos) { c.SetWeather(Weather{Late: 3 * c.chance(), Double: c.chance(), Only: c.anyKind()}) },
		func(c *chaos) { c.SetWeather(Weather{Loss: 1, Only: c.anyKind()}) },
	}
	climates = [][][]func(*chaos){
		{orchestratorFaults},
		{routineFaults},
		{routineFaults, executorFaults, executorFaults},
		{routineFaults, executorFaults, storms},
	}
)

// rage brings faults, in bursts and with lulls, and then lets the network heal.
func (c *chaos) rage(climate [][]func(*chaos)) {
	for range 3 + c.dice.IntN(20) {
		time.Sleep(upTo(c.dice, 8*time.Second))
		oneOf(c.dice, oneOf(c.dice, climate...)...)(c)
		if c.dice.IntN(2) == 0 {
			c.replenish()
		}
	}
	time.Sleep(upTo(c.dice, 20*time.Second))
	c.locked(c.heal)
	c.replenish()
}

func (c *chaos) replenish() {
	for _, role := range []Role{Orchestrator, Worker, Gateway} {
		for n := len(c.Serving(role)); n < c.replicas; n++ {
			c.Start(role)
		}
	}
}

// victim prefers a process that has something in hand.
func (c *chaos) victim(role Role) *Process {
	serving := c.Serving(role)
	if len(serving) == 0 {
		return c.Start(role)
	}
	busy := read(c.World, func() []*Process {
		return slices.DeleteFunc(slices.Clone(serving), func(p *Process) bool { return p.jobs == 0 })
	})
	return oneOf(c.dice, slices.Concat(serving, busy, busy, busy)...)
}

func (c *chaos) executor() *Process { return c.victim(oneOf(c.dice, Worker, Worker, Gateway)) }

func (c *chaos) trap(kinds ...Kind) {
	c.Set(Trap{Kind: oneOf(c.dice, kinds...), N: 1 + c.dice.IntN(4), Harm: oneOf(c.dice, Fail, Crash, Pause), After: c.dice.IntN(2) == 0})
}

func (c *chaos) anyKind() Kind {
	return oneOf(c.dice, Commit, Dispatch, Withdraw, Offer, Grant, Confirm, Reply, Signal, Release, Renew, Unpark,
		Read, Question, Claim, Ack, Take, Sign, Result, Park, Command, Wake, Timer, Ring)
}

// duration is as likely to be shorter than a lease as longer than a silence.
func (c *chaos) duration() time.Duration {
	return time.Duration(c.dice.Int64N(int64(oneOf(c.dice, 2*time.Second, 10*time.Second, 40*time.Second))))
}

func (c *chaos) chance() float64 { return oneOf(c.dice, 0, 0.03, 0.1, 0.3) }

func oneOf[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

// upTo is as likely to be a hundredth of most as half of it, since races come at every scale.
func upTo(dice *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(dice.Int64N(int64(most >> dice.IntN(8))))
}
