package localtest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pinion/pinion/internal/tokens"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/tool"
)

// fileTools return about as many tokens as a call asks for.
func fileTools() (tools []tool.Tool) {
	type args struct {
		Path   string `json:"path"`
		Tokens int    `json:"tokens"`
	}
	for _, name := range []string{"read", "write"} {
		tools = append(tools, tool.New(name, "Handles a file.", func(_ context.Context, a args) (tool.Result, error) {
			return tool.Text("<" + strings.Repeat("text", a.Tokens) + ">"), nil
		}))
	}
	return tools
}

func fileCall(name, path string, tokens int) llm.Block {
	return llm.ToolCall(path, name, fmt.Sprintf(`{"path":%q,"tokens":%d}`, path, tokens))
}

func sizeOf(req llm.Request) int64 { return tokens.Tools(req.Tools) + tokens.Messages(req.Messages...) }

// strict is a provider with a window. It gives these replies and then "done", with their
// usage, and numbers its summaries. It fails the test on a request that a real one would refuse.
func strict(t *testing.T, window int, replies ...llm.Message) *recorder {
	summaries := 0
	return answering(func(req llm.Request) llm.Message {
		if size := sizeOf(req) + int64(req.MaxTokens); size > int64(window) {
			t.Errorf("a request needs %d tokens of a window of %d", size, window)
		}
		var open []string
		for _, m := range req.Messages {
			if m.Role == llm.RoleToolResult && len(open) > 0 && open[0] == m.ToolCallID {
				open = open[1:]
			} else if m.Role == llm.RoleToolResult || len(open) > 0 {
				t.Errorf("the calls %q are followed by a %s message %s", open, m.Role, m.ToolCallID)
			}
			for _, call := range m.ToolCalls() {
				open = append(open, call.ID)
			}
		}
		reply := llmtest.Say("done")
		switch {
		case len(open) > 0:
			t.Errorf("the calls %q have no results", open)
		case asksForSummary(req):
			summaries++
			reply = llmtest.Say(fmt.Sprintf("Summary %d.", summaries))
		case len(replies) > 0:
			reply, replies = replies[0], replies[1:]
		}
		return using(sizeOf(req), reply)
	})
}

func isTurn(req llm.Request) bool { return !asksForSummary(req) }

func wantCompactions(t *testing.T, h *harness.Harness, want ...string) {
	t.Helper()
	var got []string
	for _, e := range eventsOf(t, h, events.CompactionEnd) {
		got = append(got, fmt.Sprint(e.Trigger, " ", e.Outcome))
	}
	if !slices.Equal(got, want) {
		t.Errorf("compactions = %q, want %q", got, want)
	}
}

func TestSixtyTurnsFitASmallWindowAndLoseNothing(t *testing.T) {
	promptly(t, func(t *testing.T) {
		replies := []llm.Message{llmtest.Reply(fileCall("write", "plan.md", 10))}
		for turn := 1; turn < 60; turn++ {
			replies = append(replies, llmtest.Reply(fileCall("read", fmt.Sprintf("part%d.go", turn), 1000)))
		}
		model := strict(t, 16_000, replies...)
		lane := open(t, harness.Options{Model: model, Tools: fileTools(), Settings: harness.Settings{ContextWindow: new(16_000), System: new("Be exact.")}}).Session("s")
		wantAnswer(t, lane, prompt("go"), "done")

		summaries := model.asked(asksForSummary)
		if len(summaries) < 4 || len(summaries) > 10 {
			t.Errorf("60,000 tokens took %d summaries", len(summaries))
		}
		for i, req := range summaries {
			if text := textOf(req); len(req.Tools) > 0 || !strings.Contains(text, "## Next steps") || i > 0 && strings.Count(text, fmt.Sprintf("Summary %d.", i)) != 1 {
				t.Errorf("request %d for a summary has tools, or lacks the headings or the summary before: %q, %.900q", i+1, offered(req), text)
			}
		}
		last := model.at(t, "part59.go")
		for _, want := range []string{"Be exact.", fmt.Sprintf("Summary %d.", len(summaries)), "Files modified:\n- \"plan.md\"\n", "Files read:\n- \"part1.go\"\n"} {
			if !strings.Contains(textOf(last), want) {
				t.Errorf("the last request lacks %q", want)
			}
		}
		first := model.asked(func(req llm.Request) bool { return isTurn(req) && compacted(req) })[0]
		if kept := tokens.Messages(first.Messages[2:]...); kept < 3000 || kept > 4000 || len(first.Tools) != 2 {
			t.Errorf("a compaction kept %d tokens and the tools %q, want about a quarter of the window, and both", kept, offered(first))
		}
		if whole := slices.DeleteFunc(texts(t, lane), func(text string) bool { return len(text) != 4002 }); len(whole) != 59 {
			t.Errorf("the history has %d whole results of read, want 59", len(whole))
		}
	})
}

