package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pinion/pinion/internal/release"
)

// handshakeVersion is the last version of the protocol that opens with "initialize".
const handshakeVersion = "2025-11-25"

// cancelGrace lets the SDK, which tells a server of a cancellation in the background, do so before a link closes.
const cancelGrace = 200 * time.Millisecond

// A link is one session with a server, and its process if it has one.
type link struct {
	transport sdk.Transport
	conn      sdk.Connection
	session   *sdk.ClientSession
	// A link has one of these two.
	process  *process
	endpoint *endpoint

	// usable ends, with the reason, when the link should take no more calls.
	usable context.Context
	retire context.CancelCauseFunc
	// ended is closed when the session is over.
	ended        chan struct{}
	toolsChanged chan struct{}
	subscribed   atomic.Bool
	// calls holds the running calls by their progress tokens.
	calls      sync.Map
	lastCancel atomic.Pointer[time.Time]
}

func (s *server) open(ctx context.Context) (*link, error) {
	if s.cfg.url != "" {
		return s.openWith(ctx, "")
	}
	// The SDK would start with "server/discover", which makes some older stdio servers
	// exit or fall silent. A server that knows only the newer way says so.
	l, err := s.openWith(ctx, handshakeVersion)
	if answer := answerIn(err); answer != nil && (answer.Code == jsonrpc.CodeMethodNotFound || answer.Code == sdk.CodeUnsupportedProtocolVersion) {
		return s.openWith(ctx, "")
	}
	return l, err
}

func (s *server) openWith(ctx context.Context, version string) (_ *link, err error) {
	l := &link{ended: make(chan struct{}), toolsChanged: make(chan struct{}, 1)}
	if s.cfg.url != "" {
		l.endpoint = newEndpoint(s.cfg.headers)
		l.transport = l.endpoint.transport(s.cfg.url)
	} else if l.process, err = startProcess(s.cfg.command, s.output); err == nil {
		l.transport = l.process.transport(s.output)
	} else {
		return nil, err
	}
	l.usable, l.retire = context.WithCancelCause(s.set.life)
	if l.conn, err = l.transport.Connect(ctx); err != nil {
		return nil, l.abandon(ctx, err)
	}
	// Parts of the handshake heed no context.
	stop := context.AfterFunc(ctx, func() { _ = l.conn.Close() })
	defer stop()
	if l.session, err = s.client(l).Connect(ctx, opened{l.conn}, &sdk.ClientSessionOptions{ProtocolVersion: version}); err != nil {
		if l.endpoint != nil {
			err = l.endpoint.explain(err)
		}
		return nil, l.abandon(ctx, err)
	}
	go func() {
		defer close(l.ended)
		l.retire(cmp.Or(l.session.Wait(), sdk.ErrConnectionClosed))
	}()
	return l, nil
}

// opened hands the SDK a connection that we hold too, so that we can close it while calls are running.
type opened struct{ conn sdk.Connection }

func (o opened) Connect(context.Context) (sdk.Connection, error) { return o.conn, nil }

func (s *server) client(l *link) *sdk.Client {
	client := sdk.NewClient(&sdk.Implementation{Name: "pinion", Version: release.Version()}, &sdk.ClientOptions{
		// No roots, sampling or elicitation: a worker has no model and nobody to ask.
		Capabilities: &sdk.ClientCapabilities{},
		// This would repeat a call whenever the server asks.
		MultiRoundTrip:              &sdk.MultiRoundTripOptions{Disabled: true},
		Logger:                      slog.New(sdkLog{s.output}),
		ToolListChangedHandler:      func(context.Context, *sdk.ToolListChangedRequest) { nudge(l.toolsChanged) },
		ProgressNotificationHandler: l.progress,
	})
	client.AddSendingMiddleware(sendOnce, l.watchSubscription)
	client.AddReceivingMiddleware(l.noteSubscription)
	return client
}

// watchSubscription retires an HTTP link whose stream of changes has ended. The SDK
// would not open another, and without sessions nothing else shows a restart.
func (l *link) watchSubscription(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		result, err := next(ctx, method, req)
		if method == "subscriptions/listen" && l.endpoint != nil && l.subscribed.Load() {
			l.retire(errors.New("its stream of notifications ended"))
		}
		return result, err
	}
}

func (l *link) noteSubscription(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		if method == "notifications/subscriptions/acknowledged" {
			l.subscribed.Store(true)
			nudge(l.toolsChanged) // The first list may be older than the subscription.
		}
		return next(ctx, method, req)
	}
}

// drain closes a retired link once its running calls have ended, or life has.
func (l *link) drain(life context.Context) {
	for l.busy() && life.Err() == nil {
		select {
		case <-time.After(cancelGrace):
		case <-life.Done():
		}
	}
	l.close()
}

func (l *link) busy() (busy bool) {
	l.calls.Range(func(_, _ any) bool {
		busy = true
		return false
	})
	return busy
}

func (l *link) close() {
	l.retire(sdk.ErrConnectionClosed)
	if l.busy() {
		time.Sleep(cancelGrace)
	} else if last := l.lastCancel.Load(); last != nil {
		time.Sleep(cancelGrace - time.Since(*last))
	}
	// Closing fails only for a server that is gone already.
	if l.conn != nil {
		_ = l.conn.Close()
	}
	if l.session != nil {
		_ = l.session.Close()
		<-l.ended
	}
	if l.process != nil {
		l.process.stop()
	} else {
		l.endpoint.base.CloseIdleConnections()
	}
}

// abandon closes a link that failed with err, and returns the best account of the failure.
func (l *link) abandon(ctx context.Context, err error) error {
	interruption := context.Cause(ctx)
	l.close()
	switch {
	case interruption != nil:
		return interruption
	case l.process != nil && isHangUp(err):
		return fmt.Errorf("its process %s", l.process.fate)
	}
	return err
}
