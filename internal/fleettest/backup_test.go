//go:build unix

package fleettest

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/pinion/pinion/internal/explain"
	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/internal/status"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
)

// A backup is a stream's snapshot, as `nats backup stream` takes it.
type backup struct {
	server.JSApiStreamRestoreRequest
	chunks [][]byte
}

// api makes a request of JetStream that its client library has no call for.
func (f *fleet) api(subject string, request []byte, answer any) {
	f.Helper()
	msg, err := f.admin.NC.RequestWithContext(f.patience(), subject, request)
	f.must(err)
	var refusal server.ApiResponse
	if _ = json.Unmarshal(msg.Data, &refusal); refusal.Error != nil {
		f.Fatal(refusal.Error)
	}
	if answer != nil {
		f.must(json.Unmarshal(msg.Data, answer))
	}
}

func (f *fleet) backUp(stream string) *backup {
	b := new(backup)
	inbox, err := f.admin.NC.SubscribeSync(f.admin.NC.NewInbox())
	f.must(err)
	f.api("$JS.API.STREAM.SNAPSHOT."+stream, []byte(toJSON(object{"deliver_subject": inbox.Subject})), &b.JSApiStreamRestoreRequest)
	for {
		chunk, err := inbox.NextMsgWithContext(f.patience())
		if f.must(err); len(chunk.Data) == 0 {
			return b
		}
		b.chunks = append(b.chunks, chunk.Data)
		_ = chunk.Respond(nil) // Not every chunk wants an answer.
	}
}

func (f *fleet) backUpSessions() (backups []*backup) {
	for part := range shard.Parts {
		backups = append(backups, f.backUp(wire.LogStream(part)))
	}
	return append(backups, f.backUp("PINION_BLOBS"), f.backUp(filesStream))
}

func (f *fleet) restore(b *backup) {
	var answer server.JSApiStreamRestoreResponse
	f.api("$JS.API.STREAM.RESTORE."+b.Config.Name, []byte(toJSON(b.JSApiStreamRestoreRequest)), &answer)
	for _, chunk := range append(b.chunks, nil) {
		f.api(answer.DeliverSubject, chunk, nil)
	}
}

// takeEnds returns the ids of a durable name's next events.
func (f *fleet) takeEnds(count int) (ids []string) {
	ctx, stop := context.WithCancel(f.patience())
	defer stop()
	f.must(f.client.Consume(ctx, client.Durable{Name: "ends", Types: []events.Type{events.AgentEnd}}, func(e client.Delivery) error {
		if ids = append(ids, e.ID()); len(ids) == count {
			stop()
		}
		return nil
	}))
	return ids
}

func TestRestoredDeploymentResumesItsSessionsAndRepeatsNoCall(t *testing.T) {
	parallel(t)
	f := newFleet(t, startServer(t, shippedConfig), impatient)
	first := []*node{f.orchestrator().start(), f.gateway().start(), f.worker("--slots", "1").start(), f.keeper().start()}
	f.wantOutput("private", "echo before | tee a", "before")
	large := strings.Repeat("x", 3<<20)
	f.ask("idle", large)
	asking := promptOf(callGated("bash", "asking"))
	asking.Settings.Ask = &harness.Choice{All: true}
	f.send("asking", asking)
	f.awaitStored("asking", events.ApprovalRequest)
	f.prompt("running", callGated("bash", "running"))
	f.awaitStarts("running", 1)
	f.prompt("queued", callGated("bash", "queued"))
	f.awaitStored("queued", events.ToolExecutionStart)
	f.takeEnds(1)
	backups := append([]*backup{f.backUp("PINION_READERS")}, f.backUpSessions()...)
	f.wantOutput("private", "echo after | tee a b", "after")

	// The call that had no claim at the time of the backup runs after it, and then all is lost.
	f.open("running")
	f.open("queued")
	f.wantRealResult("queued")
	unread := f.takeEnds(2)[0]
	for _, n := range append(first, f.nats.nodes...) {
		n.Kill()
	}
	f.nats = startServer(t, shippedConfig)
	f.client, f.admin = client.New(f.dial("client")), wire.New(f.dial("orchestrator"))
	for _, b := range backups {
		f.restore(b)
	}
	if again := f.takeEnds(1)[0]; again != unread {
		t.Errorf("a durable name goes on with %s, want %s, which was next at the time of the backup", again, unread)
	}
	early, err := explain.Explain(f.patience(), explain.Options{Session: "running", Store: f.client.Store(), Conn: f.dial("client")})
	if f.must(err); early.Waits[0].Kind != explain.NoOrchestrator {
		t.Errorf("before any orchestrator has started, a run is explained as %s", toJSON(early.Waits))
	}
	f.orchestrator().start()
	f.gateway().start()
	f.worker().start()

	for _, id := range []string{"running", "queued"} {
		if results := f.finished(id, "done").results(); len(results) != 1 || !interrupted(results[0]) {
			t.Errorf("session %s has the results %+v, want an interrupted one", id, results)
		}
		f.wantStarts(id, 1)
	}
	f.open("asking")
	_, err = f.client.Session("asking").Approve(f.patience(), "")
	f.must(err)
	f.wantRealResult("asking")
	f.ask("idle", "again")
	history, err := f.client.Session("idle").History(f.patience())
	if f.must(err); history.Entries[1].Message.Text() != large {
		t.Error("the large prompt is not whole")
	}
	// This disk remembers a later stay and a later snapshot.
	keeper := f.keeper()
	keeper.command.Args[slices.Index(keeper.command.Args, keeper.disk)] = first[3].disk
	keeper.start()
	f.wantOutput("private", "cat a; ls", "before a")
	for _, id := range []string{"idle", "asking", "running", "queued", "private"} {
		_, err := harness.Verify(f.patience(), f.client.Store(), id)
		f.must(err)
	}
	testbed.Eventually(t, "the next orchestrator need not look for sessions", func() bool {
		_, lost, err := f.admin.FirstWake(f.patience())
		return err == nil && !lost
	})

	report, err := status.Look(f.patience(), f.dial("client"), status.Options{})
	if f.must(err); len(report.Warnings) > 0 || len(report.Services) != 2 || !slices.ContainsFunc(report.Pools, func(p *status.Pool) bool { return len(p.Workers) == 1 }) {
		t.Errorf("the status of the shipped deployment is %s", toJSON(report))
	}
}
