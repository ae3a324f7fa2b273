package tokens

import (
	"math"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
)

func TestContextGoesByTheLastUsageAndGuessesTheRest(t *testing.T) {
	hundred := llm.User(strings.Repeat("word", 50) + strings.Repeat("語", 50-2*framing))
	with := func(reply llm.Message, usage llm.Usage) llm.Message {
		reply.Usage = usage
		return reply
	}
	reported := with(llmtest.Reply(), llm.Usage{Input: 1000, CacheRead: 4000, Output: 7})
	for want, messages := range map[int64][]llm.Message{
		200:           {hundred, hundred},
		5107:          {hundred, reported, hundred},
		5207:          {reported, hundred, with(llmtest.Fail(llm.ErrorOverloaded, "busy"), llm.Usage{Input: 9}), hundred},
		100 + framing: {hundred, with(llmtest.Reply(), llm.Usage{Output: 7})},
		1<<32 + 100:   {with(llmtest.Reply(), llm.Usage{Input: math.MaxInt64}), hundred},
	} {
		if got := Context(&llm.Request{Messages: messages}); got != want {
			t.Errorf("got %d tokens, want %d", got, want)
		}
	}
}

func TestReplacedSystemPromptDoesNotCount(t *testing.T) {
	prompt := func(size int) llm.Message {
		m := llm.System(strings.Repeat("word", size-2*framing))
		m.ReplacesPrompt = true
		return m
	}
	reported := llmtest.Reply()
	reported.Usage.Input = 5000
	for want, messages := range map[int64][]llm.Message{
		300:  {prompt(100), prompt(200), prompt(300)},
		5100: {prompt(100), prompt(200), reported, prompt(400), prompt(300)},
		4100: {prompt(1000), reported, prompt(100)},
		100:  {prompt(9000), reported, prompt(100)},
	} {
		if got := Context(&llm.Request{Messages: messages}); got != want {
			t.Errorf("got %d tokens, want %d", got, want)
		}
	}
}
