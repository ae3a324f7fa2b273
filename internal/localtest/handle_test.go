package localtest

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/skills"
	"github.com/pinion/pinion/pkg/tool"
)

func TestTreeHasEveryBranchWithLanesAndFacts(t *testing.T) {
	promptly(t, func(t *testing.T) {
		ctx := t.Context()
		h := open(t, harness.Options{Model: llmtest.Script(llmtest.Say("a1"), llmtest.Say("a2"), llmtest.Say("a3"))})
		main, side := h.Session("s"), h.Lane("s", "side")
		wantAnswer(t, main, prompt("q1"), "a1")
		wantAnswer(t, main, prompt("q2"), "a2")
		fork, err := entrySaying(ctx, main, "a1")
		must(t, errors.Join(err, side.OpenAt(ctx, fork), main.Rewind(ctx, fork)))
		wantAnswer(t, side, prompt("q3"), "a3")
		note, err := main.AddEntry(ctx, "note", json.RawMessage(`{"n":1}`))
		must(t, errors.Join(err,
			side.SetFact(ctx, session.Fact{Kind: session.FactLabel, Key: note, Value: "mine"}),
			h.Lane("s", "absent").SetFact(ctx, session.Fact{Kind: session.FactName, Value: "Trees"})))

		wantTexts(t, main, "q1", "a1", "custom")
		wantTexts(t, side, "q1", "a1", "q3", "a3")
		tree, err := side.Tree(ctx)
		must(t, err)
		if len(tree.Entries) != 7 || len(tree.Lanes) != 2 || tree.Lanes[0].Leaf != note || tree.Facts.Name != "Trees" {
			t.Errorf("Tree = %+v, want seven entries, two lanes and a name", tree)
		}
		if facts, err := main.Facts(ctx); err != nil || facts.Labels[note] != "mine" {
			t.Errorf("Facts = %+v, %v, want the label", facts, err)
		}
		if err := side.OpenAt(ctx, fork); !errors.Is(err, harness.ErrLaneExists) {
			t.Errorf("a second OpenAt: error = %v", err)
		}
		if err := main.Rewind(ctx, "typo"); !errors.Is(err, session.ErrNoEntry) {
			t.Errorf("Rewind to no entry: error = %v", err)
		}
	})
}

func TestSummariesReturnWhatBecameOfThem(t *testing.T) {
	promptly(t, func(t *testing.T) {
		ctx := t.Context()
		lane := open(t, harness.Options{
			Model: llmtest.Script(llmtest.Say("a1"+padding), llmtest.Say("a2"+padding)), Settings: smallWindow,
			Summarize: func(_ context.Context, r harness.SummaryRequest) (harness.SummaryAnswer, error) {
				if r.Instructions == "fail" {
					return harness.SummaryAnswer{}, errors.New("no ink")
				}
				return harness.SummaryAnswer{Decline: r.Instructions == "decline", Summary: r.Instructions}, nil
			},
		}).Session("s")
		wantAnswer(t, lane, prompt("q1"), "a1"+padding)
		wantAnswer(t, lane, prompt("q2"), "a2"+padding)
		if _, err := lane.Compact(ctx, "decline"); !errors.Is(err, harness.ErrDeclined) {
			t.Errorf("error = %v, want ErrDeclined", err)
		}
		if _, err := lane.Compact(ctx, "fail"); !errors.Is(err, loop.ErrFailed) || !strings.Contains(err.Error(), "no ink") {
			t.Errorf("error = %v, want the hook's failure", err)
		}
		if summary, err := lane.Compact(ctx, "all so far"); err != nil || !strings.Contains(summary.Text(), "all so far") {
			t.Errorf("Compact = %q, %v", summary.Text(), err)
		}
		first, err := entrySaying(ctx, lane, "a1")
		must(t, err)
		if summary, err := lane.RewindWithSummary(ctx, first, "a detour"); err != nil || !strings.Contains(summary.Text(), "a detour") {
			t.Errorf("RewindWithSummary = %q, %v", summary.Text(), err)
		}
		wantTexts(t, lane, "q1", "a1"+padding, "branchSummary")
	})
}

