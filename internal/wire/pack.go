package wire

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/snapshot"
	"github.com/pinion/pinion/pkg/session"
)

// A Lot is what one writer has stored for a session's snapshots, or what the session shares with another.
type Lot struct{ Session, ID string }

func (l Lot) String() string { return l.Session + "." + l.ID }

// PackName puts the id first, so that a reader finds a pack without knowing whose it is.
func PackName(id string, owner Lot) string { return "pack." + id + "." + owner.String() }

// Packs reads any pack, and writes those of one lot. It is a [snapshot.Source] and a [snapshot.Sink].
type Packs struct {
	*Conn
	Lot Lot
	// Patience is for how long one pack is tried again while JetStream fails.
	Patience time.Duration
}

// Packs returns those of a client, whose patience rides out the election of a leader.
func (c *Conn) Packs(lot Lot) Packs { return Packs{Conn: c, Lot: lot, Patience: 20 * time.Second} }

// Get implements [snapshot.Source].
func (p Packs) Get(ctx context.Context, id string) (data []byte, err error) {
	if session.CheckName("pack", id) == nil {
		err = p.steadily(ctx, func() (err error) {
			data, err = p.Object(ctx, PackName(id, Lot{"*", "*"}))
			return err
		})
	}
	if data == nil && err == nil {
		err = fmt.Errorf("%w: bucket %s lacks pack %.40q", snapshot.ErrDamaged, FilesBucket, id)
	}
	return data, err
}

// Put implements [snapshot.Sink].
func (p Packs) Put(ctx context.Context, id string, data []byte) error {
	return p.steadily(ctx, func() error { return p.PutObject(ctx, PackName(id, p.Lot), data) })
}

func (p Packs) steadily(ctx context.Context, try func() error) error {
	for began := time.Now(); ; {
		if err := try(); err == nil || errors.Is(err, session.ErrFull) || time.Since(began) >= p.Patience || !effect.Pause(ctx) {
			return err
		}
	}
}
