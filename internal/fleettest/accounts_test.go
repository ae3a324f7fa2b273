//go:build unix

package fleettest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/gateway"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
)

func TestShippedConfigSyncsEveryWrite(t *testing.T) {
	for role, password := range passwords {
		t.Setenv("PINION_"+strings.ToUpper(role)+"_PASSWORD", password)
	}
	options, err := server.ProcessConfigFile(shippedConfig)
	if err != nil || !options.SyncAlways {
		t.Fatalf("options = %+v, %v; want SyncAlways", options, err)
	}
}

func TestShippedConfigAdmitsOnlyItsUsers(t *testing.T) {
	parallel(t)
	url := startServer(t, shippedConfig).url()
	for _, who := range [][2]string{{"", ""}, {"orchestrator", ""}, {"orchestrator", passwords["worker"]}} {
		nc, err := wire.Dial(url, nats.UserInfo(who[0], who[1]))
		if err == nil || !strings.Contains(err.Error(), "refused the credentials") {
			t.Errorf("user %q with another's password or none: error = %v, want a refusal", who[0], err)
		}
		nc.Close()
	}
}

// layouts are the shipped ways to run NATS.
var layouts = map[string]func(testing.TB) *servers{
	"one server": func(t testing.TB) *servers { return startServer(t, shippedConfig) },
	"cluster":    startCluster,
}

func TestRolesSufficeForLargeAndParkedPayloads(t *testing.T) {
	parallel(t)
	for name, layout := range layouts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, layout(t), patient)
			owner := f.orchestrator().start()
			f.gateway().start()
			f.testWorker().start()

			text := strings.Repeat("0123456789", 150_000)
			if got := f.ask("echo", text); got != text {
				t.Errorf("the reply has %d bytes, want the prompt's %d", len(got), len(text))
			}
			if got, err := f.client.Model().Stream(f.patience(), requestOf(text), nil); got.Text() != text || err != nil {
				t.Errorf("the proxy's reply has %d bytes, %v; want the prompt's %d", len(got.Text()), err, len(text))
			}
			f.prompt("tool", call("repeat", object{"text": text, "times": 2, "after": gated("tool")}))
			f.prompt("model", hold)
			f.awaitStarts("tool", 1)
			f.awaitHeld(1)
			f.awaitStream("PINION_TOOLS", 0)

			owner.Kill()
			f.open("tool")
			close(f.model.release)
			f.awaitStream("PINION_PARKED_TOOL", 1)
			f.awaitStream("PINION_PARKED_MODEL", 1)
			owner.start()

			if results := f.finished("tool", "done").results(); len(results) != 1 || results[0].Text() != text+text {
				t.Errorf("%d results, the first %.200q; want one of %d bytes", len(results), results[0].Text(), 2*len(text))
			}
			f.wantWholeReply("model")
			if list, err := f.client.Sessions(f.patience()); len(list) != 3 {
				t.Errorf("a client lists %+v, %v; want three sessions", list, err)
			}
		})
	}
}

func TestRolesSufficeForAnAbort(t *testing.T) {
	parallel(t)
	f, _, _, _ := oneOfEach(t, patient)
	f.prompt("tool", callGated("bash", "tool"))
	f.prompt("model", hold)
	f.awaitStarts("tool", 1)
	f.awaitHeld(1)
	for _, id := range []string{"tool", "model"} {
		_, err := f.client.Session(id).Abort(f.patience())
		f.must(err)
		if stored, _ := f.awaitStored(id, events.AgentEnd); stored.of(events.AgentEnd)[0].Outcome != events.Aborted {
			t.Errorf("session %s ended with %+v, want an abort", id, stored.of(events.AgentEnd))
		}
	}
}

