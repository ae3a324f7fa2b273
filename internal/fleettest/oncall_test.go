//go:build unix

package fleettest

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

// A tended service has a config file, and serves its metrics.
type tended struct {
	*node
	f               *fleet
	config, address string
}

func (f *fleet) tend(n *node, config string) *tended {
	s := &tended{node: n, f: f, config: filepath.Join(f.TempDir(), "config.yaml"), address: freeAddress()}
	s.write(config)
	n.command.Args = append(n.command.Args, "--config", s.config, "--metrics-listen", s.address)
	n.start()
	return s
}

func (s *tended) write(config string) { s.f.must(os.WriteFile(s.config, []byte(config), 0o600)) }

func (s *tended) get(path string) string {
	request, err := http.NewRequestWithContext(s.f.Context(), http.MethodGet, "http://"+s.address+path, nil)
	s.f.must(err)
	response, err := http.DefaultClient.Do(request)
	s.f.must(err)
	defer response.Body.Close() //nolint:errcheck // It was only read.
	text, err := io.ReadAll(response.Body)
	s.f.must(err)
	return string(text)
}

func (s *tended) metric(series string) float64 { return metricIn(s.get("/metrics"), series) }

// metricIn is NaN for a series that is not there.
func metricIn(scrape, series string) float64 {
	for line := range strings.Lines(scrape) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), series+" "); found {
			number, _ := strconv.ParseFloat(value, 64)
			return number
		}
	}
	return math.NaN()
}

func (s *tended) awaitMetric(series string, wanted func(float64) bool) {
	s.f.Helper()
	testbed.Eventually(s.f, series+" is as wanted", func() bool {
		time.Sleep(50 * time.Millisecond) // A scrape is not free.
		return wanted(s.metric(series))
	})
}

func is(want float64) func(float64) bool     { return func(got float64) bool { return got == want } }
func above(least float64) func(float64) bool { return func(got float64) bool { return got > least } }

func oldest(kind harness.WaitKind) string {
	return fmt.Sprintf("pinion_oldest_wait_seconds{kind=%q}", kind)
}

func TestOldestWaitsOutliveTheOrchestratorAndEndWithTheirCauses(t *testing.T) {
	parallel(t)
	f := newFleet(t, startServer(t, shippedConfig), patient)
	o := f.tend(f.orchestrator(), "users: {default: {runs-at-once: 1}}")
	f.worker("--slots", "1").start()
	asking, lonely, first, second := promptOf(callGated("bash", "asking")), promptOf("hello"), promptOf(callGated("bash", "first")), promptOf("hello")
	asking.Settings.Ask, lonely.Settings.Pool, first.Identity.User, second.Identity.User = &harness.Choice{All: true}, "empty", "u1", "u1"
	f.send("asking", asking)
	o.awaitMetric(oldest(harness.WaitGateway), above(0))
	f.limitedGateway("concurrency: 1")
	asked, _ := f.awaitStored("asking", events.ApprovalRequest)
	f.ask("damaged", "hello")
	f.send("first", first)
	f.awaitStarts("first", 1)
	f.prompt("queued", callGated("bash", "queued"))
	f.awaitStored("queued", events.ToolExecutionStart)
	f.send("second", second)
	f.send("lonely", lonely)
	f.prompt("held", hold)
	f.awaitHeld(1)
	f.prompt("limited", "hello")
	f.store(wire.LogSubject("damaged"), []byte("garbage"))
	_, _ = f.client.Session("damaged").Send(f.patience(), promptOf("hello"))
	f.store(wire.LogSubject("newer"), newer)
	f.must(f.admin.Wake(f.patience(), "newer", 0))

	kinds := []harness.WaitKind{
		harness.WaitApproval, harness.WaitRunLimit, harness.WaitWorker, harness.WaitQueued, harness.WaitRateLimit, harness.WaitOrchestrator,
	}
	for _, kind := range kinds {
		o.awaitMetric(oldest(kind), above(0))
	}
	o.awaitMetric("pinion_sessions_set_aside", is(1))
	f.awaitStream("PINION_WAITS", 3)
	killed := time.Now()
	o.Kill()
	o.start()
	for _, kind := range kinds {
		testbed.Eventually(t, "the wait for "+string(kind)+" counts from before the restart", func() bool {
			time.Sleep(50 * time.Millisecond)
			since := time.Since(killed)
			return o.metric(oldest(kind)) > since.Seconds()
		})
	}
	o.awaitMetric("pinion_sessions_set_aside", is(1))

	f.send("asking", client.Command{Kind: harness.Deny, Approval: asked.of(events.ApprovalRequest)[0].ApprovalID})
	f.send("lonely", client.Command{Kind: harness.Abort})
	f.must(harness.Delete(f.patience(), f.client.Store(), "damaged"))
	close(f.model.release)
	f.open("first")
	f.open("queued")
	for _, kind := range append(kinds[:len(kinds)-1], harness.WaitGateway) {
		o.awaitMetric(oldest(kind), is(0))
	}
	o.awaitMetric("pinion_sessions_set_aside", is(0))
	f.awaitStream("PINION_WAITS", 0)
}

