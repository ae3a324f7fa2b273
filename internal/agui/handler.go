// Package agui serves sessions to front ends that speak AG-UI 1.0.
package agui

import (
	"context"
	"errors"
	"net/http"

	"github.com/pinion/pinion/pkg/client"
)

// ErrInvalid is the cause of every error for which the request itself is to blame.
var ErrInvalid = errors.New("invalid AG-UI request")

// A Handler answers a RunAgentInput with a stream of events. Its caller checks who may ask, and limits the body.
type Handler struct {
	Client *client.Client
	// Prepare gives a command that starts or resumes a run its default settings, agents and route.
	Prepare func(ctx context.Context, lane *client.Lane, cmd *client.Command) error
	// Fail answers a request whose stream has not begun.
	Fail func(w http.ResponseWriter, r *http.Request, err error)
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.Fail(w, r, errors.ErrUnsupported)
}
