package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/pkg/session"
)

const (
	// requestTimeout bounds one try. Whatever times out here is safe to try again.
	requestTimeout = 2 * time.Second
	// maxRoom is what goes into one message at most, and headroom what is kept for its headers.
	maxRoom  = 960 << 10
	headroom = 1 << 10
)

var (
	// ErrConflict says that a subject's last message is not the one that a write expected.
	ErrConflict = errors.New("the subject has another last message")
	// ErrNoStream says that a stream is not there, or not yet.
	ErrNoStream = errors.New("the stream does not exist")
)

// A Conn is a NATS connection as Pinion uses it. It is safe for concurrent use.
type Conn struct {
	NC *nats.Conn
	JS jetstream.JetStream

	mover mover
	mutes mutes

	reads, writes gate
}

// New wraps nc, which stays the caller's to close.
func New(nc *nats.Conn) *Conn {
	js, _ := jetstream.New(nc, jetstream.WithDefaultTimeout(requestTimeout)) // Only an invalid option fails.
	c := &Conn{NC: nc, JS: js, mover: mover{nc: nc}, mutes: mutes{nc: nc, streams: map[string]*mute{}}}
	c.reads.width, c.writes.width = maxReads, maxWrites
	c.mover.remember()
	return c
}

// Room returns how many bytes fit one message.
func (c *Conn) Room() int { return min(int(cmp.Or(c.NC.MaxPayload(), 1<<20))-headroom, maxRoom) }

// alone reports whether the connection is up, and to a server without a cluster.
func (c *Conn) alone() bool { return c.NC.IsConnected() && c.NC.ConnectedClusterName() == "" }

// Tell publishes a message that will be repeated or is soon old. It drops what would
// only pile up in the buffer of a lost connection.
func (c *Conn) Tell(subject string, data []byte) {
	if c.NC.IsConnected() {
		_ = c.NC.Publish(subject, data)
	}
}

// Request makes one try at a request.
func (c *Conn) Request(ctx context.Context, subject string, data []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := c.NC.RequestWithContext(ctx, subject, data)
	if err != nil {
		return nil, err
	}
	return reply.Data, nil
}

// Append stores msg if the last message on its subject has the sequence after, or
// if after is zero and there is none. It fails with [ErrConflict] or [session.ErrFull]
// when the stream refuses. After any other error the message may be stored.
func (c *Conn) Append(ctx context.Context, msg *nats.Msg, after uint64) (uint64, error) {
	return c.store(ctx, msg, jetstream.WithExpectLastSequencePerSubject(after))
}

// The codes of the JetStream errors that nats.go has no name for.
const (
	codeAccountFull   jetstream.ErrorCode = 10002
	codeNoCluster     jetstream.ErrorCode = 10008
	codeServerFull    jetstream.ErrorCode = 10023
	codeStorageFull   jetstream.ErrorCode = 10047
	codeSubjectsTaken jetstream.ErrorCode = 10065
	codeStoreFailed   jetstream.ErrorCode = 10077
	codeSubjectBusy   jetstream.ErrorCode = 10164
)

func (c *Conn) store(ctx context.Context, msg *nats.Msg, condition jetstream.PublishOpt) (uint64, error) {
	if c.mutes.refuses(msg.Subject) {
		return 0, asFull(ErrMute)
	}
	leave, err := c.writes.enter(ctx, streamKey(msg.Subject))
	if err != nil {
		return 0, err
	}
	defer leave()
	if c.mutes.refuses(msg.Subject) { // It may have come to that during the wait.
		return 0, asFull(ErrMute)
	}
	began := time.Now()
	try, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ack, err := c.publish(try, msg, condition)
	c.mover.observe(began, err)
	// In a cluster, the same silence is more likely an election.
	ignored := errors.Is(err, context.DeadlineExceeded) && c.alone()
	if ctx.Err() == nil && c.mutes.record(msg.Subject, began, ignored && c.NC.FlushTimeout(requestTimeout/2) == nil) {
		return 0, ErrMute
	}
	if err == nil {
		return ack.Sequence, nil
	}
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, jetstream.ErrNoStreamResponse):
		return 0, ErrNoStream
	case refused && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
		return 0, ErrConflict
	case refused && meansFull(refusal):
		return 0, fmt.Errorf("%w (JetStream says: %s); free some disk space or raise its limits", session.ErrFull, refusal.Description)
	}
	return 0, err
}

// publish waits out a write to the same subject that a cluster has under way, since until then
// it does not judge the condition. That may be the writer's own last: the acknowledgement comes first.
func (c *Conn) publish(ctx context.Context, msg *nats.Msg, condition jetstream.PublishOpt) (*jetstream.PubAck, error) {
	for gap := minGap; ; gap *= 2 {
		ack, err := c.JS.PublishMsg(ctx, msg, condition, jetstream.WithRetryAttempts(0))
		if refusal, refused := errors.AsType[*jetstream.APIError](err); !refused || refusal.ErrorCode != codeSubjectBusy {
			return ack, err
		}
		select {
		case <-time.After(gap):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func meansFull(refusal *jetstream.APIError) bool {
	switch refusal.ErrorCode {
	case codeAccountFull, codeServerFull, codeStorageFull:
		return true
	case codeStoreFailed:
		return strings.Contains(refusal.Description, "maximum") || strings.Contains(refusal.Description, "no space")
	}
	return false
}
