//go:build unix

package fleettest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/schema"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

// A tail is the command pinion events --json.
type tail struct {
	*testbed.Process
	f *fleet
}

func (f *fleet) tail(args ...string) tail {
	return tail{f: f, Process: testbed.Start(f, testbed.Command{
		Path: testbed.Program(f, "pinion"), Env: []string{"PINION_NATS_PASSWORD=" + passwords["client"]},
		Args: append([]string{"--nats", f.nats.url(), "--nats-user", "client", "events", "--json"}, args...),
	})}
}

// printed returns the events so far, and the cursor after them.
func (t tail) printed() (seen story, cursor string) {
	t.f.Helper()
	for line := range bytes.Lines([]byte(t.Stdout.String())) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		var place struct{ Cursor string }
		e, err := events.Unmarshal(line)
		t.f.must(err)
		t.f.must(json.Unmarshal(line, &place))
		t.f.must(schema.CheckEvent(line))
		seen, cursor = append(seen, e), place.Cursor
	}
	return seen, cursor
}

// through returns what has been printed, once that has the last event that a session has stored.
func (t tail) through(id string) story {
	t.f.Helper()
	stored := t.f.allStored(id)
	t.Await(`"id":"` + stored[len(stored)-1].ID() + `"`)
	testbed.Eventually(t.f, "the line is whole", func() bool { return strings.HasSuffix(t.Stdout.String(), "\n") })
	seen, _ := t.printed()
	return seen
}

func (f *fleet) allStored(id string) (stored story) {
	f.Helper()
	f.must(session.New(f.client.Store(), id).CatchUp(f.patience(), func(e events.Event) { stored = append(stored, e) }))
	return stored
}

// wantStoredOnce checks that seen has each durable event of a session from the one after the given sequence, once, whole and in order.
func (f *fleet) wantStoredOnce(seen story, id string, after uint64) {
	f.Helper()
	seen = slices.DeleteFunc(slices.Clone(seen), func(e events.Event) bool { return e.Session != id || e.Sequence == 0 })
	want := f.allStored(id)[after:]
	if !slices.EqualFunc(seen, want, func(a, b events.Event) bool { return a.ID() == b.ID() && a.Type == b.Type && toJSON(a) == toJSON(b) }) {
		f.Errorf("session %s was shown as\n%s\nwhich differs from its log\n%s", id, seen.outline(), want.outline())
	}
}

// streamed adds up the transient events of a session's first attempt that has any.
func (s story) streamed(id string) (text string) {
	var first string
	for _, e := range s {
		if first == "" && e.Session == id && e.Type.Transient() {
			first = e.EffectID
		}
		if e.Session != id || !e.Type.Transient() || e.EffectID != first {
			continue
		}
		if text += e.Text; e.Delta != nil {
			text += e.Delta.Text
		}
	}
	return text
}

func TestWatchersMissAndRepeatNothingAcrossKills(t *testing.T) {
	parallel(t)
	f, orchestrator, _, _ := oneOfEach(t, patient)
	one, all := f.tail("command", "--from", "start"), f.tail("--from", "start")
	f.prompt("command", callGated("bash", "command"))
	f.prompt("reply", hold)
	f.awaitHeld(1)
	one.Await(`"text":"` + earlyOutput)
	all.Await(firstHalf)

	// Those who join under the next owner get text that only the last one was sent.
	orchestrator.Kill()
	orchestrator.start()
	joiners := map[string]tail{"command": f.tail("command"), "reply": f.tail("reply"), "": f.tail()}
	for id, text := range map[string]string{"command": `"text":"` + earlyOutput, "reply": firstHalf} {
		joiners[id].Await(text)
		joiners[""].Await(text)
	}
	// These two die, and go on from their cursors when all is over.
	quitters := []tail{f.tail("command", "--from", "start"), f.tail("--from", "start")}
	for _, quitter := range quitters {
		quitter.Await(`"text":"` + earlyOutput)
		quitter.Kill()
	}

	server := f.nats.nodes[0]
	server.Kill()
	f.open("command")
	close(f.model.release)
	server.start()
	if len(f.wantRealResult("command").of(events.Takeover)) == 0 {
		t.Error("there was no takeover")
	}
	f.finished("reply", wholeReply)

	f.wantStoredOnce(one.through("command"), "command", 0)
	for id, whole := range map[string]string{"command": earlyOutput + "\n" + realResult + "\n", "reply": wholeReply} {
		f.wantStoredOnce(all.through(id), id, 0)
		for _, joiner := range []tail{joiners[id], joiners[""]} {
			seen := joiner.through(id)
			snapshot := seen[slices.IndexFunc(seen, func(e events.Event) bool { return e.Session == id })]
			f.wantStoredOnce(seen, id, snapshot.After)
			if text := seen.streamed(id); text == "" || !strings.HasPrefix(whole, text) {
				t.Errorf("a joiner of session %s was streamed %q, want the start of %q", id, text, whole)
			}
		}
	}
	for i, args := range [][]string{{"command"}, nil} {
		before, cursor := quitters[i].printed()
		f.wantStoredOnce(append(before, f.tail(append(args, "--from", cursor)...).through("command")...), "command", 0)
	}
}