func TestNoRequestOutgrowsItsWindowOrPartsACallFromItsResult(t *testing.T) {
	sizes := rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom([]int{0, 50, 400, 1500, 5000, 20_000}), 1, 5), 4, 12)
	for seed := range 30 {
		promptly(t, func(t *testing.T) {
			var replies []llm.Message
			for turn, results := range sizes.Example(seed) {
				var calls []llm.Block
				for i, size := range results {
					calls = append(calls, fileCall("read", fmt.Sprint(turn, "-", i), size))
				}
				replies = append(replies, llmtest.Reply(calls...))
			}
			window := 2000 << (seed % 4)
			h := open(t, harness.Options{Model: strict(t, window, replies...), Tools: fileTools(), Settings: harness.Settings{ContextWindow: &window}})
			if wantAnswer(t, h.Session("s"), prompt("go"), "done"); t.Failed() {
				t.Logf("window %d, results %v", window, sizes.Example(seed))
			}
		})
	}
}

func TestResultLargerThanTheWindowIsCutShortOnlyForTheModel(t *testing.T) {
	promptly(t, func(t *testing.T) {
		model := strict(t, 8000, llmtest.Reply(fileCall("read", "huge", 100_000)))
		lane := open(t, harness.Options{Model: model, Tools: fileTools(), Settings: smallWindow}).Session("s")
		wantAnswer(t, lane, prompt("go"), "done")
		wantAnswer(t, lane, prompt("again"), "done")
		if seen := new(model.resultAt(t, "huge")).Text(); !strings.HasPrefix(seen, "<text") || !strings.Contains(seen, "left out") || !strings.HasSuffix(seen, "text>") {
			t.Errorf("the model saw %.80q, want both ends and a note", seen)
		}
		wantTexts(t, lane, "go", "", "<"+strings.Repeat("text", 100_000)+">", "compaction", "done", "again", "done")
	})
}

func TestPromptLargerThanTheWindowFailsAlone(t *testing.T) {
	promptly(t, func(t *testing.T) {
		lane := open(t, harness.Options{Settings: smallWindow, Model: answering(func(req llm.Request) llm.Message {
			if sizeOf(req) > 8000 {
				return llmtest.Fail(errOverflow.Kind, errOverflow.Message)
			}
			return llmtest.Say("done")
		})}).Session("s")
		if _, err := lane.Prompt(t.Context(), strings.Repeat(padding, 100), asIs); !errors.Is(err, loop.ErrFailed) {
			t.Errorf("error = %v, want a failure", err)
		}
		wantAnswer(t, lane, prompt("shorter"), "done")
	})
}

func TestReportedUsageAndWhatFollowsItDecideWhenToCompact(t *testing.T) {
	for name, c := range map[string]struct {
		reported int64
		result   int
		want     []string
	}{
		"under the threshold":       {5900, 10, nil},
		"over it by usage":          {6100, 10, []string{"threshold completed"}},
		"over it with a new result": {5900, 200, []string{"threshold completed"}},
	} {
		t.Run(name, func(t *testing.T) {
			promptly(t, func(t *testing.T) {
				// By their bytes, the first two results would be due a compaction.
				model := byCue(map[string]llm.Message{
					"go": using(10, llmtest.Reply(fileCall("read", "a", 4000))), "a": using(100, llmtest.Reply(fileCall("read", "b", 4000))),
					"b": using(c.reported, llmtest.Reply(fileCall("read", "c", c.result))),
				})
				h := open(t, harness.Options{Model: model, Tools: fileTools(), Settings: smallWindow})
				wantAnswer(t, h.Session("s"), prompt("go"), "done")
				// The usage of the kept reply is of a context that is gone.
				wantAnswer(t, h.Session("s"), prompt("again"), "done")
				wantCompactions(t, h, c.want...)
			})
		})
	}
}

// twoTurns returns a harness whose session s has enough to compact, and is due that if the last reply says so.
func twoTurns(t *testing.T, opts harness.Options, reported int64, later func(llm.Request) llm.Message) (*harness.Harness, *recorder) {
	model := answering(func(req llm.Request) llm.Message {
		if cue := cueOf(req); cue == "one" {
			return llmtest.Say("first" + padding)
		} else if cue == "two" {
			return using(reported, llmtest.Say("second"+padding))
		}
		return later(req)
	})
	opts.Model, opts.Settings = model, smallWindow
	h := open(t, opts)
	wantAnswer(t, h.Session("s"), prompt("one"), "first"+padding)
	wantAnswer(t, h.Session("s"), prompt("two"), "second"+padding)
	return h, model
}

