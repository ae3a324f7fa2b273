package explain

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
)

// gatewayPing is answered by every gateway, as a NATS service.
const gatewayPing = "$SRV.PING.pinion-gateway"

// The present is what a fleet says of a session, and no commit holds.
type present struct {
	conn *wire.Conn
	// sight is nil if no owner answers, and wake if none has the session or was asked for.
	sight *effect.Sight
	wake  *wire.StandingWake
	// bare says that no orchestrator has made the streams yet.
	bare bool
	// pools has the tools of each that was asked, and nil for one without a worker.
	pools map[string][]string
}

func look(ctx context.Context, conn *wire.Conn, id string) (p *present, err error) {
	p = &present{conn: conn, pools: map[string][]string{}}
	for range 2 {
		if p.sight, err = conn.Glance(ctx, id, &effect.Glance{Brief: true}); err == nil {
			return p, nil
		}
		unheard := errors.Is(err, nats.ErrNoResponders)
		// A wake is taken within moments, and between two owners nobody listens.
		if p.wake, err = conn.Woken(ctx, id); p.wake == nil || !unheard || !effect.Pause(ctx) {
			break
		}
	}
	if p.bare = errors.Is(err, wire.ErrNoStream); p.bare {
		err = nil
	}
	return p, errors.Join(err, ctx.Err())
}

// sighted returns what the owner knows of an attempt, or nil.
func (p *present) sighted(id string) *effect.Sighted {
	for i := 0; p.sight != nil && i < len(p.sight.Attempts); i++ {
		if a := &p.sight.Attempts[i]; string(a.ID) == id {
			return a
		}
	}
	return nil
}

// tools returns nil for a pool without a worker.
func (p *present) tools(ctx context.Context, pool string) ([]string, error) {
	if _, asked := p.pools[pool]; !asked {
		switch names, err := client.New(p.conn.NC).ToolNames(ctx, pool); {
		case err == nil:
			p.pools[pool] = append([]string{}, names...)
		case errors.Is(err, client.ErrNoWorker) && ctx.Err() == nil:
			p.pools[pool] = nil
		default:
			return nil, err
		}
	}
	return p.pools[pool], nil
}

func (p *present) hasGateway(ctx context.Context) bool {
	_, err := p.conn.Request(ctx, gatewayPing, nil)
	return err == nil
}

// commanded reports whether a client has asked for an owner since the one with this epoch.
func (p *present) commanded(ctx context.Context, epoch uint64) bool {
	if p.wake == nil || p.wake.Sequence <= epoch {
		return false
	}
	wake, err := wire.Unpack[wire.Wake](ctx, p.conn, wire.CoreShelf, p.wake.Data)
	return err == nil && !wake.Takeover
}
