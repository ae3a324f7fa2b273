package limit

import (
	"github.com/pinion/pinion/internal/tokens"
	"github.com/pinion/pinion/pkg/llm"
)

// estimate guesses what a request will count for.
func estimate(req *llm.Request) int64 {
	return tokens.Context(req) + tokens.Bounded(int64(req.MaxTokens))
}

// tokensUsed keeps the estimate for a request that the provider took but did not count.
func tokensUsed(usage llm.Usage, refusal *llm.Error, estimate int64) int64 {
	if usage.Tokens() > 0 || refusal != nil && refusal.Status != 0 {
		return tokens.Bounded(usage.Tokens())
	}
	return estimate
}