func TestOnlyClientsAskTheProxyAndOnlyGatewaysAnswer(t *testing.T) {
	parallel(t)
	f := newFleet(t, startServer(t, shippedConfig), timers{})
	f.gateway().start()
	if _, err := gateway.AskModels(f.patience(), f.dial("client")); err != nil {
		t.Errorf("a client cannot list the models: %v", err)
	}
	if _, err := client.New(f.dial("worker")).Model().Stream(f.patience(), requestOf("Hello."), nil); err == nil || len(f.provider.Requests()) > 0 {
		t.Errorf("a worker's request reached the provider, with error %v", err)
	}

	refused := func(role string, try func(*nats.Conn) error) bool {
		nc := f.dial(role)
		f.must(errors.Join(try(nc), nc.Flush()))
		return errors.Is(nc.LastError(), nats.ErrPermissionViolation)
	}
	for subject, want := range map[string]struct{ publisher, subscriber string }{
		wire.ProxySubject: {"client", "gateway"}, wire.ModelsSubject: {"client", "gateway"}, "agent.proxy.to.x": {"client", "gateway"},
		"agent.limits.x": {"gateway", "gateway"}, "agent.timers.x": {},
	} {
		for _, role := range []string{"client", "gateway"} {
			publishes := !refused(role, func(nc *nats.Conn) error { return nc.Publish(subject, nil) })
			subscribes := !refused(role, func(nc *nats.Conn) error { _, err := nc.SubscribeSync(subject); return err })
			if publishes != (role == want.publisher) || subscribes != (role == want.subscriber) {
				t.Errorf("on %s, a %s may publish: %v, and subscribe: %v; want only %+v", subject, role, publishes, subscribes, want)
			}
		}
	}
	if refused("gateway", func(nc *nats.Conn) error { return nc.Publish("$JS.API.STREAM.MSG.GET.PINION_LIMITS", nil) }) {
		t.Error("a gateway may not read the limits")
	}
}

// forbidden are subjects that no byte of a worker's may reach.
var forbidden = []string{
	wire.LogSubject("victim"), "agent.blob.victim.x.0", "$KV." + wire.RegistersBucket + ".victim",
	"agent.events.victim.main.agent_end", wire.OfferSubject("default"),
	wire.CommandSubject("victim"), wire.ReportSubject("victim", effect.Model), wire.SignalSubject("victim"),
	"agent.wake.victim", "agent.tools.default.bash", "agent.parked.model.victim.1-a", "agent.parcels.core.x.0",
	wire.ProxySubject, wire.ModelsSubject, "agent.proxy.to.victim", "agent.limits.victim", "agent.timers.victim", "agent.readers.victim",
}

// imported has an instance of each request that a worker may make, and that is answered.
var imported = map[string]string{
	"$JS.API.INFO": "",
	"$JS.API.CONSUMER.INFO.PINION_TOOLS.default":     "",
	"$JS.API.CONSUMER.MSG.NEXT.PINION_TOOLS.default": `{"batch":1,"no_wait":true}`,
	"$JS.API.STREAM.MSG.GET.PINION_CLAIMS_0":         `{"last_by_subj":"agent.claims.0.victim.1-a"}`,
	"$JS.API.STREAM.MSG.GET.PINION_PARCELS_TOOL":     `{"last_by_subj":"agent.parcels.tool.x.0"}`,
	"agent.claims.0.victim.1-a":                      "forged",
	"agent.parcels.tool.x.0":                         "forged",
	"agent.parked.tool.victim.1-a":                   "forged",
}

// forge aims at every forbidden subject, directly and as a reply subject, and returns those that were reached.
func forge(f *fleet, role string) (direct, byReply []string) {
	nc, heard := f.dial(role), make(chan *nats.Msg, 1024)
	for _, subject := range forbidden {
		_, err := f.admin.NC.ChanSubscribe(subject, heard)
		f.must(err)
	}
	f.must(f.admin.NC.Flush())
	collect := func() (reached []string) {
		f.must(nc.Flush())
		for {
			select {
			case msg := <-heard:
				reached = append(reached, msg.Subject)
			case <-time.After(time.Second):
				return reached
			}
		}
	}
	for _, subject := range forbidden {
		f.must(nc.Publish(subject, []byte("forged")))
	}
	direct = collect()
	for request, body := range imported {
		_, err := nc.Request(request, []byte(body), testbed.Patience)
		f.must(err)
		for _, subject := range forbidden {
			f.must(nc.PublishRequest(request, subject, []byte(body)))
		}
	}
	return direct, collect()
}

