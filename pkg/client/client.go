// Package client uses a deployment: it sends commands to sessions, follows their
// events and reads what they have stored. It does all that the pinion command does.
//
// A command that returns without an error is stored. One that returns the
// context's error may or may not be, and is safe to send again with the same ID.
package client

import (
	"context"
	"iter"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/natsstore"
)

type (
	// A Lane is a handle on one line of conversation in a session.
	Lane = harness.Lane
	// Settings are what a lane remembers.
	Settings = harness.Settings
	// A Command is a request to a session. Send fills in its Lane, and its ID if that is empty.
	Command = harness.Command
	// A Cursor is a watcher's place in a session, or in all.
	Cursor = harness.Cursor
	// An Update is an event, and the cursor after it.
	Update = harness.Update
)

// The cursors that every session has.
const (
	FromSnapshot = harness.FromSnapshot
	FromStart    = harness.FromStart
	FromNow      = harness.FromNow
)

var (
	// ErrNotFound says that there is no such session or lane.
	ErrNotFound = harness.ErrNotFound
	// ErrBadCursor refuses a cursor that is no place in what is watched.
	ErrBadCursor = harness.ErrBadCursor
)

// Dial connects to NATS with the settings that Pinion's timers assume: it notices
// a frozen server within three seconds, and never gives up on a lost one.
// Use it for workers and orchestrators too.
func Dial(url string, options ...nats.Option) (*nats.Conn, error) { return wire.Dial(url, options...) }

// A Client is safe for concurrent use.
type Client struct {
	// Notice, if set, is given a sentence when a call has to wait for something
	// that may need a person, such as an orchestrator, or passes over a damaged session.
	// Set it before the first call.
	Notice func(sentence string)
	// Sender is that of each command that names none. Set it before the first call.
	Sender string

	conn  *wire.Conn
	store *natsstore.Store
}

// New returns a client of the deployment that nc reaches. The caller closes nc.
func New(nc *nats.Conn) *Client { return &Client{conn: wire.New(nc), store: natsstore.New(nc)} }

// Store returns the deployment's sessions, for the functions that work on any [session.Store]. It keeps their private workspaces too.
func (c *Client) Store() session.Store { return c.store }

// Session returns the main lane of a session. The first prompt creates it.
func (c *Client) Session(id string) *Lane { return c.Lane(id, session.MainLane) }

// Lane returns a lane of a session. The first prompt or setting creates it, at the main lane's last entry.
func (c *Client) Lane(id, lane string) *Lane { return harness.NewLane(transport{c}, id, lane) }

// Watch gives a snapshot of a session or starts from a cursor, catches up and goes live, as [harness.Harness.Watch] does.
func (c *Client) Watch(ctx context.Context, id string, from Cursor) iter.Seq2[Update, error] {
	return harness.Watch(ctx, transport{c}, id, from)
}

// WatchAll is [Client.Watch] for every session, those that begin later included. [FromSnapshot] begins with
// a snapshot of each, as it was when the watch began, and only the last of them has another cursor than that.
//
// The durable events of each session come in order. Its cursors are its own and count only those, so a watch
// that goes on from one gets the attempts that are under way from their start again.
// It passes over a damaged session, and gives [Client.Notice] the reason.
func (c *Client) WatchAll(ctx context.Context, from Cursor) iter.Seq2[Update, error] {
	return harness.WatchAll(ctx, transport{c}, from, c.passOver)
}

func (c *Client) passOver(damage error) {
	if c.Notice != nil {
		c.Notice("Passing over a session: " + damage.Error() + ".")
	}
}
