//go:build linux

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session"
)

// summarizing gives the requests for a summary, which offer no tools, to a model of their own.
func summarizing(work, summaries llm.Model) llm.Model {
	return llm.ModelFunc(func(ctx context.Context, req llm.Request, emit func(llm.Delta)) (llm.Message, error) {
		if len(req.Tools) == 0 {
			return summaries.Stream(ctx, req, emit)
		}
		return work.Stream(ctx, req, emit)
	})
}

// answering makes a model of a function.
func answering(answer func(llm.Request) llm.Message) llm.Model {
	return llm.ModelFunc(func(_ context.Context, req llm.Request, emit func(llm.Delta)) (llm.Message, error) {
		reply := answer(req)
		llmtest.Stream(reply, emit)
		return reply, nil
	})
}

// tokensOf counts more than Pinion guesses, as providers do for code: a token for every three bytes.
func tokensOf(req llm.Request) int64 {
	data, _ := json.Marshal(req.Tools)
	size := len(data)
	for _, m := range req.Messages {
		for _, block := range m.Content {
			size += 12 + len(block.Text) + len(block.Arguments)
		}
	}
	return int64(size / 3)
}

func textOfAll(messages []llm.Message) (text string) {
	for _, m := range messages {
		text += m.Text() + "\n"
	}
	return text
}

func TestSixtyToolTurnsFitASmallWindow(t *testing.T) {
	onBoth(t, func(t *testing.T, deploy deployer) {
		const turns, window = 60, 16_000
		var turn atomic.Int64
		s := deploy(t, summarizing(answering(func(req llm.Request) llm.Message {
			reply := llmtest.Say("Finished.")
			if n := turn.Add(1); n == 1 {
				reply = llmtest.Call("write", `{"path":"first.txt","content":"one"}`)
			} else if n <= turns {
				reply = llmtest.Reply(llm.ToolCall(fmt.Sprint("call_", n), "read", fmt.Sprintf(`{"path":"part-%d.txt"}`, n)))
			}
			reply.Usage = llm.Usage{Input: tokensOf(req), Output: 20}
			return reply
		}), answering(func(llm.Request) llm.Message { return llmtest.Say("A summary that names no file.") })))
		var want []string
		for n := 2; n <= turns; n++ {
			want = append(want, fmt.Sprintf("marker %d;", n))
			s.write(fmt.Sprintf("part-%d.txt", n), want[n-2]+strings.Repeat("\nsome words on a line", 100+n%7*60))
		}

		out := s.pinion(0, "run", "--session", "s", "--context-window", fmt.Sprint(window), "work")
		equal(t, "answer", out.stdout, "Finished.\n")
		contains(t, out.stderr, "Compacting a context of about ", "The context now has about ")
		lacks(t, out.stderr, "A summary that")
		requests, summaries := s.provider.Requests(), 0
		for i, req := range requests {
			if size := tokensOf(req); size > window {
				t.Errorf("request %d has %d tokens", i, size)
			}
			if len(req.Tools) == 0 {
				if summaries++; summaries > 1 {
					contains(t, textOfAll(req.Messages), "A summary that names no file.")
				}
			}
		}
		if summaries < 5 || summaries > turns/3 {
			t.Errorf("%d summaries for %d turns", summaries, turns)
		}
		contains(t, textOfAll(requests[len(requests)-1].Messages), "A summary that", "Files modified", "first.txt", "Files read", "part-2.txt", "marker 60;")
		contains(t, s.pinion(0, "show", "s").stdout, want...)
	})
}

// chatted returns a site whose session s has had the prompts one, two and three.
func chatted(t *testing.T, deploy deployer, summaries ...llm.Model) *site {
	s := deploy(t, summarizing(answering(func(req llm.Request) llm.Message {
		return llmtest.Say("About " + req.Messages[len(req.Messages)-1].Text() + ".")
	}), inTurn(summaries...)))
	for _, prompt := range []string{"one", "two", "three"} {
		s.pinion(0, "run", "--session", "s", prompt)
	}
	return s
}

func (s *site) lastRequest() []llm.Message { return s.request(len(s.provider.Requests()) - 1) }

func (s *site) entries(args ...string) []session.Entry {
	return records[session.Entry](s.t, s.pinion(0, append([]string{"show", "--json"}, args...)...).stdout)
}

func TestCompactOnDemand(t *testing.T) {
	onBoth(t, func(t *testing.T, deploy deployer) {
		cutOff := llmtest.Say("Half a")
		cutOff.StopReason = llm.StopLength
		s := chatted(t, deploy, refuses(400, "not today"), says(" "), llmtest.Script(cutOff), says("The \x1b[2Jgist."))
		before := s.entries("s")
		for _, why := range []string{"not today", "empty", "cut off"} {
			complains(t, s.pinion(1, "compact", "s"), why)
			equal(t, "entries after a summary that is no good", s.entries("s"), before)
		}

		out := s.pinion(0, "compact", "s", "keep", "the numbers")
		contains(t, out.stdout, "gist.")
		wantPlain(t, out.stdout)
		contains(t, textOfAll(s.lastRequest()), "## Goal", "## Constraints", "## Progress", "## Decisions", "## Next steps", "About one.", "keep the numbers")
		contains(t, s.pinion(0, "show", "s").stdout, "About one.", "About three.", "[compaction of ", "gist.")

		s.pinion(0, "run", "--session", "s", "four")
		context := textOfAll(s.lastRequest())
		contains(t, context, "coding agent", "gist.", "About three.", "four")
		lacks(t, context, "About one.")
		complains(t, s.pinion(1, "compact", "nobody"), "not found")
	})
}

func TestCompactionThatWasKilledIsResumed(t *testing.T) {
	begin(t)
	s := chatted(t, embedded, newStall(), says("The gist."))
	compact := s.start("compact", "s")
	s.request(3)
	compact.Kill()
	complains(t, s.pinion(1, "rewind", "s", "start"), "is busy", "pinion resume s")
	contains(t, s.pinion(0, "lanes", "s").stdout, "interrupted")

	list := eventsIn(t, s.pinion(0, "resume", "s", "--json").stdout)
	end := list[len(list)-1]
	equal(t, "the end", []any{end.Type, end.Outcome}, []any{events.CompactionEnd, events.Completed})
	entries := s.entries("s")
	equal(t, "the last entry", []string{entries[len(entries)-1].ID, entries[len(entries)-1].Summary}, []string{end.EntryID, "The gist."})
}

func TestOverflowGetsOneCompactionAndOneRetry(t *testing.T) {
	begin(t)
	overflow := refuses(400, "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.")
	s := embedded(t, summarizing(
		inTurn(says("One."), overflow, says("Two."), overflow, overflow, says("Three.")),
		answering(func(llm.Request) llm.Message { return llmtest.Say("The gist.") })))
	s.pinion(0, "run", "--session", "s", "one")
	equal(t, "answer", s.pinion(0, "run", "--session", "s", "two").stdout, "Two.\n")
	s.wantRequests(4)
	complains(t, s.pinion(1, "run", "--session", "s", "three"), "maximum context length", "pinion resume --context-window TOKENS s")
	s.wantRequests(7)
	equal(t, "answer", s.pinion(0, "resume", "--context-window", "8000", "s").stdout, "Three.\n")
}
