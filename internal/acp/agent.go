// Package acp lets an editor use a deployment through the Agent Client Protocol.
//
// It decides nothing about runs. Requests become commands of an [action.Desk], and all that the editor
// shows comes from one watch of each open session, whoever has started the run.
package acp

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/pinion/pinion/internal/action"
	"github.com/pinion/pinion/internal/catalogue"
	"github.com/pinion/pinion/internal/release"
)

// An agent answers the requests of one editor.
type agent struct {
	// ctx ends when the editor leaves.
	ctx  context.Context
	desk *action.Desk
	conn *sdk.AgentSideConnection
	// showsNotices says that the editor has a place for what is no part of the conversation.
	showsNotices atomic.Bool

	mu     sync.Mutex
	open   map[sdk.SessionId]*thread
	models []catalogue.Model
}

// Serve speaks the protocol until in ends. That aborts no run.
func Serve(ctx context.Context, desk *action.Desk, in io.Reader, out io.Writer, log *slog.Logger) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &agent{ctx: ctx, desk: desk, open: map[sdk.SessionId]*thread{}}
	output := &lockedWriter{out: out}
	messages, feed := io.Pipe()
	a.conn = sdk.NewAgentSideConnection(a, output, messages)
	a.conn.SetLogger(log)
	go func() {
		<-a.conn.Done()
		_ = messages.Close() // That cannot fail.
	}()
	err := screen(in, feed, output)
	_ = feed.Close()
	<-a.conn.Done()
	return err
}

func (a *agent) Initialize(_ context.Context, req sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	can := req.ClientCapabilities.Session
	a.showsNotices.Store(can != nil && can.Notices != nil)
	info := &sdk.Implementation{Name: "pinion", Title: new("Pinion"), Version: release.Version()}
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber, AgentInfo: info, AuthMethods: []sdk.AuthMethod{},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:        true,
			PromptCapabilities: sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
			McpCapabilities:    sdk.McpCapabilities{Http: a.embedded()},
			SessionCapabilities: sdk.SessionCapabilities{
				List: new(sdk.SessionListCapabilities), Resume: new(sdk.SessionResumeCapabilities),
				Close: new(sdk.SessionCloseCapabilities), Delete: new(sdk.SessionDeleteCapabilities),
			},
		},
	}, nil
}

// Authenticate is not offered, since keys come from the environment of a gateway.
func (*agent) Authenticate(context.Context, sdk.AuthenticateRequest) (sdk.AuthenticateResponse, error) {
	return sdk.AuthenticateResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodAuthenticate)
}

func (*agent) Logout(context.Context, sdk.LogoutRequest) (sdk.LogoutResponse, error) {
	return sdk.LogoutResponse{}, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

// embedded reports whether the tools run on the editor's machine.
func (a *agent) embedded() bool { return a.desk.Folder() != nil }

// listModels asks again for each session, since a fleet's gateway may have been away. A prompt tells of any failure.
func (a *agent) listModels(ctx context.Context) {
	if models, err := a.desk.Models(ctx); err == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.models = models
	}
}

func (a *agent) knownModels() []catalogue.Model {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.models
}
