package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	quickjson "github.com/segmentio/encoding/json"

	"github.com/pinion/pinion/internal/effect"
)

// absenceTries span two seconds, and so two of a new leader's heartbeats.
const absenceTries = 9

// A Stored is a message in a stream.
type Stored struct {
	Sequence uint64 `json:"seq"`
	Data     []byte `json:"data"`
}

// Last returns the last message on a subject, or nil.
func (c *Conn) Last(ctx context.Context, stream, subject string) (*Stored, error) {
	return askLeader[Stored](ctx, c, stream, map[string]any{"last_by_subj": subject})
}

func (c *Conn) lastOrEmpty(ctx context.Context, stream, subject string) (Stored, error) {
	stored, err := c.Last(ctx, stream, subject)
	if stored == nil {
		return Stored{}, err
	}
	return *stored, nil
}

// Expected is [Conn.Last] for a message whose absence is final. In a cluster it asks
// more than once, since a leader that was frozen answers for a moment after it thaws.
func (c *Conn) Expected(ctx context.Context, stream, subject string) (*Stored, error) {
	for tries := 1; ; tries++ {
		stored, err := c.Last(ctx, stream, subject)
		if stored != nil || err != nil || tries == absenceTries || c.alone() {
			return stored, err
		}
		if !effect.Pause(ctx) {
			return nil, ctx.Err()
		}
	}
}

func nextQuery(subject string, after uint64) map[string]any {
	return map[string]any{"next_by_subj": subject, "seq": after + 1}
}

// askLeader goes around nats.go's GetMsg, which asks any replica where that is allowed.
func askLeader[M any](ctx context.Context, c *Conn, stream string, query map[string]any) (*M, error) {
	end, err := c.BeginRead(ctx, stream)
	if err != nil {
		return nil, fmt.Errorf("read stream %s: %w", stream, err)
	}
	defer end()
	request, _ := json.Marshal(query) // Strings and numbers always encode.
	began := time.Now()
	data, err := c.Request(ctx, "$JS.API.STREAM.MSG.GET."+stream, request)
	var response struct {
		Message *M                  `json:"message"`
		Error   *jetstream.APIError `json:"error"`
	}
	if err == nil {
		err = quickjson.Unmarshal(data, &response)
	}
	if response.Error != nil {
		c.mover.observe(began, response.Error)
	} else {
		c.mover.observe(began, err)
	}
	switch refusal := response.Error; {
	case errors.Is(err, nats.ErrNoResponders):
		err = ErrNoJetStream
	case err != nil:
	case refusal == nil, refusal.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return response.Message, nil
	case refusal.ErrorCode == jetstream.JSErrCodeStreamNotFound:
		err = ErrNoStream
	default:
		err = refusal
	}
	return nil, fmt.Errorf("read stream %s: %w", stream, err)
}
