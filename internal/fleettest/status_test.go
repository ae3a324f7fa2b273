//go:build unix

package fleettest

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/action"
	"github.com/pinion/pinion/internal/status"
	"github.com/pinion/pinion/internal/wire"
)

func TestUserWithoutAClientsRightsIsNotToldThatTheFleetIsDown(t *testing.T) {
	parallel(t)
	f := newFleet(t, startServer(t, shippedConfig), impatient)
	f.orchestrator().start()
	gateway := f.dial("gateway")
	if report, err := status.Look(f.patience(), gateway, status.Options{}); !errors.Is(err, nats.ErrPermissionViolation) {
		t.Errorf("a gateway's status is %s, %v", toJSON(report), err)
	}
	if outage := action.On(gateway, nil, nil).Outage(); !strings.Contains(string(outage), "rights of client") {
		t.Errorf("a gateway's read waits because %s", outage)
	}
	if report, err := status.Look(f.patience(), f.dial("worker"), status.Options{}); !errors.Is(err, wire.ErrNoJetStream) {
		t.Errorf("a worker's status is %s, %v", toJSON(report), err)
	}
}
