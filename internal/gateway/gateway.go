// Package gateway makes model requests for sessions, and as a proxy for programs
// that run their own loop. It is the only part of a deployment that has a provider's key.
//
// A gateway makes one attempt at each request and says how it failed. Retries
// are the harness's, which counts them durably.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/limit"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/telemetry"
)

// DefaultSlots is how many requests a gateway makes at once, unless it is told otherwise.
const DefaultSlots = 10_000

var (
	errFull     = errors.New("the gateway has no free slot; raise its --slots, or start another")
	errDraining = errors.New("the gateway is shutting down; try again")
)

// Config describes a gateway. Only Model is required.
type Config struct {
	// Model may have the Rule and Usable methods of a providers.Set, for limits and for [AskModels].
	Model llm.Model
	// Route is set for a gateway that serves only the runs of its own process, and no proxy.
	Route     string
	Slots     int
	Heartbeat time.Duration
	Log       *slog.Logger
	Telemetry telemetry.Reporter
	// Listener, if set, gets the proxy over HTTP, for those who have one of Tokens. Shutdown closes it.
	Listener net.Listener
	Tokens   TokenFile
}

// Validate reports what is wrong with c's settings, if anything is.
func (c Config) Validate() error {
	if c.Slots < 0 || c.Heartbeat < 0 {
		return errors.New("a gateway's slots and heartbeat cannot be negative")
	}
	return nil
}

// A Gateway takes the requests that owners offer, and those of the proxy's clients.
type Gateway struct {
	conn    *wire.Conn
	model   llm.Model
	log     *slog.Logger
	station *wire.Station
	// Each of these is nil if the Config does not call for it.
	limiter *limit.Limiter
	pipes   *wire.Pipes
	web     *http.Server
	// patient ends when a drain is cut short.
	patient  context.Context
	cutShort context.CancelFunc

	mu       sync.Mutex
	free     int
	draining bool
	requests sync.WaitGroup
}

// Start serves requests until [Gateway.Shutdown]. It needs no other service to be up.
func Start(nc *nats.Conn, cfg Config) (g *Gateway, err error) {
	if err := cfg.Validate(); err != nil {
		return nil, err
	}
	g = &Gateway{conn: wire.New(nc), model: cfg.Model, log: cmp.Or(cfg.Log, slog.Default()), free: cmp.Or(cfg.Slots, DefaultSlots)}
	if g.station, err = wire.NewStation(g.conn, effect.Model, cfg.Heartbeat, g.log); err != nil {
		return nil, err
	}
	g.station.Telemetry = cfg.Telemetry
	g.patient, g.cutShort = context.WithCancel(g.station.Context)
	if err := g.serve(cfg); err != nil {
		g.cutShort()
		_ = g.Shutdown(g.patient) // Its error would only say that it was cut short.
		return nil, err
	}
	return g, nil
}

func (g *Gateway) serve(cfg Config) (err error) {
	if limited, ok := cfg.Model.(interface{ Rule(model string) limit.Rule }); ok {
		if g.limiter, err = limit.Start(g.conn, cfg.Model, limited.Rule, g.log); err != nil {
			return err
		}
		g.model = g.limiter
	}
	// Clients cannot know this gateway's settings, so they may count on the default.
	keepAlive := min(cmp.Or(cfg.Heartbeat, effect.DefaultHeartbeat), effect.DefaultHeartbeat)
	if cfg.Route == "" {
		handlers := map[string]wire.PipeHandler{wire.ProxySubject: g.answerPipe, wire.ModelsSubject: listModels(cfg.Model)}
		if g.pipes, err = g.conn.ServePipes(g.station.Context, keepAlive, g.admit, handlers); err != nil {
			return err
		}
	}
	if cfg.Route == "" && cfg.Listener != nil {
		routes := http.NewServeMux()
		routes.Handle(ProxyRoute, &Proxy{Model: llm.ModelFunc(g.proxy), Tokens: cfg.Tokens, Log: g.log, admit: g.admit, keepAlive: keepAlive})
		g.web = NewServer(routes)
		go g.web.Serve(cfg.Listener) //nolint:errcheck // It ends when it is closed.
		g.log.Info("serving HTTP", "url", "http://"+cfg.Listener.Addr().String())
	}
	// This comes last, since it waits until the server knows of every subscription.
	return g.station.Serve(wire.GatewayService, nil, wire.OfferSubject(cmp.Or(cfg.Route, harness.DefaultPool)), g.consider)
}

// admit takes a slot, which also holds up a drain until it is released.
func (g *Gateway) admit() (release func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.draining:
		return nil, errDraining
	case g.free == 0:
		return nil, errFull
	}
	g.free--
	g.requests.Add(1)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.free++
		g.requests.Done()
	}, nil
}

// consider ignores an offer that it cannot take. The owner repeats it, to any gateway.
func (g *Gateway) consider(request micro.Request) {
	offer, err := wire.Unpack[effect.Offer](g.station.Context, g.conn, wire.CoreShelf, request.Data())
	if err != nil {
		return
	}
	if release, err := g.admit(); err == nil {
		go func() {
			defer release()
			g.station.RunOffer(g.station.Context, offer, g.model, g.conn.Room())
		}()
	}
}

// Shutdown takes no more requests, and waits until the replies under way are stored or delivered.
// If ctx ends first it cancels them, so that other gateways make them again, and returns ctx's error.
func (g *Gateway) Shutdown(ctx context.Context) error {
	g.mu.Lock()
	g.draining = true
	g.mu.Unlock()
	if g.pipes != nil {
		g.pipes.StopOpening()
	}
	if g.limiter != nil {
		g.limiter.Dismiss()
		defer g.limiter.Close()
	}
	if g.web != nil {
		defer g.web.Close() //nolint:errcheck // Nothing is left to do about it.
	}
	defer context.AfterFunc(ctx, g.cutShort)()
	return g.station.Drain(ctx, g.requests.Wait)
}