// summarizing answers a request for a summary with one reply, and any other with another.
func summarizing(summary, other llm.Message) func(llm.Request) llm.Message {
	return func(req llm.Request) llm.Message {
		if asksForSummary(req) {
			return summary
		}
		return other
	}
}

func TestBadSummaryChangesNothing(t *testing.T) {
	cutOff := llmtest.Say("## Goal\nTo")
	cutOff.StopReason = llm.StopLength
	for why, summary := range map[string]llm.Message{
		"no key": llmtest.Fail(llm.ErrorAuth, "no key"), "empty": llmtest.Say(" \n"), "cut off": cutOff, "called a tool": calls("read a"),
	} {
		t.Run(why, func(t *testing.T) {
			promptly(t, func(t *testing.T) {
				h, model := twoTurns(t, harness.Options{}, 7000, summarizing(summary, llmtest.Say("third")))
				lane := h.Session("s")
				first, err := entrySaying(t.Context(), lane, "first")
				must(t, err)
				_, compacting := lane.Compact(t.Context(), "")
				_, rewinding := lane.RewindWithSummary(t.Context(), first, "")
				for _, err := range []error{compacting, rewinding} {
					if !errors.Is(err, loop.ErrFailed) || !strings.Contains(err.Error(), why) {
						t.Errorf("error = %v, want a failure that says %q", err, why)
					}
				}
				wantAnswer(t, lane, prompt("three"), "third")
				wantCompactions(t, h, "manual failed", "threshold failed")
				wantTexts(t, lane, "one", "first"+padding, "two", "second"+padding, "three", "third")
				if sent := model.at(t, "three").Messages; len(sent) != 5 {
					t.Errorf("the next request has %d messages, want all 5", len(sent))
				}
			})
		})
	}
}

func TestOverflowGetsOneCompactionAndOneRetry(t *testing.T) {
	overflow := llmtest.Fail(errOverflow.Kind, errOverflow.Message)
	for name, c := range map[string]struct {
		summary, retry llm.Message
		tries          int
		compaction     string
	}{
		"that helps":          {llmtest.Say("Short."), llmtest.Say("third"), 2, "overflow completed"},
		"that does not":       {llmtest.Say("Short."), overflow, 2, "overflow completed"},
		"that overflows, too": {overflow, overflow, 1, "overflow failed"},
	} {
		t.Run(name, func(t *testing.T) {
			promptly(t, func(t *testing.T) {
				h, model := twoTurns(t, harness.Options{}, 0, func(req llm.Request) llm.Message {
					if isTurn(req) && !compacted(req) {
						return overflow
					}
					return summarizing(c.summary, c.retry)(req)
				})
				reply, err := h.Session("s").Prompt(t.Context(), "three", asIs)
				if refusal, _ := errors.AsType[*llm.Error](err); c.retry.Failed() && (refusal == nil || refusal.Kind != llm.ErrorContextOverflow) {
					t.Errorf("error = %v, want the overflow", err)
				} else if !c.retry.Failed() && (err != nil || reply.Text() != "third") {
					t.Errorf("answer = %q, %v", reply.Text(), err)
				}
				if tries, summaries := len(model.asked(isTurn))-2, len(model.asked(asksForSummary)); tries != c.tries || summaries != 1 {
					t.Errorf("%d tries and %d summaries, want %d and 1", tries, summaries, c.tries)
				}
				wantCompactions(t, h, c.compaction)
			})
		})
	}
}

func TestCompactionOnDemandFollowsInstructionsAndNeedsSomethingToCompact(t *testing.T) {
	promptly(t, func(t *testing.T) {
		h, model := twoTurns(t, harness.Options{}, 0, summarizing(llmtest.Say("Short."), llmtest.Say("third")))
		_, err := h.Session("s").Compact(t.Context(), "Keep the numbers.")
		must(t, err)
		if asked := textOf(model.asked(asksForSummary)[0]); !strings.Contains(asked, "Keep the numbers.") || !strings.Contains(asked, "first") {
			t.Errorf("the request lacks the instructions or the conversation: %q", asked)
		}
		if _, err := h.Session("s").Compact(t.Context(), ""); !errors.Is(err, harness.ErrNothingToCompact) {
			t.Errorf("a second compaction: error = %v", err)
		}
		wantAnswer(t, h.Session("s"), prompt("three"), "third")
		if sent := textOf(model.at(t, "three")); !strings.Contains(sent, "Short.") || strings.Contains(sent, "first") {
			t.Errorf("the next request is %.300q, want the summary for the first turn", sent)
		}
	})
}

