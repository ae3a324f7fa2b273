package wire

import (
	"context"

	"github.com/pinion/pinion/internal/effect"
)

// Glance makes one try at asking a session's owner what is under way. It fails if there is no owner.
func (c *Conn) Glance(ctx context.Context, session string, glance *effect.Glance) (*effect.Sight, error) {
	data, err := c.Request(ctx, GlanceSubject(session), Seal(glance))
	if err != nil {
		return nil, err
	}
	return Unpack[effect.Sight](ctx, c, CoreShelf, data)
}