func TestRunKeepsItsAgentsAcrossAReloadAndATakeoverAndTheNextRunDoesNot(t *testing.T) {
	parallel(t)
	config := func(version string) string {
		return fmt.Sprintf("agents:\n  lead: {system: lead %s, ask: [subagent], subagents: [aide]}\n  aide: {system: aide %[1]s}\n", version)
	}
	f := newFleet(t, startServer(t, shippedConfig), patient)
	o := f.tend(f.orchestrator(), config("1"))
	f.gateway().start()
	f.worker().start()
	delegate := promptOf(call("subagent", object{"agent": "aide", "task": "help"}))
	delegate.Settings.Agent = "lead"
	f.send("s", delegate)
	asked, _ := f.awaitStored("s", events.ApprovalRequest)

	o.write(config("2") + "max-sessions: 7\n")
	o.Await("settings=[max-sessions]")
	o.write(config("3") + "users:\n  default: {runs-at-once: many}\n")
	o.Signal(syscall.SIGHUP)
	o.Await("config.yaml: line 5: runs-at-once must be")
	o.awaitMetric(fmt.Sprintf(`pinion_config_refused{file=%q,line="5"}`, o.config), is(1))
	greeting := promptOf("hello")
	greeting.Settings.Agent = "lead"
	f.send("other", greeting)
	f.finished("other", "hello")

	o.Kill()
	o.write(config("4"))
	o.start()
	f.send("s", client.Command{Kind: harness.Approve, Approval: asked.of(events.ApprovalRequest)[0].ApprovalID})
	f.finished("s", "done")
	f.ask("s", "again")
	var prompts []string
	for _, request := range f.provider.Requests() {
		first, _, _ := strings.Cut(llm.SystemPrompt(request.Messages), "\n")
		prompts = append(prompts, first)
	}
	if want := []string{"lead 1", "lead 2", "aide 1", "lead 1", "lead 4"}; !slices.Equal(prompts, want) {
		t.Errorf("the model was given the prompts %q, want %q", prompts, want)
	}
}

func TestReloadedLimitsKeepTheirCountsAndReachThoseInLine(t *testing.T) {
	parallel(t)
	config := func(concurrency, price int) string {
		return fmt.Sprintf("providers: {openai: {limits: {concurrency: %d}}}\nmodels: {openai/scripted: {prices: {input: %d, output: 0}}}\n", concurrency, price)
	}
	f := newFleet(t, startServer(t, shippedConfig), patient)
	o, g := f.tend(f.orchestrator(), "users: {default: {runs-at-once: 1}}"), f.tend(f.gateway(), config(1, 10_000))
	f.worker().start()
	holding := promptOf(hold)
	holding.Identity = session.Identity{User: "u1"}
	f.send("a", holding)
	f.awaitHeld(1)
	o.write("users: {default: {runs-at-once: 2}}")
	o.Signal(syscall.SIGHUP)
	o.Await("config reloaded")
	f.send("b", holding)
	if stored, _ := f.awaitStored("b", events.Waiting); strings.Contains(stored.of(events.Waiting)[0].Reason, "User u1") {
		t.Error("the user's second run waits under the old limit")
	}
	c := f.attach("c", hold)
	c.awaitReason("1 at once")

	g.write(config(2, 20_000))
	g.Signal(syscall.SIGHUP)
	f.awaitHeld(2)
	f.attach("d", "hello").awaitReason("2 at once")
	if held := f.model.held.Load(); held != 2 {
		t.Errorf("the provider has %d requests, want the one from before the reload and one more", held)
	}
	close(f.model.release)
	for id, want := range map[string]float64{"a": 1, "b": 2} {
		if _, usage := f.awaitStored(id, events.AgentEnd); usage.Cost == nil || *usage.Cost != want {
			t.Errorf("session %s has booked %+v, want $%v", id, usage, want)
		}
	}
}
