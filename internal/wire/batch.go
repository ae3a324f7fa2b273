package wire

import (
	"context"
	"time"

	"github.com/synadia-io/orbit.go/jetstreamext"
)

const (
	batchMessages = 512
	batchBytes    = 4 << 20
	batchTimeout  = 2 * time.Second
)

// A Logged is a message in the log.
type Logged struct {
	Stored
	Subject string    `json:"subject"`
	Time    time.Time `json:"time"`
}

// LastLogged returns the last message of a part of the log, or nil.
func (c *Conn) LastLogged(ctx context.Context, part int) (*Logged, error) {
	return askLeader[Logged](ctx, c, LogStream(part), map[string]any{"last_by_subj": LogSubjects})
}

// LastCommit returns the last message of a session's log, or nil.
func (c *Conn) LastCommit(ctx context.Context, session string) (*Logged, error) {
	return askLeader[Logged](ctx, c, LogStreamOf(session), map[string]any{"last_by_subj": LogSubject(session)})
}

// Following returns a stream's next few messages on a subject, which may have wildcards.
// Any replica may supply them, but only the leader can say that there are none.
func (c *Conn) Following(ctx context.Context, stream, subject string, after uint64) ([]Logged, error) {
	if batch := c.fromReplica(ctx, stream, subject, after); len(batch) > 0 {
		return batch, nil
	}
	next, err := askLeader[Logged](ctx, c, stream, nextQuery(subject, after))
	if next == nil {
		return nil, err
	}
	return []Logged{*next}, nil
}

// fromReplica stops at the first sign of a lost message, which would look like a damaged log.
func (c *Conn) fromReplica(ctx context.Context, stream, subject string, after uint64) (batch []Logged) {
	end, err := c.BeginRead(ctx, stream)
	if err != nil {
		return nil
	}
	defer end()
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	messages, err := jetstreamext.GetBatch(ctx, c.JS, stream, batchMessages,
		jetstreamext.GetBatchSubject(subject), jetstreamext.GetBatchSeq(after+1), jetstreamext.GetBatchMaxBytes(batchBytes))
	if err != nil {
		return nil
	}
	previous := "0"
	for msg, err := range messages {
		if err != nil || msg.Header.Get("Nats-Last-Sequence") != previous {
			break
		}
		previous = msg.Header.Get("Nats-Sequence")
		batch = append(batch, Logged{Stored{msg.Sequence, msg.Data}, msg.Subject, msg.Time})
	}
	return batch
}
