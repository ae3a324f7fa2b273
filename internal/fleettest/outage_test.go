//go:build unix

package fleettest

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
)

// inFlight starts two tools and a reply. early ends one of the tools, and rest ends
// the others, and checks that nothing was interrupted and that new work runs.
func (f *fleet) inFlight() (early, rest func()) {
	f.prompt("early", callGated("bash", "early"))
	f.prompt("late", callGated("bash", "late"))
	f.prompt("model", hold)
	f.awaitStarts("early", 1)
	f.awaitStarts("late", 1)
	f.awaitHeld(1)
	f.awaitGatewaysReport("model")
	return func() { f.open("early") }, func() {
		f.Helper()
		f.wantRealResult("early")
		f.open("new")
		f.ask("new", callGated("bash", "new"))
		f.wantRealResult("new")
		f.open("late")
		close(f.model.release)
		f.wantRealResult("late")
		f.wantWholeReply("model")
	}
}

// awaitGatewaysReport waits until a session's owner knows that its request has started.
// Until then a gateway has only three heartbeats to be heard, which is less than it takes to change servers.
func (f *fleet) awaitGatewaysReport(id string) {
	f.Helper()
	reports, err := f.admin.NC.SubscribeSync(wire.ReportSubject(id, effect.Model))
	f.must(err)
	_, err = reports.NextMsgWithContext(f.patience())
	f.must(errors.Join(err, reports.Unsubscribe()))
}

func TestNobodyIsBlamedForALoneServersAbsence(t *testing.T) {
	parallel(t)
	outages := map[string]struct{ begin, end func(*node) }{
		"restarted": {func(n *node) { n.Kill() }, func(n *node) { n.start() }},
		"frozen":    {(*node).freeze, (*node).thaw},
	}
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, _, _, _ := oneOfEach(t, impatient)
			early, rest := f.inFlight()
			outage.begin(f.nats.nodes[0])
			early()
			time.Sleep(2 * impatient.silence)
			outage.end(f.nats.nodes[0])
			rest()
		})
	}
}

func TestServicesStartBeforeNATS(t *testing.T) {
	parallel(t)
	f := newFleet(t, startServer(t, shippedConfig), patient)
	f.nats.nodes[0].Kill()
	for _, n := range []*node{f.worker(), f.gateway(), f.orchestrator()} {
		n.launch()
		n.Await("waiting for NATS")
	}
	f.nats.nodes[0].start()
	f.open("s")
	f.ask("s", callGated("bash", "s"))
	f.wantRealResult("s")
}

// The timers are the defaults, which are meant to outlast an election. The server never returns.
func TestClusterGoesOnWithoutTheLogsLeader(t *testing.T) {
	parallel(t)
	faults := map[string]func(*fleet, *node){
		"killed":  func(_ *fleet, n *node) { n.Kill() },
		"frozen":  func(_ *fleet, n *node) { n.freeze() },
		"cut off": func(f *fleet, n *node) { f.nats.network.cut(n.name, serverNames...) },
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, startCluster(t), timers{})
			first := f.orchestrator().start()
			leader := f.leaderOf(wire.LogStreamOf("early"))
			first.Kill()
			// The owner stays with the majority, where it goes on listening for executors that are not.
			other := (leader + 1) % 3
			f.connectVia(other)
			f.via(other, f.orchestrator()).start()
			f.via(leader, f.gateway()).start()
			f.via(leader, f.worker()).start()
			early, rest := f.inFlight()

			fault(f, f.nats.nodes[leader])
			early()
			time.Sleep(effect.DefaultSilence + effect.DefaultHeartbeat)
			rest()
		})
	}
}

func TestExecutorsFindAWayAroundOneCutRoute(t *testing.T) {
	parallel(t)
	f := newFleet(t, startCluster(t), timers{})
	f.connectVia(0)
	f.via(0, f.orchestrator()).start()
	f.via(1, f.gateway()).start()
	f.via(1, f.worker()).start()
	early, rest := f.inFlight()
	heal := f.nats.network.cut("nats0", "nats1")
	early()
	time.Sleep(effect.DefaultSilence + 3*effect.DefaultHeartbeat)
	// Two servers that cannot hear each other take the lead from one another by turns, so
	// JetStream may take no writes until the route is back. Nothing may be given up meanwhile.
	heal()
	rest()
}

// The clients are given only that server's URL.
func TestClientLeavesAServerThatIsCutOff(t *testing.T) {
	parallel(t)
	f := newFleet(t, startCluster(t), timers{})
	f.connectVia(0)
	for _, n := range []*node{f.orchestrator(), f.gateway(), f.worker()} {
		f.via(1, n).start()
	}
	f.ask("s", "before")
	watcher := client.New(testbed.Dial(t, strings.Replace(f.nats.urls[0], "//", "//client:"+passwords["client"]+"@", 1)))
	f.nats.network.cut("nats0", serverNames...)
	prompter := f.attach("t", "after")
	for e, err := range watcher.Watch(f.patience(), "t", client.FromStart) {
		if f.must(err); e.Type == events.AgentEnd {
			break
		}
	}
	if end := prompter.await(events.AgentEnd).of(events.AgentEnd)[0]; end.Message.Text() != "after" {
		t.Errorf("the run ended with %+v, want the answer", end.Message)
	}
}

func TestClusterSurvivesTheLossOfAllServers(t *testing.T) {
	parallel(t)
	f := newFleet(t, startCluster(t), timers{})
	f.orchestrator().start()
	f.gateway().start()
	f.worker().start()
	early, rest := f.inFlight()
	for _, n := range f.nats.nodes {
		n.Kill()
	}
	early()
	for _, n := range f.nats.nodes {
		n.start()
	}
	rest()
}

// replicas returns the numbers of replicas that the streams have, without repeats.
func (f *fleet) replicas() (counts []int) {
	testbed.Eventually(f, "the streams are listed", func() bool {
		counts = nil
		list := f.admin.JS.ListStreams(f.Context())
		for info := range list.Info() {
			counts = append(counts, info.Config.Replicas)
		}
		return list.Err() == nil
	})
	slices.Sort(counts)
	return slices.Compact(counts)
}

func TestReplicasFollowTheCluster(t *testing.T) {
	parallel(t)
	alone, _, _, _ := oneOfEach(t, patient)
	if got := alone.replicas(); !slices.Equal(got, []int{1}) {
		t.Errorf("on one server, streams have %v replicas, want 1", got)
	}

	f := newFleet(t, startCluster(t), patient)
	f.gateway().start()
	f.worker().start()
	single := f.orchestrator("--replicas", "1").start()
	f.ask("s", call("bash", object{"command": "true"}))
	if got := f.replicas(); !slices.Equal(got, []int{1}) {
		t.Errorf("with --replicas 1, streams have %v replicas", got)
	}
	single.Kill()
	f.orchestrator().start()
	if got := f.replicas(); !slices.Equal(got, []int{3}) {
		t.Errorf("in a cluster, streams have %v replicas, want 3", got)
	}
	testbed.Eventually(t, "the queue of wakes has two followers", func() bool {
		consumer, err := f.admin.JS.Consumer(f.Context(), "PINION_WAKES", "orchestrators")
		return err == nil && len(consumer.CachedInfo().Cluster.Replicas) == 2
	})
	f.ask("s", call("bash", object{"command": "true"}))
}
