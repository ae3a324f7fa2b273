//go:build unix

package fleettest

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/events"
)

var (
	faultsFlag = flag.Int("faults", 14, "how many faults TestChaos causes")
	seedFlag   = flag.Uint64("seed", 0, "seed of the faults and the load of TestChaos (default random)")
)

const (
	chaosUsers = 24
	// Faults begin up to maxFaultGap apart, and last up to maxFaultLife, so they overlap.
	maxFaultGap  = 2500 * time.Millisecond
	maxFaultLife = 9 * time.Second
)

// chaosTimers are shorter than a fault can last, so that frozen processes are given up and then return.
var chaosTimers = timers{heartbeat: time.Second, silence: 6 * time.Second}

// TestChaos is repeatable in its choices, but not in the timing of real processes.
func TestChaos(t *testing.T) {
	runChaos(t, startCluster, *faultsFlag, false)
}

func TestChaosOnOneServer(t *testing.T) {
	runChaos(t, layouts["one server"], *faultsFlag/2, false)
}

// While workers are struck, any call may rightly be interrupted. Here none may.
func TestFaultsOfOrchestratorsAloneInterruptNothing(t *testing.T) {
	if v := runChaos(t, startCluster, 6, true); v.Interrupted > 0 {
		t.Errorf("%d calls were interrupted, want none", v.Interrupted)
	}
}

func runChaos(t *testing.T, layout func(testing.TB) *servers, faults int, onlyOwners bool) verdict {
	parallel(t)
	seed := cmp.Or(*seedFlag, rand.Uint64())
	t.Logf("-seed %d", seed)
	f := busyFleet(t, layout(t), chaosTimers, seed)
	c := &chaos{fleet: f, random: rand.New(rand.NewPCG(seed, 0)), struck: map[*node]bool{}, counts: map[string]int{}}
	for range 3 {
		c.services = append(c.services, f.orchestrator().start())
		if executors := []*node{f.gateway().start(), f.worker().start(), f.keeper().start()}; !onlyOwners {
			c.services = append(c.services, executors...)
		}
	}
	users := startLoad(f, seed, chaosUsers, chaosUsers/2, true)
	testbed.Eventually(t, "the load runs", func() bool { return users.runs() > 0 })

	began := time.Now()
	for n := 1; n <= faults && !t.Failed(); n++ {
		for c.wait(c.upTo(maxFaultGap)); !c.strike(n); {
			c.wait(maxFaultGap / 10)
		}
		if n%100 == 0 {
			t.Logf("%d faults and %d runs in %v", n, users.runs(), time.Since(began).Round(time.Second))
		}
	}
	for _, fault := range c.faults {
		fault.heal()
	}
	users.finish(testbed.Patience)
	for _, n := range slices.Concat(c.services, f.nats.nodes) {
		c.wantAlive(n)
	}
	t.Logf("faults: %v", c.counts)
	t.Logf("runs: %v; takeovers: %d; retries: %d; late results: %d",
		users.outcomes, users.seen[events.Takeover], users.seen[events.Retry], users.seen[events.LateResult])
	v := users.judge()
	if t.Logf("%+v", v); v.Files == 0 {
		t.Error("no call changed a private workspace")
	}
	return v
}

type chaos struct {
	*fleet
	random   *rand.Rand
	services []*node
	faults   []fault
	struck   map[*node]bool
	counts   map[string]int
}

type fault struct {
	ends time.Time
	heal func()
}

func (c *chaos) upTo(limit time.Duration) time.Duration {
	return time.Duration(c.random.Int64N(int64(limit)))
}

// wait heals the faults whose time is up meanwhile.
func (c *chaos) wait(d time.Duration) {
	for until := time.Now().Add(d); time.Now().Before(until); time.Sleep(20 * time.Millisecond) {
		c.faults = slices.DeleteFunc(c.faults, func(f fault) bool {
			due := time.Now().After(f.ends)
			if due {
				f.heal()
			}
			return due
		})
	}
}

// strike causes the nth fault, unless it chooses a process that has one already.
// One in seven hits a server: with more, there would hardly ever be a leader, and so little to judge. Another one in seven loses a disk.
func (c *chaos) strike(n int) bool {
	target, kind := c.services[c.random.IntN(len(c.services))], []string{"kill", "freeze"}[c.random.IntN(2)]
	what, life := target.name, c.upTo(maxFaultLife)
	if keepers := slices.DeleteFunc(slices.Clone(c.services), func(n *node) bool { return n.disk == "" }); n%7 == 2 && len(keepers) > 0 {
		target, kind, what = keepers[c.random.IntN(len(keepers))], "lose", "disk"
	}
	if n%7 == 0 {
		kinds := []string{"kill", "freeze"}
		if c.nats.network != nil {
			kinds = append(kinds, "isolate", "cut one route of")
		}
		target, kind, what = c.nats.nodes[c.random.IntN(len(c.nats.nodes))], kinds[c.random.IntN(len(kinds))], "server"
		part := c.random.IntN(shard.Parts)
		if stream := []string{wire.LogStream(part), fmt.Sprint("PINION_CLAIMS_", part), "PINION_WAKES", "PINION_TOOLS", ""}[c.random.IntN(5)]; stream != "" {
			if leader := c.leader(stream); leader != nil {
				target, what = leader, "leader"
			}
		}
	}
	if c.struck[target] {
		return false
	}
	c.wantAlive(target)
	var heal func()
	switch kind {
	case "kill":
		target.Kill()
		heal = target.launch
	case "lose":
		c.lose(target)
		heal = target.launch
	case "freeze":
		target.freeze()
		heal = target.thaw
	case "isolate":
		heal = c.nats.network.cut(target.name, serverNames...)
	default:
		next := c.nats.nodes[(slices.Index(c.nats.nodes, target)+1)%3]
		heal = c.nats.network.cut(target.name, next.name)
	}
	if what == "server" || what == "leader" {
		c.Logf("%s %s %s %s for %v", time.Now().Format(time.TimeOnly), kind, what, target.name, life.Round(time.Millisecond))
	}
	c.counts[kind+" "+what]++
	c.struck[target] = true
	c.faults = append(c.faults, fault{ends: time.Now().Add(life), heal: func() { heal(); delete(c.struck, target) }})
	return true
}

// leader returns nil if the stream has none just now.
func (c *chaos) leader(name string) *node {
	ctx, cancel := context.WithTimeout(c.Context(), 300*time.Millisecond)
	defer cancel()
	if stream, err := c.admin.JS.Stream(ctx, name); err == nil && stream.CachedInfo().Cluster != nil {
		for _, n := range c.nats.nodes {
			if n.name == stream.CachedInfo().Cluster.Leader {
				return n
			}
		}
	}
	return nil
}

func (c *chaos) wantAlive(n *node) {
	if n.Exited() {
		text := n.Stderr.String()
		c.Errorf("%s ended by itself with status %d: %s", n.name, n.Wait(), text[max(0, len(text)-2000):])
	}
}
