package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/relay"
	"github.com/pinion/pinion/internal/sse"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/llm"
)

const (
	// ProxyRoute is the pattern to serve a [Proxy] under.
	ProxyRoute = "POST " + relay.Path
	// uploadLimit is how long a request's body may take to arrive.
	uploadLimit = 2 * time.Minute
)

// NewServer returns an HTTP server that silent connections do not hold for ever.
func NewServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: uploadLimit, IdleTimeout: 2 * time.Minute}
}

// A Proxy serves a model over HTTP to whoever has a token.
type Proxy struct {
	Model  llm.Model
	Tokens TokenFile
	Log    *slog.Logger

	// admit, if set, is asked before a body is read.
	admit     func() (release func(), err error)
	keepAlive time.Duration
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !p.authenticate(w, r) {
		return
	}
	if r.ContentLength > relay.MaxRequest {
		refuse(w, http.StatusRequestEntityTooLarge, relay.TooLarge())
		return
	}
	if p.admit != nil {
		release, err := p.admit()
		if err != nil {
			refuse(w, http.StatusServiceUnavailable, err)
			return
		}
		defer release()
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, relay.MaxRequest))
	if errors.As(err, new(*http.MaxBytesError)) {
		refuse(w, http.StatusRequestEntityTooLarge, relay.TooLarge())
		return
	} else if err != nil {
		refuse(w, http.StatusRequestTimeout, errors.New("the request's body did not arrive"))
		return
	}
	req, refusal := relay.DecodeRequest(body)
	if refusal != nil {
		refuse(w, http.StatusBadRequest, refusal)
		return
	}
	p.stream(r.Context(), w, req)
}

func (p *Proxy) authenticate(w http.ResponseWriter, r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch admitted, err := p.Tokens.admits(strings.TrimSpace(token)); {
	case err != nil:
		p.Log.Error("the proxy refuses every request", "error", err)
		refuse(w, http.StatusServiceUnavailable, errors.New("the proxy cannot read its tokens; its log says why"))
	case !admitted || !strings.EqualFold(scheme, "Bearer"):
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuse(w, http.StatusUnauthorized, errors.New("the proxy needs a bearer token from its --proxy-tokens file"))
	default:
		return true
	}
	return false
}

// refuse closes the connection, since the server would otherwise wait for the rest of the body before it answers.
func refuse(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Connection", "close")
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]string{"message": err.Error()}}) // The client may have left.
}

func (p *Proxy) stream(ctx context.Context, w http.ResponseWriter, req llm.Request) {
	events := sse.Open(w, cmp.Or(p.keepAlive, effect.DefaultHeartbeat), wire.StallLimit)
	defer events.Close()
	relay.Send(ctx, events, p.Model, req)
}