func TestHookDecidesOnACompactionInARun(t *testing.T) {
	for name, c := range map[string]struct {
		answer     harness.SummaryAnswer
		compaction string
		sent       string
		summaries  int
	}{
		"declines": {harness.SummaryAnswer{Decline: true}, "threshold declined", "first", 0},
		"supplies": {harness.SummaryAnswer{Summary: "The hook's."}, "threshold completed", "The hook's.", 0},
		"passes":   {harness.SummaryAnswer{}, "threshold completed", "The model's.", 1},
	} {
		t.Run(name, func(t *testing.T) {
			promptly(t, func(t *testing.T) {
				h, model := twoTurns(t, harness.Options{Summarize: func(_ context.Context, r harness.SummaryRequest) (harness.SummaryAnswer, error) {
					if r.Trigger != events.Threshold || r.Messages[0].Text() != "one" {
						t.Errorf("the hook was asked %.200v", r)
					}
					return c.answer, nil
				}}, 7000, summarizing(llmtest.Say("The model's."), llmtest.Say("third")))
				wantAnswer(t, h.Session("s"), prompt("three"), "third")
				wantCompactions(t, h, c.compaction)
				if sent, summaries := textOf(model.at(t, "three")), len(model.asked(asksForSummary)); !strings.Contains(sent, c.sent) || summaries != c.summaries {
					t.Errorf("after %d summaries the request is %.300q, want %d and %q", summaries, sent, c.summaries, c.sent)
				}
			})
		})
	}
}

func TestAbortDuringASummaryChangesNothing(t *testing.T) {
	for _, cmd := range []harness.Command{prompt("three"), {Kind: harness.Compact}, {Kind: harness.Rewind, Summarize: true}} {
		promptly(t, func(t *testing.T) {
			var h *harness.Harness
			h, _ = twoTurns(t, harness.Options{Summarize: func(ctx context.Context, _ harness.SummaryRequest) (harness.SummaryAnswer, error) {
				_, err := h.Session("s").Abort(t.Context())
				<-ctx.Done()
				return harness.SummaryAnswer{Summary: "Too late."}, err
			}}, 7000, func(llm.Request) llm.Message { return llmtest.Say("unwanted") })
			if _, err := harness.Answer(h.Session("s").Run(t.Context(), cmd)); !errors.Is(err, loop.ErrAborted) {
				t.Errorf("%s: error = %v, want an abort", cmd.Kind, err)
			}
			want := []string{"one", "first" + padding, "two", "second" + padding}
			if cmd.Kind == harness.Prompt {
				want = append(want, "three", "")
			}
			wantTexts(t, h.Session("s"), want...)
		})
	}
}

func TestPromptThatFilledTheWindowIsSummarizedWhole(t *testing.T) {
	promptly(t, func(t *testing.T) {
		model := strict(t, 8000, llmtest.Reply(fileCall("read", "a", 100)))
		rules := numbered("規則-", 2000)
		lane := open(t, harness.Options{Model: model, Tools: fileTools(), Settings: smallWindow}).Session("s")
		_, err := lane.Prompt(t.Context(), strings.Join(rules, "\n"), asIs)
		must(t, err)
		var told strings.Builder
		for _, req := range model.asked(asksForSummary) {
			told.WriteString(cueOf(req))
		}
		if lost := slices.DeleteFunc(rules, func(rule string) bool { return strings.Contains(told.String(), rule+"\n") }); len(lost) > 0 {
			t.Errorf("%d rules reached no summary, from %s on", len(lost), lost[0])
		}
	})
}

func TestOverflowNamesWhatNoSummaryCanShorten(t *testing.T) {
	huge := strings.Repeat(padding, 20)
	for want, c := range map[string]struct {
		system, prompt string
		summaries      int
	}{
		"The system prompt, with AGENTS.md, the skills and the tools, alone has about 100": {huge, "go", 0},
		"The latest prompt alone has about 100":                                            {"Work.", huge, 1},
	} {
		promptly(t, func(t *testing.T) {
			model := answering(summarizing(llmtest.Say("Short."), llmtest.Fail(errOverflow.Kind, errOverflow.Message)))
			lane := open(t, harness.Options{Model: model, Settings: smallWindow}).Session("s")
			for range 2 {
				if _, err := lane.Prompt(t.Context(), c.prompt, harness.Settings{System: &c.system}); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("error = %v, want %q", err, want)
				}
			}
			if got := len(model.asked(asksForSummary)); min(got, 1) != c.summaries {
				t.Errorf("%s: %d requests for a summary", want, got)
			}
		})
	}
}
