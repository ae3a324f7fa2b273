package openai

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/provider/internal/exchange"
)

const responsesAPI = "openai-responses"

// Responses is a model behind OpenAI's Responses API. It makes one attempt per
// call and takes no settings from the environment. It is safe for concurrent use.
type Responses struct {
	// APIKey is sent as a bearer token, unless the request has its own.
	// Local servers may need none.
	APIKey string
	// BaseURL is the address before "/responses". The default is OpenAI's.
	BaseURL string
	// Provider is recorded in each reply. The default is "openai".
	Provider string
	// HTTPClient defaults to [http.DefaultClient]. Redirects are never followed.
	HTTPClient *http.Client
	// IdleTimeout is how long the server may send nothing, before or during its
	// reply, until the attempt fails as interrupted. The default is five minutes.
	IdleTimeout time.Duration
	// Background has the provider answer later: Stream returns at once, with
	// [llm.StopDeferred] and a handle for [llm.Request.Handle]. The provider then
	// stores the request and its reply, which it is otherwise told not to do.
	Background bool
}

var _ llm.Model = (*Responses)(nil)

// Stream implements [llm.Model]. req.Model is the provider's own id, without a prefix.
//
// The reply records its API, provider and model. Keep those as they are: they
// decide whether its reasoning may be sent back.
//
// If ctx ends while a background request is being made, Stream waits up to five
// seconds more for the deferred reply, since only its handle can cancel the work.
func (r *Responses) Stream(ctx context.Context, req llm.Request, emit func(llm.Delta)) (llm.Message, error) {
	attempt, failed := exchange.Begin(exchange.Settings{
		API: responsesAPI, Provider: cmp.Or(r.Provider, defaultProvider), DefaultBaseURL: defaultBaseURL, Defers: true,
		APIKey: r.APIKey, BaseURL: r.BaseURL, HTTPClient: r.HTTPClient, IdleTimeout: r.IdleTimeout,
	}, &req)
	reader := newResponseReader(attempt, emit)
	switch {
	case failed != nil:
		reader.handle = req.Handle
	case req.Handle != "":
		failed = reader.follow(ctx, req.Handle, req.Cancel)
	default:
		failed = r.create(ctx, &req, reader)
	}
	return attempt.End(ctx, reader.message(), failed)
}

func (r *Responses) create(ctx context.Context, req *llm.Request, reader *responseReader) *llm.Error {
	body, err := targetOf(reader.attempt).responsesRequest(req, r.Background)
	if err != nil {
		return reader.attempt.Errorf(llm.ErrorBadRequest, "%v", err)
	}
	if r.Background && ctx.Err() == nil {
		var release func()
		ctx, release = withGrace(ctx)
		defer release()
	}
	return reader.ask(ctx, body, func(options ...option.RequestOption) error {
		service := responses.NewResponseService(options...)
		_, err := service.New(ctx, responses.ResponseNewParams{})
		return err
	})
}
