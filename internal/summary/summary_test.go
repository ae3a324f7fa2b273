package summary

import (
	"flag"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/pinion/pinion/internal/tokens"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line overrides it.
	m.Run()
}

func drawText(t *rapid.T, window int64) string {
	size := rapid.SampledFrom([]int64{1, 20, window / 20, window / 5, window * 3}).Draw(t, "tokens")
	return strings.Repeat(rapid.SampledFrom([]string{"word", "語"}).Draw(t, "unit"), int(size))
}

func resultOf(call llm.Block, text string, failed bool) llm.Message {
	return llm.Message{Role: llm.RoleToolResult, ToolCallID: call.ID, ToolName: call.Name, IsError: failed, Content: []llm.Block{llm.Text(text)}}
}

// drawConversation returns a context as it is before a request. Only its prompts are small.
func drawConversation(t *rapid.T, window int64) []llm.Message {
	messages := []llm.Message{llm.System("Work."), llm.User("Begin.")}
	for turn := range rapid.IntRange(1, 12).Draw(t, "turns") {
		reply := llmtest.Say(drawText(t, window))
		for i := range rapid.IntRange(0, 4).Draw(t, "calls") {
			reply.Content = append(reply.Content, llm.ToolCall(fmt.Sprint(turn, "-", i), "read", `{"path":"a"}`))
		}
		messages = append(messages, reply)
		for _, call := range reply.ToolCalls() {
			messages = append(messages, resultOf(call, drawText(t, window), false))
		}
		if len(reply.ToolCalls()) == 0 || rapid.Bool().Draw(t, "steered") {
			messages = append(messages, llm.User("More."))
		}
	}
	return messages
}

func TestAnyContextFitsAfterOneCompaction(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		limits := Limits{Window: rapid.SampledFrom([]int64{2000, 4000, 16_000}).Draw(t, "window")}
		messages := drawConversation(t, limits.Window)
		before, size := llm.Clone(messages), tokens.Messages(messages...)
		if !limits.Exceeded(size) {
			t.Skip()
		}
		plan, helps := NewPlan(&llm.Request{Messages: messages}, size, nil, limits, events.Threshold)
		if !helps {
			t.Fatalf("%d tokens are left as they are", size)
		}

		longest := strings.Repeat("word", int(outputFor(limits.Window)))
		for older, done := Spoken(messages[:plan.Cut], nil), (Place{}); done.Messages < len(older); {
			request, next := Request(older, done, longest, drawText(t, limits.Window), plan.Window)
			if asked := tokens.Context(&request) + int64(request.MaxTokens); next == done || asked > limits.Window || len(request.Tools) > 0 {
				t.Fatalf("a request for the summary goes from %v to %v with %d tokens", done, next, asked)
			}
			if done = next; !utf8.ValidString(request.Messages[1].Text()) {
				t.Fatalf("a character was cut in two at %v", done)
			}
		}

		after := session.Transcript([]session.Entry{plan.Compact(messages, longest, nil)})
		if size := tokens.Messages(after...); limits.Exceeded(size) {
			t.Fatalf("%d tokens are left", size)
		}
		// Sendable would drop a result without its call, and make one up for a call without it.
		if !reflect.DeepEqual(llm.Sendable(after), after) {
			t.Fatalf("the cut at %d parts a call from its result", plan.Cut)
		}
		if slices.ContainsFunc(after, func(m llm.Message) bool { return !utf8.ValidString(m.Text()) }) {
			t.Fatal("a character was cut in two")
		}
		if !reflect.DeepEqual(llm.Clone(messages), before) {
			t.Fatal("the entries' own messages have changed")
		}
	})
}

func TestDefaultsScaleDownWithTheWindow(t *testing.T) {
	for given, want := range map[Limits]Limits{
		{Window: 200_000}: {200_000, 16_384, 20_000},
		{Window: 16_000}:  {16_000, 4000, 4000},
		{Window: 16_000, Reserve: 16_384, Keep: 20_000}: {16_000, 12_000, 2000},
	} {
		if got := given.filled(); got != want {
			t.Errorf("%+v becomes %+v, want %+v", given, got, want)
		}
	}
	if (Limits{}).Exceeded(1 << 30) {
		t.Error("an unknown window is exceeded")
	}
}

func TestFilesAreInheritedAndCountOnlyIfTheCallWorked(t *testing.T) {
	var messages []llm.Message
	for _, c := range [][3]string{{"read", "./b"}, {"edit", "a"}, {"write", "denied", "fails"}, {"read", "old"}, {"bash", "c"}} {
		call := llm.ToolCall("same", c[0], fmt.Sprintf(`{"path":%q}`, c[1]))
		messages = append(messages, llmtest.Reply(call), resultOf(call, "", c[2] != ""))
	}
	read, modified := Files([]session.Entry{{ReadFiles: []string{"a", "b"}, ModifiedFiles: []string{"old"}}}, messages)
	if !slices.Equal(read, []string{"b"}) || !slices.Equal(modified, []string{"old", "a"}) {
		t.Errorf("read %q, modified %q", read, modified)
	}
}

func TestModifiedFilesComeFirstWhenTheListsAreTooLong(t *testing.T) {
	entry := &session.Entry{Summary: "Short.", ModifiedFiles: []string{"line\nbreak"}}
	for i := range 5000 {
		entry.ReadFiles = append(entry.ReadFiles, fmt.Sprint("folder/file-", i))
	}
	message := Compaction(entry, 16_000)
	if text := message.Text(); !strings.Contains(text, `"line\nbreak"`) || !strings.HasSuffix(text, " more") || tokens.Messages(*message) > 2100 {
		t.Errorf("%d tokens: %.300s", tokens.Messages(*message), text)
	}
}

func TestLongSystemPromptLeavesRoomForTheLatestResult(t *testing.T) {
	messages := []llm.Message{llm.System(strings.Repeat("rule", 8500)), llm.User("Begin.")}
	for turn := range 4 {
		call := llm.ToolCall(fmt.Sprint(turn), "read", `{"path":"a"}`)
		messages = append(messages, llmtest.Reply(call), resultOf(call, strings.Repeat("word", 1000), false))
	}
	plan, _ := NewPlan(&llm.Request{Messages: messages}, tokens.Messages(messages...), nil, Limits{Window: 16_000}, events.Threshold)
	if kept := plan.Compact(messages, "Short.", nil).Kept; len(kept) != 2 || kept[1].Text() != messages[len(messages)-1].Text() {
		t.Errorf("%d tokens are kept, want the last turn whole", tokens.Messages(kept...))
	}
}
