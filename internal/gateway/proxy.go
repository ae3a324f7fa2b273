package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/observe"
	"github.com/pinion/pinion/internal/relay"
	"github.com/pinion/pinion/pkg/llm"
)

// answerPipe answers a proxy request that came over NATS.
func (g *Gateway) answerPipe(ctx context.Context, request []byte, frames io.Writer) {
	req, refusal := relay.DecodeRequest(request)
	if refusal != nil {
		relay.Refuse(frames, refusal)
		return
	}
	relay.Send(ctx, frames, llm.ModelFunc(g.proxy), req)
}

// proxy makes a request that belongs to no stored session. Nobody else will try it
// again or book it, so a shutdown is a retryable error, and the log is its only ledger.
func (g *Gateway) proxy(client context.Context, req llm.Request, emit func(llm.Delta)) (reply llm.Message, err error) {
	ctx, cancel := context.WithCancel(client)
	defer cancel()
	defer context.AfterFunc(g.patient, cancel)()
	var usage llm.Usage
	defer func(began time.Time, model, session string) {
		if p := recover(); p != nil {
			err = fmt.Errorf("the model call panicked: %v", p)
		}
		if !reply.Usage.IsZero() {
			usage = reply.Usage
		}
		var cost any = "unknown"
		if usage.Cost != nil {
			cost = *usage.Cost
		}
		g.log.Info("proxied a request", "model", fmt.Sprintf("%.200s", model), "session", fmt.Sprintf("%.200s", session),
			"outcome", outcome(client, reply, err), "input", usage.Input, "output", usage.Output,
			"cache_read", usage.CacheRead, "cache_write", usage.CacheWrite, "cost", cost, "took", time.Since(began).Round(time.Millisecond))
	}(time.Now(), req.Model, req.Session)

	handle := req.Handle
	scope := observe.Scope{Reporter: g.station.Telemetry, Session: req.Session}
	reply, err = scope.Stream(ctx, g.model, req, func(delta llm.Delta) {
		if delta.Usage != nil {
			usage = *delta.Usage
		}
		emit(delta)
	})
	if errors.Is(err, effect.ErrHandedBack) || errors.Is(err, context.Canceled) && g.patient.Err() != nil {
		err = &llm.Error{Kind: llm.ErrorInterrupted, Message: errDraining.Error()}
		reply.StopReason, reply.ErrorKind, reply.ErrorMessage, reply.Handle = llm.StopError, llm.ErrorInterrupted, err.Error(), handle
	}
	return reply, err
}

func outcome(client context.Context, reply llm.Message, err error) string {
	switch refusal, refused := errors.AsType[*llm.Error](err); {
	case err == nil:
		return string(reply.StopReason)
	case client.Err() != nil:
		return string(llm.StopAborted)
	case refused:
		return string(refusal.Kind)
	}
	return string(llm.StopError)
}
