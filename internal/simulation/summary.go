package simulation

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
)

// A scripted summary is only a name. The World remembers what its writer was shown,
// so it can unfold any context, and tell whether a message was lost or doubled.
type summary struct {
	covers []gist
	// branch says that it is of a branch that was left, and so no part of the conversation that has it.
	branch bool
	// sequels counts the latest requests for it that began in the middle of a message.
	sequels int
}

// A gist is a message's role and first word, which outlast any shortening.
type gist struct {
	role llm.Role
	name string
}

var (
	givenSummary   = regexp.MustCompile(`<summary>\n(.*)\n</summary>`)
	earlierSummary = regexp.MustCompile(`^<earlier-summary>\n(.*)\n`)
	speaker        = regexp.MustCompile(`(?m)^\[(user|assistant|result of \w+|failure of \w+)\]\n`)
)

// summaryIn returns the name of the summary that a text gives to a model, if it gives one.
func summaryIn(text string) string {
	if match := givenSummary.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// unfold returns the conversation that messages stand for. The lock must be held.
func (w *World) unfold(messages ...llm.Message) (gists []gist) {
	for i := range messages {
		if m := &messages[i]; m.Role != llm.RoleSystem && !m.Failed() {
			gists = append(gists, w.unfoldText(m.Role, m.Text())...)
		}
	}
	return gists
}

func (w *World) unfoldText(role llm.Role, text string) []gist {
	name := summaryIn(text)
	if d := w.summaries[name]; d != nil && !d.branch {
		return d.covers
	}
	if name == "" {
		name = firstWord(text)
	}
	return []gist{{role, name}}
}

func (w *World) covered(name string) []gist {
	if d := w.summaries[name]; d != nil {
		return slices.Clone(d.covers)
	}
	return nil
}

// readQuestion returns the summary that a request asks for. The lock must be held.
func (w *World) readQuestion(ref effect.Ref, question string) (name string, d *summary) {
	a := w.attempts[ref]
	d = &summary{branch: a.task.opener == events.RewindStart}
	if match := earlierSummary.FindStringSubmatch(question); match != nil {
		d.covers = w.covered(match[1])
		if earlier := w.summaries[match[1]]; earlier != nil && strings.Contains(question, "[the same message goes on]") {
			d.sequels = earlier.sequels + 1
		}
	}
	texts := speaker.Split(question, -1)[1:]
	for i, match := range speaker.FindAllStringSubmatch(question, -1) {
		role := llm.Role(match[1])
		if role != llm.RoleUser && role != llm.RoleAssistant {
			role = llm.RoleToolResult
		}
		d.covers = append(d.covers, w.unfoldText(role, texts[i])...)
	}
	return fmt.Sprintf("%s-summary%d-of-%d%s", ref.Session, a.task.summary, len(d.covers), strings.Repeat("-and-more", d.sequels)), d
}

// summaryHook makes what [Options.Summarize] supplies into a summary that can be unfolded.
func (w *World) summaryHook() harness.SummaryHook {
	if w.options.Summarize == nil {
		return nil
	}
	return func(ctx context.Context, request harness.SummaryRequest) (harness.SummaryAnswer, error) {
		answer, err := w.options.Summarize(ctx, request)
		if answer.Summary != "" {
			w.locked(func() {
				answer.Summary = fmt.Sprint(answer.Summary, "-", len(w.summaries))
				w.summaries[answer.Summary] = &summary{
					covers: append(w.covered(request.Previous), w.unfold(request.Messages...)...), branch: request.Trigger == "",
				}
			})
		}
		return answer, err
	}
}
