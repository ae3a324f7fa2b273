package summary

import (
	"fmt"
	"slices"

	"github.com/pinion/pinion/internal/tokens"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// minRoom is the least to which the last turn is cut, and leastWindow the least that an overflow is taken to prove.
	minRoom     = 250
	leastWindow = 8000
)

// A Plan says how a context is compacted.
type Plan struct {
	// Cut is the place of the first message that is kept, and Room the tokens that those may take.
	Cut  int   `json:"cut"`
	Room int64 `json:"room"`
	// Window bounds each request for the summary. It is zero if the model's is unknown.
	Window int64 `json:"window"`
	// Size is that of the context before.
	Size int64 `json:"size"`
}

// NewPlan reports false if no compaction would shorten a context. Its previous summary, if any, is in prior.
func NewPlan(context *llm.Request, size int64, prior *session.Entry, limits Limits, trigger events.Trigger) (Plan, bool) {
	messages, plan := context.Messages, Plan{Size: size, Window: limits.Window}
	if trigger == events.Overflow {
		// The provider has shown that the window is less than was thought, but not by how much.
		plan.Window = min(limits.filled().Window, max(size, leastWindow))
		limits.Window = plan.Window
	}
	limits = limits.filled()
	fixed := fixedSize(context)
	free := limits.Window - limits.Reserve - fixed
	if trigger == events.Threshold && free <= 0 {
		return plan, false // Each turn would pay for a summary, and be over the threshold again.
	}
	spoken := tokens.Messages(Spoken(messages, prior)...)
	if trigger == events.Overflow && fixed >= limits.Window && spoken <= outputFor(limits.Window) {
		return plan, false // Even if the window is larger than was said, a summary may be no shorter.
	}
	keep := min(limits.Keep, spoken/2)
	// A summary that takes more than half of what is free goes into the reserve, so that the model still sees its latest results.
	plan.Room = max((free-min(outputFor(limits.Window), free/2))*2/3, minRoom)
	if trigger == events.Overflow {
		plan.Room = max(min(plan.Room, size/8), 4*minRoom)
	}
	// Where the provider counts more than bytes suggest, so it will for what is kept and for the summary's request.
	if guessed := fixed + spoken + 1; size > guessed {
		shrink := max(float64(guessed)/float64(size), 0.5)
		keep, plan.Room, plan.Window = scale(keep, shrink), scale(plan.Room, shrink), scale(plan.Window, shrink)
	}

	plan.Cut = cut(messages, min(keep, plan.Room))
	kept := tokens.Messages(messages[plan.Cut:]...)
	switch replies := withRole(messages[plan.Cut:], llm.RoleAssistant); {
	case kept > plan.Room && tokens.Messages(replies...) > plan.Room-minRoom/2:
		plan.Cut = len(messages) // A reply cannot be cut short: its calls are JSON, and its thinking is signed.
	case kept > plan.Room && len(withRole(messages[plan.Cut:], llm.RoleToolResult)) > 0:
		return plan, true
	}
	return plan, len(Spoken(messages[:plan.Cut], prior)) > 0
}

func fixedSize(context *llm.Request) int64 {
	return tokens.Tools(context.Tools) + tokens.Messages(systemOf(context.Messages)...)
}

// Blame returns a sentence on what fills most of a context and cannot be compacted, or "" if nothing does.
func Blame(context *llm.Request, prior *session.Entry) string {
	said, fixed := Spoken(context.Messages, prior), fixedSize(context)
	most := max((fixed+tokens.Messages(said...))*3/4, 4*minRoom)
	if fixed > most {
		return fmt.Sprintf("The system prompt, with AGENTS.md, the skills and the tools, alone has about %d tokens, which no summary can shorten.", fixed)
	}
	if last := withRole(said[max(len(said)-1, 0):], llm.RoleUser); tokens.Messages(last...) > most {
		return fmt.Sprintf("The latest prompt alone has about %d tokens; a shorter one can follow it.", tokens.Messages(last...))
	}
	return ""
}

func scale(n int64, by float64) int64 { return int64(float64(n) * by) }

func withRole(messages []llm.Message, role llm.Role) []llm.Message {
	return slices.DeleteFunc(slices.Clone(messages), func(m llm.Message) bool { return m.Role != role })
}

func spoken(m *llm.Message) bool { return m.Role != llm.RoleSystem && !m.Role.Custom() && !m.Failed() }

// Spoken returns the messages that a summary has to cover. The one that gave prior's summary is not among them.
func Spoken(messages []llm.Message, prior *session.Entry) []llm.Message {
	return slices.DeleteFunc(slices.Clone(messages), func(m llm.Message) bool {
		return !spoken(&m) || prior != nil && prior.Message != nil && m.Role == llm.RoleUser && m.Text() == prior.Message.Text()
	})
}

// cut returns the earliest place from which at most keep tokens follow, or else that of
// the last thing said. It is never between a call and its result.
func cut(messages []llm.Message, keep int64) int {
	at, size, inResults, keptAny := len(messages), int64(0), false, false
	for i := range slices.Backward(messages) {
		m := &messages[i]
		size += tokens.Messages(*m)
		if inResults = m.Role == llm.RoleToolResult || inResults && m.Role != llm.RoleAssistant; inResults {
			continue
		}
		if size > keep && keptAny {
			break
		}
		at, keptAny = i, keptAny || spoken(m)
	}
	return at
}

// Compact returns the entry that replaces messages, given their summary and the entries that they came from.
func (p *Plan) Compact(messages []llm.Message, summary string, history []session.Entry) session.Entry {
	older := messages[:p.Cut]
	entry := session.Entry{Type: session.EntryCompaction, Summary: summary, TokensBefore: p.Size}
	entry.System, entry.Kept = systemOf(older), fit(messages[p.Cut:], p.Room)
	entry.ReadFiles, entry.ModifiedFiles = Files(history, older)
	if summary != "" {
		entry.Message = Compaction(&entry, p.Window)
	}
	return entry
}

// systemOf returns the fewest system messages that leave the same prompt and tools as messages do.
func systemOf(messages []llm.Message) []llm.Message {
	head := llm.System(llm.SystemPrompt(messages))
	head.ToolsAdded = llm.DeclaredTools(messages)
	var additions []llm.Message
	for i := range messages {
		switch m := &messages[i]; {
		case m.Role != llm.RoleSystem:
		case m.ReplacesPrompt || i == 0:
			head.Timestamp, additions = m.Timestamp, nil
		case m.Text() != "":
			additions = append(additions, llm.Message{Role: llm.RoleSystem, Content: m.Content, Timestamp: m.Timestamp})
		}
		head.AddedToolNames = append(head.AddedToolNames, messages[i].AddedToolNames...)
	}
	head.AddedToolNames = slices.Compact(slices.Sorted(slices.Values(head.AddedToolNames)))
	if len(head.Content)+len(head.ToolsAdded)+len(head.AddedToolNames)+len(additions) == 0 {
		return nil
	}
	return append([]llm.Message{head}, additions...)
}
