//go:build unix

package fleettest

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/format"
	"github.com/pinion/pinion/internal/gateway"
	"github.com/pinion/pinion/internal/monitor"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/orchestrator"
)

// nextVariable makes the test binary the next release of the service that it names.
const nextVariable = "FLEETTEST_NEXT"

func setRelease(n int) {
	format.Message, format.Commit, format.Operation, format.UserRecord = n, n, n, n
}

func serveNext(role string) int {
	if setRelease(2); role == "worker" {
		return serveTestTools(os.Getenv(workspaceVariable))
	}
	var heartbeat time.Duration
	cmd := command.ServiceCommand(role, "", func() (command.Starter, error) {
		return func(ctx context.Context, nc *nats.Conn, mon *monitor.Monitor) (command.Service, error) {
			if role == "gateway" {
				return gateway.Start(nc, gateway.Config{Model: newPuppet(), Heartbeat: heartbeat, Log: mon.Log})
			}
			return orchestrator.Start(ctx, nc, orchestrator.Config{Lease: patient.lease, Heartbeat: heartbeat, Silence: patient.silence, Log: mon.Log, Telemetry: mon})
		}, nil
	})
	cmd.Flags().DurationVar(&heartbeat, "heartbeat", 0, "")
	return command.Execute(cmd)
}

// An upgrade is a fleet on its way from the real programs to the next release, by role.
type upgrade struct {
	*fleet
	old, next map[string]*node
}

func (u *upgrade) add(role string) {
	if u.next[role] == nil {
		self, err := os.Executable()
		u.must(err)
		u.next[role] = u.service(self, role, []string{nextVariable + "=" + role, workspaceVariable + "=" + u.workspace}).start()
	}
}

func (n *node) drain() {
	n.Signal(syscall.SIGTERM)
	n.Await("draining")
}

// leadWithExecutor leaves the old orchestrator with only a newer gateway or worker.
func (u *upgrade) leadWithExecutor(role string) {
	u.add(role)
	u.old[role].drain()
	began := time.Now()
	u.prompt("during", callGated("bash", "during"))
	testbed.Eventually(u, "the session is handed back three times", func() bool {
		return strings.Count(u.old["orchestrator"].Stderr.String(), `msg="session handed back" session=during`) >= 3
	})
	if took := time.Since(began); took < 3*time.Second {
		u.Errorf("the old orchestrator took the session three times in %v, want pauses of 1 and 2 seconds", took)
	}
}

// leadWithOrchestrator leaves each old service with work that the new orchestrator has written.
func (u *upgrade) leadWithOrchestrator(approval client.Command) {
	old := u.old["orchestrator"]
	u.add("orchestrator")
	old.drain()
	old.Wait()
	u.send("asking", approval)
	u.old["worker"].Await("call handed back")
	u.wantStarts("asking", 0)
	u.add("worker")
	u.prompt("during", callGated("bash", "during"))
	u.next["orchestrator"].Await("msg=waiting session=during") // The old gateway does not take its request.

	// The call is the old worker's, which must still hear of an abort.
	u.send("aborted", client.Command{Kind: harness.Abort})
	u.old["worker"].Await(`msg="call ended" session=aborted`)

	next := u.next["orchestrator"]
	next.drain()
	next.Wait()
	end := u.stream(wire.LogStreamOf("during")).State.LastSeq
	old.start().Await(`msg="session handed back" session=during`)
	if now := u.stream(wire.LogStreamOf("during")).State.LastSeq; now != end {
		u.Errorf("the old orchestrator took the log from %d to %d", end, now)
	}
	next.start()
}

// The test is the deployment's client, and changes its own release, so it cannot run beside others.
func TestRollingUpgradeStrandsNothingWhicheverServiceLeads(t *testing.T) {
	if testing.Short() {
		t.Skip("starts processes")
	}
	roles := []string{"orchestrator", "gateway", "worker"}
	for _, leader := range roles {
		t.Run(leader, func(t *testing.T) {
			f, o, g, w := oneOfEach(t, patient)
			u := &upgrade{f, map[string]*node{"orchestrator": o, "gateway": g, "worker": w}, map[string]*node{}}
			for _, id := range []string{"running", "aborted"} {
				f.prompt(id, callGated("bash", id))
				f.awaitStarts(id, 1)
			}
			asking := promptOf(callGated("bash", "asking"))
			asking.Settings.Ask = &harness.Choice{All: true}
			f.send("asking", asking)
			asked, _ := f.awaitStored("asking", events.ApprovalRequest)
			approval := client.Command{Kind: harness.Approve, Approval: asked.of(events.ApprovalRequest)[0].ApprovalID}

			if leader == "orchestrator" {
				u.leadWithOrchestrator(approval)
			} else {
				u.leadWithExecutor(leader)
			}
			for _, role := range roles {
				u.add(role)
			}
			setRelease(2)
			defer setRelease(1)
			if leader != "orchestrator" {
				f.send("aborted", client.Command{Kind: harness.Abort})
				f.send("asking", approval)
			}

			// The old services that are left stay, and must not keep anything from the new ones.
			for _, id := range []string{"running", "asking", "during"} {
				f.open(id)
				if stored := f.wantRealResult(id); id == "during" && len(stored.of(events.Retry)) > 0 {
					t.Errorf("to hand the session back has cost it attempts: %s", stored.outline())
				}
			}
			if stored, _ := f.awaitStored("aborted", events.AgentEnd); stored.of(events.AgentEnd)[0].Outcome != events.Aborted {
				t.Errorf("the aborted run: %s", stored.outline())
			}
			f.wantStarts("aborted", 1)
			for _, queue := range []string{"PINION_WAKES", "PINION_PARKED_TOOL", "PINION_PARKED_MODEL", "PINION_TOOLS"} {
				f.awaitStream(queue, 0)
			}
			for _, n := range []*node{o, u.next["orchestrator"]} {
				if strings.Contains(n.Stderr.String(), "set aside") {
					t.Error("an orchestrator has set a session aside")
				}
			}
		})
	}
}
