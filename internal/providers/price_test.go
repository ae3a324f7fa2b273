package providers

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/catalogue"
	"github.com/pinion/pinion/pkg/llm"
)

func (r *rig) prices(name string) *catalogue.Prices {
	p, id, err := r.find(name)
	if err != nil {
		r.t.Fatal(err)
	}
	return p.describe(id).Prices
}

// rates are [catalogue.Prices] whose fields need no names.
type rates catalogue.Prices

func TestPricesComeFromTheFileAndElseFromTheCatalogue(t *testing.T) {
	r := newRig(t, `
providers:
  corp: {base-url: "http://corp.test", catalogue: openai}
  other: {base-url: "http://corp.test"}
  copilot: {base-url: "http://corp.test"}
  minimax: {base-url: "http://corp.test"}
models:
  openai/o3: {prices: {input: 4, output: 9}}
  openai/gpt-5: {context-window: 1000}
  ollama/qwen3:8b: {prices: {input: 0, output: 0}}`, env{"OPENAI_BASE_URL": "http://own.test"})
	for name, want := range map[string]*rates{
		// The catalogue has the price of a read in either of its fields, or in both.
		"anthropic/claude-sonnet-4-6":        {3, 15, 0.3, 3.75},
		"openai/gpt-4o":                      {2.5, 10, 1.25, 2.5},
		"openai/gpt-4.1-mini":                {0.4, 1.6, 0.1, 0.4},
		"openai/gpt-5":                       {1.25, 10, 0.125, 1.25},
		"openai/gpt-5.4":                     {2.5, 15, 0.25, 2.5},
		"openai/gpt-5.4-pro":                 {30, 180, 30, 30},
		"openai/gpt-5.6-sol":                 {5, 30, 0.5, 6.25},
		"deepseek/deepseek-v4-flash":         {0.14, 0.28, 0.0028, 0.14},
		"gemini/gemini-3.1-flash-lite":       {0.25, 1.5, 0.025, 0.25},
		"gemini/models/gemini-2.5-pro":       {1.25, 10, 0.125, 1.25},
		"openrouter/google/gemini-3.6-flash": {0.75, 3.75, 0.075, 0.75},
		"openrouter/qwen/qwen3.6-plus":       {0.325, 1.95, 0.325, 0.40625},
		"minimax/MiniMax-M2.7":               {0.3, 1.2, 0.06, 0.375},

		"anthropic/claude-haiku-4-5":          {1, 5, 0.1, 1.25},
		"anthropic/claude-opus-4-0":           {15, 75, 1.5, 18.75},
		"openai/gpt-4o-2024-08-06":            {2.5, 10, 1.25, 2.5},
		"openai/gpt-4o-2024-05-13":            nil,
		"anthropic/claude-haiku-4-5-20990101": nil,
		"openai/gpt-4o-audio-preview":         nil,

		"openrouter/openai/gpt-oss-20b:free": {},
		"copilot/gpt-4.1":                    nil,
		"corp/gpt-4o":                        {2.5, 10, 1.25, 2.5},
		"other/gpt-4o":                       nil,
		"openai/o3":                          {4, 9, 4, 4},
		"ollama/qwen3:8b":                    {},
		"ollama/other":                       nil,
	} {
		if got := r.prices(name); asJSON(got) != asJSON(want) {
			t.Errorf("prices of %s = %+v, want %+v", name, got, want)
		}
		if err := r.CheckPrice(name); (err == nil) != (want != nil) {
			t.Errorf("CheckPrice(%s) = %v, with prices %+v", name, err, want)
		}
	}
}

func wantCost(t *testing.T, what string, usage llm.Usage, want float64) {
	t.Helper()
	if usage.Cost == nil || math.Abs(*usage.Cost-want) > 1e-12 {
		t.Errorf("%s: usage = %s, want a cost of %v", what, asJSON(usage), want)
	}
}

const (
	counted  = `{"choices":[],"usage":{"prompt_tokens":1000,"completion_tokens":100,"prompt_tokens_details":{"cached_tokens":400}}}`
	finished = `{"choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}]}`
	// gpt-4o's price of those counts.
	countedCost = (600*2.5 + 400*1.25 + 100*10) / 1e6
)

func TestEveryReplyThatCountedTokensHasItsCost(t *testing.T) {
	r := newRig(t, "", env{"OPENAI_BASE_URL": "http://own.test"})
	for ending, answer := range map[llm.StopReason]http.HandlerFunc{
		llm.StopEnd:   streams(counted, finished),
		llm.StopError: streams(counted, `{"error":{"message":"boom"}}`),
		llm.StopAborted: func(w http.ResponseWriter, req *http.Request) {
			streams(counted)(w, req)
			_ = http.NewResponseController(w).Flush()
			<-req.Context().Done()
		},
	} {
		r.mu.Lock()
		r.answer = answer
		r.mu.Unlock()
		ctx, abort := context.WithCancel(t.Context())
		var live llm.Usage
		reply, _ := r.Stream(ctx, hello("openai/gpt-4o"), func(d llm.Delta) {
			if d.Usage != nil {
				if live = *d.Usage; ending == llm.StopAborted {
					abort()
				}
			}
		})
		abort()
		if reply.StopReason != ending {
			t.Errorf("reply ended with %s, want %s", reply.StopReason, ending)
		}
		wantCost(t, string(ending)+" reply", reply.Usage, countedCost)
		wantCost(t, string(ending)+" delta", live, countedCost)
	}
}

func TestUnknownCostIsNil(t *testing.T) {
	for model, answer := range map[string]http.HandlerFunc{"openai/mine": streams(counted, finished), "openai/gpt-4o": streams(finished)} {
		r := newRig(t, "", env{"OPENAI_BASE_URL": "http://own.test"})
		r.answer = answer
		if reply, err := r.Stream(t.Context(), hello(model), nil); err != nil || reply.Usage.Cost != nil {
			t.Errorf("%s: usage = %s and error = %v, want no cost", model, asJSON(reply.Usage), err)
		}
	}
}

func TestCancelledDeferredReplyHasItsCost(t *testing.T) {
	r := newRig(t, "", env{"OPENAI_API_KEY": "own"})
	r.answer = func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"id":"resp_1","status":"cancelled","usage":{"input_tokens":1000,"output_tokens":100,"input_tokens_details":{"cached_tokens":400}}}`)
	}
	reply, err := r.Stream(t.Context(), llm.Request{Model: "openai/gpt-4o", Handle: "resp_1", Cancel: true}, nil)
	if got := r.requests(); reply.StopReason != llm.StopAborted || len(got) != 1 || got[0].url != "https://api.openai.com/v1/responses/resp_1/cancel" {
		t.Errorf("reply = %+v, %v after %+v, want it cancelled", reply, err, got)
	}
	wantCost(t, "cancelled reply", reply.Usage, countedCost)
	// A budget must not put out of reach what is already running.
	r.send(llm.Request{Model: "openai/unpriced", Handle: "resp_1", Cancel: true, NeedsPrice: true})
}

func TestBudgetOnAnUnknownPriceIsRefusedWithACureThatWorks(t *testing.T) {
	req := hello("anthropic/mine")
	req.NeedsPrice = true
	message := newRig(t, "", allKeys(nil)).wantRefusal(req, llm.ErrorBadRequest, "a budget needs a price", "models: ")
	cured := newRig(t, message[strings.Index(message, "models: "):], allKeys(nil))
	cured.send(req)
	if err := cured.CheckPrice("anthropic/other"); !errors.As(err, new(*llm.Error)) {
		t.Errorf("CheckPrice of another model = %v, want a refusal", err)
	}
}
