package orchestrator

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/skills"
	"github.com/pinion/pinion/pkg/worker"
)

// The server has the shipped accounts, so that the answers have to cross them.
func TestBriefingComesFromAWorkerThatHasAWorkspace(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, user := range []string{"ORCHESTRATOR", "GATEWAY", "WORKER", "CLIENT"} {
		t.Setenv("PINION_"+user+"_PASSWORD", "secret")
	}
	shipped, err := server.ProcessConfigFile("../../deploy/nats.conf")
	must(err)
	url := testbed.Server(t, func(o *server.Options) { o.Accounts, o.Users = shipped.Accounts, shipped.Users }).ClientURL()
	log, workers := slog.New(slog.DiscardHandler), testbed.Dial(t, url, nats.UserInfo("worker", "secret"))
	o, err := Start(t.Context(), testbed.Dial(t, url, nats.UserInfo("orchestrator", "secret")), Config{Log: log})
	must(err)
	t.Cleanup(func() { must(o.Shutdown(context.Background())) })
	f := o.fleet
	join := func(pool string, brief func(context.Context, skills.Query) *skills.Briefing) {
		w, err := worker.Start(workers, worker.Config{Pool: pool, Brief: brief, Log: log})
		must(err)
		t.Cleanup(func() { must(w.Shutdown(context.Background())) })
	}
	brief := func(pool string, q skills.Query) (b *skills.Briefing) {
		testbed.Eventually(t, "pool "+pool+" answers", func() bool {
			b, err = f.Brief(t.Context(), pool, q)
			return err == nil
		})
		return b
	}

	asked, err := workers.SubscribeSync(wire.BriefSubject("plain", "*"))
	must(err)
	join("plain", nil)
	if got := brief("plain", skills.Query{}); !reflect.DeepEqual(got, &skills.Briefing{}) {
		t.Errorf("a pool without a workspace gave %+v, want nothing", got)
	}
	must(workers.Flush())
	if n, _, _ := asked.Pending(); n != 0 {
		t.Errorf("a pool without a workspace was sent %d queries, want none", n)
	}

	large := strings.Repeat("x", 2<<20)
	join("mixed", nil)
	join("mixed", func(_ context.Context, q skills.Query) *skills.Briefing {
		if q.Skill == "bug" {
			panic("a bug")
		}
		return &skills.Briefing{Instructions: q.Session, Skills: []skills.Skill{{Name: q.Skill, Body: large}}}
	})
	testbed.Eventually(t, "the worker is known", func() bool { return len(f.roster.those("mixed", briefs)) == 1 })
	if got := brief("mixed", skills.Query{Session: "s", Skill: "pdf"}); got.Instructions != "s" || got.Skills[0].Name != "pdf" || got.Skills[0].Body != large {
		t.Errorf("briefing = %.20v, want the whole answer to the query", got)
	}
	if got := brief("mixed", skills.Query{Skill: "bug"}); len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "a bug") {
		t.Errorf("a panic gave %+v, want a warning", got)
	}

	// Nonsense stands for any failure to answer, and takes no timeout.
	_, err = workers.Subscribe(wire.BriefSubject("*", "broken"), func(msg *nats.Msg) { _ = msg.Respond([]byte("?")) })
	must(errors.Join(err, workers.Flush()))
	broken := &wire.Announcement{Worker: "broken", Revision: 1, Catalogue: &wire.Catalogue{Briefs: true}}
	f.roster.hear("lone", broken)
	if got, err := f.Brief(t.Context(), "lone", skills.Query{}); err == nil {
		t.Errorf("a pool whose worker is broken gave %+v, want an error", got)
	}
	f.roster.hear("mixed", broken)
	for _, alive := range f.roster.those("mixed", briefs) {
		if alive != broken.Worker {
			f.roster.doubt("mixed", alive)
		}
	}
	if got, err := f.Brief(t.Context(), "mixed", skills.Query{Session: "s"}); err != nil || got.Instructions != "s" {
		t.Errorf("with one worker broken: %.20v, %v; want the other's answer", got, err)
	}
}

func briefs(m *member) bool { return m.briefs }
