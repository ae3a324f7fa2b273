package localtest

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/skills"
)

func only(names ...string) *harness.Choice { return &harness.Choice{Names: names} }

func newOutside() *outside { return &outside{starts: map[string]int{}, met: make(chan struct{})} }

func costing(dollars float64, reply llm.Message) llm.Message {
	reply.Usage = llm.Usage{Input: 1, Cost: &dollars}
	return reply
}

func as(agent string, cmd harness.Command) harness.Command {
	cmd.Settings.Agent = agent
	return cmd
}

var reader = harness.Agent{Description: "reads", Settings: harness.Settings{Model: "small", System: new("Only read."), MaxTokens: new(500), Tools: only("look")}}

func TestAgentShapesRequestsAndItsForbiddenToolIsNeitherOfferedNorRun(t *testing.T) {
	promptly(t, func(t *testing.T) {
		w, model := newOutside(), byCue(map[string]llm.Message{"go": calls("look a", "push b"), "now": calls("push c")})
		lane := open(t, harness.Options{
			Model: model, Tools: w.tools(nil), Settings: harness.Settings{System: new("Do anything.")},
			Agents: harness.Agents{"reader": reader, "plain": {}},
		}).Session("s")
		if _, err := lane.Send(t.Context(), as("raeder", prompt("typo"))); !errors.Is(err, harness.ErrNoAgent) || !strings.Contains(err.Error(), "plain, reader") {
			t.Errorf("error = %v, want ErrNoAgent with the names", err)
		}
		wantAnswer(t, lane, as("reader", prompt("go")), "done")
		wantAnswer(t, lane, prompt("still"), "done")
		for _, cue := range []string{"go", "b", "still"} {
			if req := model.at(t, cue); req.Model != "small" || req.MaxTokens != 500 || llm.SystemPrompt(req.Messages) != "Only read." || !slices.Equal(offered(req), []string{"look"}) {
				t.Errorf("the request at %q is not the reader's: %.300v", cue, req)
			}
		}
		if w.started("a") != 1 || w.started("b") != 0 || !model.resultAt(t, "b").IsError {
			t.Errorf("starts = %v, want look to run and push to fail", w.starts)
		}

		wantAnswer(t, lane, as("plain", prompt("now")), "done")
		if req := model.at(t, "now"); req.MaxTokens != 0 || llm.SystemPrompt(req.Messages) != "Do anything." || w.started("c") != 1 {
			t.Errorf("the next agent has kept some of the reader's settings: %.300v", req)
		}
	})
}

func TestAgentHasItsOwnApprovalsAndBudget(t *testing.T) {
	promptly(t, func(t *testing.T) {
		w := newOutside()
		h := open(t, harness.Options{
			Model: byCue(map[string]llm.Message{"go": costing(1, calls("look a", "push b"))}), Tools: w.tools(nil),
			Agents: harness.Agents{"careful": {Settings: harness.Settings{Ask: only("push", "psuh"), Budget: new(1.0)}}},
		})
		lane := h.Session("s")
		send(t, lane, as("careful", prompt("go")))
		watchUntil(t, h, 0, events.ApprovalRequest)
		_, err := lane.Deny(t.Context(), "b", "not today")
		must(t, err)
		if _, err := harness.Answer(lane.Run(t.Context(), prompt("go"))); !errors.Is(err, loop.ErrStopped) || w.started("a") != 1 || w.started("b") != 0 {
			t.Errorf("error = %v and starts = %v, want a stop at the budget after look alone", err, w.starts)
		}
		if warnings := eventsOf(t, h, events.Warning); len(warnings) != 1 || !strings.Contains(warnings[0].Reason, "psuh") {
			t.Errorf("warnings = %+v, want one of the misspelt tool", warnings)
		}
	})
}

func TestAnotherAgentKeepsTheGuardsThatWereNotTheFirstOnes(t *testing.T) {
	guards := harness.Settings{Ask: only("push", "look"), Budget: new(5.0), MaxTurns: new(7), Pool: "gpu", Fallbacks: &[]string{"spare"}}
	h := open(t, harness.Options{Model: byCue(nil), Agents: harness.Agents{"reader": reader, "careful": {Settings: guards}, "plain": {}}})
	given := guards
	given.Agent = "reader"
	for id, c := range map[string]struct{ first, want harness.Settings }{
		"given":   {given, guards},
		"defined": {first: harness.Settings{Agent: "careful"}},
	} {
		lane := h.Session(id)
		must(t, lane.Configure(t.Context(), c.first))
		must(t, lane.Configure(t.Context(), harness.Settings{Agent: "plain"}))
		status, err := lane.Status(t.Context())
		must(t, err)
		s := status.Settings
		if got := (harness.Settings{Ask: s.Ask, Budget: s.Budget, MaxTurns: s.MaxTurns, Pool: s.Pool, Fallbacks: s.Fallbacks}); !reflect.DeepEqual(got, c.want) {
			t.Errorf("guards that were %s: settings = %+v, want %+v", id, got, c.want)
		}
	}
}

func TestAgentListsAndInvokesOnlyItsSkills(t *testing.T) {
	promptly(t, func(t *testing.T) {
		model := byCue(nil)
		lane := open(t, harness.Options{
			Model: model, Tools: fileTools(), Agents: harness.Agents{"critic": {Settings: harness.Settings{Skills: only("review", "secret")}}},
			Brief: func(context.Context, skills.Query) *skills.Briefing {
				return &skills.Briefing{Skills: []skills.Skill{{Name: "review"}, {Name: "deploy"}, {Name: "secret", Hidden: true, Body: "Whisper."}}}
			},
		}).Session("s")
		critic := harness.Settings{Agent: "critic"}
		if _, err := lane.Skill(t.Context(), "deploy", "now", critic); !errors.Is(err, skills.ErrNotFound) {
			t.Errorf("error = %v, want skills.ErrNotFound", err)
		}
		_, err := lane.Skill(t.Context(), "secret", "now", critic)
		must(t, err)
		req := model.asked(isTurn)[0]
		if system := llm.SystemPrompt(req.Messages); strings.Count(system, "<name>") != 1 || !strings.Contains(system, "<name>review") || !strings.Contains(cueOf(req), "Whisper.") {
			t.Errorf("request = %q, want review listed and secret invoked", textOf(req))
		}
	})
}
