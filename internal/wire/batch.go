package wire

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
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
	// orbit.go's GetBatch has an inbox that the connection's replies share, so the server sends each message twice.
	inbox, err := c.NC.SubscribeSync(c.NC.NewInbox())
	if err != nil {
		return nil
	}
	defer inbox.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	query := nextQuery(subject, after)
	query["batch"], query["max_bytes"] = batchMessages, batchBytes
	request, _ := json.Marshal(query) // Strings and numbers always encode.
	if c.NC.PublishRequest("$JS.API.DIRECT.GET."+stream, inbox.Subject, request) != nil {
		return nil
	}
	for previous := "0"; ; {
		msg, err := inbox.NextMsgWithContext(ctx)
		if err != nil || msg.Header.Get(jetstream.LastSequenceHeader) != previous {
			return batch
		}
		previous = msg.Header.Get(jetstream.SequenceHeader)
		sequence, unnumbered := strconv.ParseUint(previous, 10, 64) // A batch ends with a message that has no number.
		stored, undated := time.Parse(time.RFC3339Nano, msg.Header.Get(jetstream.TimeStampHeaer))
		if unnumbered != nil || undated != nil {
			return batch
		}
		batch = append(batch, Logged{Stored{sequence, msg.Data}, msg.Header.Get(jetstream.SubjectHeader), stored})
	}
}