func TestSkillGoesAheadOfThePrompt(t *testing.T) {
	promptly(t, func(t *testing.T) {
		model := llmtest.Script(llmtest.Say("done"))
		lane := open(t, harness.Options{Model: model, Brief: func(context.Context, skills.Query) *skills.Briefing {
			return &skills.Briefing{Instructions: "Use tabs.", Skills: []skills.Skill{{Name: "review", Body: "Read it twice."}}}
		}}).Session("s")
		if _, err := lane.Skill(t.Context(), "revue", "this", asIs); !errors.Is(err, skills.ErrNotFound) {
			t.Errorf("error = %v, want skills.ErrNotFound", err)
		}
		_, err := lane.Skill(t.Context(), "review", "this", asIs)
		must(t, err)
		sent := model.Requests()[0].Messages
		if system, user := sent[0].Text(), sent[1].Text(); !strings.Contains(system, "Use tabs.") || !strings.Contains(user, "Read it twice.") || !strings.HasSuffix(user, "this") {
			t.Errorf("system = %q, user = %q", system, user)
		}
	})
}

func TestSubagentsQuestionIsShownAndAnsweredOnItsParent(t *testing.T) {
	promptly(t, func(t *testing.T) {
		g := newGate("hold", tool.ReplayNever)
		close(g.opened)
		lane := open(t, harness.Options{
			Model:    llmtest.Script(delegating("task"), llmtest.Call("hold", "{}"), llmtest.Say("child's"), llmtest.Say("parent's")),
			Tools:    []tool.Tool{g.tool},
			Settings: harness.Settings{Subagents: &harness.Choice{All: true}, Ask: &harness.Choice{Names: []string{"hold"}}},
		}).Session("s")
		var passedUp []events.Type
		for e, err := range lane.Run(t.Context(), prompt("go")) {
			if must(t, err); e.Lane != session.MainLane {
				passedUp = append(passedUp, e.Type)
			}
			if e.Type == events.ApprovalRequest {
				if question, err := lane.Approve(t.Context(), ""); err != nil || question.Subagent != e.Lane {
					t.Fatalf("Approve = %+v, %v, want the call on lane %s", question, err, e.Lane)
				}
			}
		}
		if want := []events.Type{events.LaneOpen, events.ApprovalRequest, events.ApprovalAnswer}; !slices.Equal(passedUp, want) {
			t.Errorf("Run yields %q of the subagent, want %q", passedUp, want)
		}
		wantTexts(t, lane, "go", "", "child's", "parent's")
	})
}

func TestOnlyWhatAddsContentMakesASessionOrALane(t *testing.T) {
	ctx, store := t.Context(), new(memory.Store)
	h := open(t, harness.Options{Store: store, Model: llmtest.Script()})
	for _, id := range []string{"s", "deleted"} {
		send(t, h.Session(id), harness.Command{Kind: harness.Append, Messages: []llm.Message{llm.User("hello")}})
	}
	must(t, harness.Delete(ctx, store, "deleted"))
	for _, kind := range []harness.CommandKind{
		harness.Abort, harness.Resume, harness.Continue, harness.Enqueue, harness.Clear, harness.Approve, harness.Compact, harness.Rewind, harness.OpenLane, harness.SetFact,
	} {
		missing := []*harness.Lane{h.Session("typo"), h.Session("deleted")}
		if kind != harness.OpenLane && kind != harness.SetFact {
			missing = append(missing, h.Lane("s", "typo"))
		}
		for i, lane := range missing {
			if _, err := lane.Send(ctx, harness.Command{Kind: kind}); !errors.Is(err, harness.ErrNotFound) {
				t.Errorf("%s to lane %d: error = %v, want ErrNotFound", kind, i, err)
			}
		}
	}
	if ids, err := store.Sessions(ctx); err != nil || len(ids) != 2 {
		t.Errorf("the store has sessions %q, %v, want two", ids, err)
	}
}