func TestStoppedWatchersHoldNoRunUpAndCatchUp(t *testing.T) {
	parallel(t)
	f := newFleet(t, startServer(t, shippedConfig), patient)
	f.orchestrator().start()
	f.gateway().start()
	f.testWorker().start()
	f.ask("s", "hello")
	bare, err := f.dial("client").SubscribeSync("agent.events.s.main.tool_execution_end")
	f.must(err)
	stopped := []tail{f.tail("s", "--from", "start"), f.tail("--from", "start")}
	for _, watcher := range stopped {
		watcher.through("s")
		watcher.Signal(syscall.SIGSTOP)
	}

	// That is several times what a watcher keeps, and no message can hold a result.
	const calls, size = 3, 1_100_000
	f.send("s", client.Command{Kind: harness.Configure, Settings: client.Settings{ContextWindow: new(10_000_000)}})
	f.ask("s", strings.Repeat(call("repeat", object{"text": "x", "times": size, "after": "true"})+"\n", calls))
	for _, watcher := range stopped {
		watcher.Signal(syscall.SIGCONT)
		f.wantStoredOnce(watcher.through("s"), "s", 0)
	}

	msg, err := bare.NextMsg(testbed.Patience)
	f.must(err)
	var cut struct{ DataRef string }
	var sequence uint64
	f.must(json.Unmarshal(msg.Data, &cut))
	if _, err := fmt.Sscanf(cut.DataRef, "/sessions/s/events/%d", &sequence); err != nil {
		t.Fatalf("%.400s does not say where the rest is: %v", msg.Data, err)
	}
	if whole := f.tail("s", "--from", fmt.Sprint(sequence-1)).through("s")[0]; whole.Result == nil || len(whole.Result.Text()) != size {
		t.Errorf("%s is a %s without the whole result", cut.DataRef, whole.Type)
	}
}

// BenchmarkWatchers has 1,000 watchers, each with a connection, follow the runs of one session.
// It fails unless each gets every durable event, once and in order.
func BenchmarkWatchers(b *testing.B) {
	const watchers = 1000
	f, _, _, _ := oneOfEach(b, timers{})
	ctx, cancel := context.WithCancel(b.Context())
	var watching, joined sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	// Each watcher sends the sequence of each agent_end, or zero if it fails.
	ends := make(chan uint64, watchers)
	joined.Add(watchers)
	for range watchers {
		c, join := client.New(f.dial("client")), sync.OnceFunc(joined.Done)
		watching.Go(func() {
			var sequence uint64
			for u, err := range c.Watch(ctx, "s", client.FromSnapshot) {
				switch join(); {
				case ctx.Err() != nil:
					return
				case err != nil, u.Sequence != 0 && u.Sequence != sequence+1:
					b.Errorf("event %d follows %d: %v", u.Sequence, sequence, err)
					ends <- 0
					return
				case u.Type == events.AgentEnd:
					ends <- u.Sequence
				}
				sequence = max(sequence, u.Sequence)
			}
		})
	}
	joined.Wait()

	var last uint64
	var worstLag time.Duration
	for b.Loop() {
		for e, err := range f.client.Session("s").Run(ctx, promptOf(call("bash", object{"command": "seq 100"}))) {
			f.must(err)
			last = e.Sequence
		}
		ended := time.Now()
		for range watchers {
			select {
			case end := <-ends:
				if end != last {
					b.Fatalf("a watcher ends at event %d, and the run at %d", end, last)
				}
			case <-time.After(testbed.Patience):
				b.Fatal("a watcher has not got to the end of the run")
			}
		}
		worstLag = max(worstLag, time.Since(ended))
	}
	b.ReportMetric(float64(last), "events/watcher")
	b.ReportMetric(float64(last*watchers)/b.Elapsed().Seconds(), "deliveries/s")
	b.ReportMetric(worstLag.Seconds(), "worst-lag-s")
}
