//go:build unix

package fleettest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/session"
)

// newer is what a later release might send or commit.
var newer = codec.Marshal(object{"v": 99, "body": "of another shape"})

func (f *fleet) store(subject string, data []byte) uint64 {
	ack, err := f.admin.JS.Publish(f.patience(), subject, data)
	f.must(err)
	return ack.Sequence
}

func TestUnreadableLogIsSetAsideAndStopsNoOther(t *testing.T) {
	parallel(t)
	f, owner, _, _ := oneOfEach(t, patient)
	for _, id := range []string{"sound", "damaged"} {
		f.prompt(id, callGated("bash", id))
		f.awaitStarts(id, 1)
	}
	owner.Kill()
	garbage := f.store(wire.LogSubject("damaged"), []byte("garbage"))
	owner.start()
	owner.Await(`msg="session set aside" session=damaged`)
	f.open("sound")
	f.wantRealResult("sound")
	f.awaitWakes(0)

	if _, err := f.client.Session("damaged").Send(f.patience(), promptOf("hello")); !errors.Is(err, session.ErrDamaged) {
		t.Errorf("a prompt: error = %v, want ErrDamaged", err)
	}
	list, err := f.client.Sessions(f.patience())
	if err != nil || len(list) != 2 {
		t.Fatalf("sessions = %+v, %v; want both", list, err)
	}
	for _, s := range list {
		if (s.Problem != "") != (s.ID == "damaged") {
			t.Errorf("session %s is listed with the problem %q", s.ID, s.Problem)
		}
	}

	// Once an operator has mended the log, the result that came meanwhile is still there.
	f.open("damaged")
	f.awaitStream("PINION_PARKED_TOOL", 1)
	log, err := f.admin.JS.Stream(f.patience(), wire.LogStreamOf("damaged"))
	f.must(err)
	f.awaitWakes(0)
	f.must(log.DeleteMsg(f.patience(), garbage))
	f.wantRealResult("damaged")
}

func TestNewerMessagesAreLeftForANewerProcess(t *testing.T) {
	parallel(t)
	f, owner, _, worker := oneOfEach(t, patient)
	f.prompt("s", callGated("bash", "s"))
	f.awaitStarts("s", 1)
	f.awaitStream("PINION_TOOLS", 0)

	f.store("agent.tools.default.bash", newer)
	f.store("agent.parked.tool.s.1-newer", newer)
	f.must(f.admin.NC.Publish(wire.OfferSubject("default"), newer))
	f.must(f.admin.NC.Publish(wire.ReportSubject("s", effect.Tool), newer))
	worker.Await("newer format")
	owner.Await("upgrade this orchestrator")
	f.awaitStored("s", events.Takeover)
	if calls, parked := f.stream("PINION_TOOLS").State.Msgs, f.stream("PINION_PARKED_TOOL").State.Msgs; calls != 1 || parked != 1 {
		t.Errorf("%d calls and %d parked results are queued, want the newer one of each", calls, parked)
	}
	f.open("s")
	f.wantRealResult("s")
}

func TestNewerLogIsLeftForANewerOrchestrator(t *testing.T) {
	parallel(t)
	f, owner, _, _ := oneOfEach(t, patient)
	f.ask("newer", "hello")
	f.awaitWakes(0)
	last := f.store(wire.LogSubject("newer"), newer)

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	if _, err := f.client.Session("newer").Send(ctx, promptOf("hello")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a prompt: error = %v, want it to wait", err)
	}
	owner.Await("newer format")
	if end := f.stream(wire.LogStreamOf("newer")).State.LastSeq; end != last {
		t.Errorf("the log went on from %d to %d", last, end)
	}
	f.ask("other", "hello")
	f.awaitWakes(1)
}
