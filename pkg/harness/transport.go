package harness

import (
	"context"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/past"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/session"
)

// A Transport is a [Lane]'s way to the owners of sessions. A [Harness] has one
// within its process, and package client the one for NATS.
//
// Wiring for package client.
type Transport interface {
	Store() session.Store
	// Exists reports whether a session has a log. Without an error, its no is final.
	Exists(ctx context.Context, session string) (bool, error)
	// Deliver brings a command to the session's owner, waking one if need be, until it is answered.
	// It keeps no part of the command, and refuses one that is too large with [ErrTooLarge].
	Deliver(ctx context.Context, session string, cmd *Command) (Reply, error)
	// Subscribe returns what the session's owners publish from now on.
	Subscribe(session string) (Feed, error)
	// Glance asks the session's owner, if it has one, about the attempts that are under way.
	Glance(ctx context.Context, session string, glance *effect.Glance) (*effect.Sight, error)
}

// A WideTransport reaches a store that keeps the commits of all its sessions in one [past.Log].
//
// Wiring for package client.
type WideTransport interface {
	Transport
	past.Log
	// SubscribeAll returns what any owner publishes from now on.
	SubscribeAll() (Feed, error)
}

// A Feed has published events. Any may be lost, doubled or truncated.
//
// Wiring for package client.
type Feed interface {
	// Next waits for an event until ctx ends, and Pending reports whether it would not have to.
	Next(ctx context.Context) (events.Event, error)
	Pending() bool
	// Silent is told of each silence during an operation, and of the lanes as they then are.
	Silent(ctx context.Context, lanes []LaneStatus)
	Close()
}
