package status_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/status"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/orchestrator"
	"github.com/pinion/pinion/pkg/worker"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func look(t *testing.T, nc *nats.Conn, opts status.Options) *status.Report {
	t.Helper()
	report, err := status.Look(t.Context(), nc, opts)
	must(t, err)
	return report
}

// wantWarnings wants one warning for each part, and no other.
func wantWarnings(t *testing.T, r *status.Report, parts ...string) {
	t.Helper()
	all := strings.Join(r.Warnings, "\n")
	for _, part := range parts {
		if !strings.Contains(all, part) {
			t.Errorf("no warning says %q", part)
		}
	}
	if len(r.Warnings) != len(parts) || t.Failed() {
		t.Errorf("the warnings are:\n%s", all)
	}
}

func TestCarelessDeploymentIsWarnedOfEachThing(t *testing.T) {
	t.Parallel()
	s := testbed.Server(t, func(o *server.Options) { o.HTTPHost, o.HTTPPort = "127.0.0.1", -1 })
	nc, quiet := testbed.Dial(t, s.ClientURL()), slog.New(slog.DiscardHandler)
	bare := look(t, nc, status.Options{})
	wantWarnings(t, bare, "No orchestrator", "No gateway", "No worker", "admits anyone", "lacks PINION_LOG")
	if len(bare.NotChecked) != 1 || bare.Servers[0].SyncsAlways != nil {
		t.Errorf("without a monitor, the report has %q and %+v", bare.NotChecked, bare.Servers[0])
	}

	o, err := orchestrator.Start(t.Context(), nc, orchestrator.Config{Log: quiet})
	must(t, err)
	defer o.Shutdown(context.Background()) //nolint:errcheck // That context never ends.
	w, err := worker.Start(nc, worker.Config{Pool: "served", Log: quiet})
	must(t, err)
	defer w.Shutdown(context.Background()) //nolint:errcheck // As above.
	conn := wire.New(nc)
	for i := range 3 {
		call := &effect.Call{Effect: effect.Ref{Session: "s", ID: effect.NewID(1)}, Pool: "idle", Tool: fmt.Sprint("t", i%2)}
		if i == 0 {
			call.Stay = &effect.Stay{Worker: "w"} // A call for one worker counts for its pool.
		}
		must(t, conn.Dispatch(t.Context(), call))
	}
	for name, change := range map[string]func(*jetstream.StreamConfig){
		"PINION_LOG_3":    func(c *jetstream.StreamConfig) { c.MaxAge = 1000 * time.Hour },
		"PINION_CLAIMS_1": func(c *jetstream.StreamConfig) { c.MaxBytes, c.Discard = 1<<20, jetstream.DiscardOld },
		"PINION_BLOBS":    func(c *jetstream.StreamConfig) { c.MaxBytes = 1 << 20 },
		"PINION_TOOLS":    func(c *jetstream.StreamConfig) { c.MaxMsgs = 3 },
	} {
		stream, err := conn.JS.Stream(t.Context(), name)
		must(t, err)
		change(&stream.CachedInfo().Config)
		_, err = conn.JS.UpdateStream(t.Context(), stream.CachedInfo().Config)
		must(t, err)
	}

	r := look(t, nc, status.Options{Monitors: []string{"http://" + s.MonitorAddr().String(), "http://" + s.MonitorAddr().String() + "/nothing"}})
	wantWarnings(t, r, "No gateway", "admits anyone", "before it is on disk", "Pool idle has no worker", "Workers share", "404",
		"PINION_LOG_3 drops messages after 1000h", "PINION_CLAIMS_1 drops old", "PINION_TOOLS is 100% full")
	got := fmt.Sprintln(r.Services[0].Kind, r.Services[0].Process, *r.Pools[0], r.Pools[1].Name, len(r.Pools[1].Workers), r.NotChecked)
	if want := fmt.Sprintln("orchestrator", wire.ProcessName(), "{idle [] 3 0} served 1 []"); got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestSystemAccountShowsWhetherAServerSyncs(t *testing.T) {
	t.Parallel()
	s := testbed.Server(t, func(o *server.Options) {
		system := server.NewAccount("SYS")
		o.Accounts, o.SystemAccount, o.SyncAlways = []*server.Account{system}, "SYS", true
		o.Users = []*server.User{{Username: "admin", Password: "a", Account: system}, {Username: "client", Password: "c"}}
	})
	client, admin := testbed.Dial(t, s.ClientURL(), nats.UserInfo("client", "c")), testbed.Dial(t, s.ClientURL(), nats.UserInfo("admin", "a"))
	must(t, wire.New(client).SetUp(t.Context(), 0))
	r := look(t, client, status.Options{System: admin})
	if wantWarnings(t, r, "No orchestrator", "No gateway", "No worker"); len(r.NotChecked) > 0 || !*r.Servers[0].SyncsAlways {
		t.Errorf("the report has %q and %+v", r.NotChecked, r.Servers[0])
	}
	wantWarnings(t, look(t, client, status.Options{System: client}), "No orchestrator", "No gateway", "No worker", "not of the system account")
}

func TestPoolThatSessionsWaitForIsWarnedOfBeforeAnyCall(t *testing.T) {
	t.Parallel()
	nc, quiet := testbed.Dial(t, testbed.Server(t).ClientURL()), slog.New(slog.DiscardHandler)
	for range 2 {
		o, err := orchestrator.Start(t.Context(), nc, orchestrator.Config{MaxSessions: 1, Log: quiet})
		must(t, err)
		defer o.Shutdown(context.Background()) //nolint:errcheck // That context never ends.
	}
	w, err := worker.Start(nc, worker.Config{Log: quiet})
	must(t, err)
	defer w.Shutdown(context.Background()) //nolint:errcheck // As above.
	for _, id := range []string{"a", "b"} {
		_, err := client.New(nc).Session(id).Send(t.Context(), client.Command{
			Kind: harness.Prompt, Messages: []llm.Message{llm.User("go")}, Settings: client.Settings{Model: "test/m", Pool: "gpu"},
		})
		must(t, err)
	}
	var r *status.Report
	testbed.Eventually(t, "both orchestrators' sessions wait for the pool", func() bool {
		r = look(t, nc, status.Options{})
		return len(r.Pools) == 2 && r.Pools[1].Waiting == 2
	})
	wantWarnings(t, r, "No gateway", "admits anyone", "Workers share", "toolworker --pool gpu")
}