func TestWorkerCannotWriteOutsideItsImports(t *testing.T) {
	parallel(t)
	f, owner, _, _ := oneOfEach(t, patient)
	f.ask("victim", call("bash", object{"command": "true"}))
	owner.Kill() // From here on, only a forger could write.
	before := f.stream(wire.LogStreamOf("victim")).State.LastSeq

	if direct, byReply := forge(f, "worker"); len(direct)+len(byReply) > 0 {
		t.Errorf("a worker reached %q directly and %q by reply subjects, want none", direct, byReply)
	}
	if after := f.stream(wire.LogStreamOf("victim")).State.LastSeq; after != before {
		t.Errorf("the log went from sequence %d to %d", before, after)
	}
	// The same tries succeed from inside the account, so the silence above means something.
	direct, byReply := forge(f, "orchestrator")
	for _, subject := range forbidden {
		if !slices.Contains(direct, subject) || !slices.Contains(byReply, subject) {
			t.Errorf("an orchestrator did not reach %s in both ways", subject)
		}
	}
}

func TestWorkerCannotReadOutsideItsImports(t *testing.T) {
	parallel(t)
	f, _, _, _ := oneOfEach(t, patient)
	const secret = "only-for-the-model"
	overheard := func(role string) (times int) {
		nc, heard := f.dial(role), make(chan *nats.Msg, 4096)
		_, err := nc.ChanSubscribe(">", heard)
		f.must(err)
		f.must(nc.Flush())
		f.ask(role, secret)
		f.must(nc.Flush())
		for range len(heard) {
			times += strings.Count(string((<-heard).Data), secret)
		}
		return times
	}
	if worker, orchestrator := overheard("worker"), overheard("orchestrator"); worker > 0 || orchestrator == 0 {
		t.Errorf("a worker overheard the prompt %d times and an orchestrator %d; want only the orchestrator to", worker, orchestrator)
	}

	log, last := wire.LogStreamOf("worker"), fmt.Sprintf(`{"last_by_subj":%q}`, wire.LogSubject("worker"))
	requests := map[string]string{
		"$JS.API.STREAM.MSG.GET." + log: last, "$JS.API.DIRECT.GET." + log: last,
		"$JS.API.DIRECT.GET." + log + "." + wire.LogSubject("worker"): "",
		"$JS.API.STREAM.MSG.GET.KV_PINION_REGISTERS":                  `{"seq":1}`,
		"$JS.API.STREAM.MSG.GET.PINION_BLOBS":                         `{"seq":1}`,
		"$JS.API.STREAM.MSG.GET.PINION_PARCELS_CORE":                  `{"seq":1}`,
		"$JS.API.STREAM.MSG.GET.PINION_PARKED_MODEL":                  `{"seq":1}`,
		"$JS.API.STREAM.MSG.GET.PINION_LIMITS":                        `{"seq":1}`,
		"$JS.API.STREAM.INFO." + log:                                  "",
		"$JS.API.STREAM.PURGE.PINION_CLAIMS_0":                        "",
		"$JS.API.CONSUMER.CREATE." + log:                              `{"stream_name":"` + log + `","config":{}}`,
		"$JS.API.CONSUMER.MSG.NEXT.PINION_WAKES.orchestrators":        `{"batch":1,"no_wait":true}`,
	}
	worker := f.dial("worker")
	for subject, body := range requests {
		if _, err := f.admin.NC.Request(subject, []byte(body), testbed.Patience); err != nil {
			t.Errorf("%s does not answer an orchestrator either: %v", subject, err)
		}
		// The server itself may say that the account has no JetStream.
		reply, err := worker.Request(subject, []byte(body), 500*time.Millisecond)
		if err == nil && !strings.Contains(string(reply.Data), "not enabled for account") {
			t.Errorf("%s answered a worker: %.200s", subject, reply.Data)
		}
	}
}
