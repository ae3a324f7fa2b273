package localtest

import (
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

// judge checks the promises on a story that has been told to its end.
func (tl *telling) judge(t *testing.T, h *harness.Harness, crashed bool) {
	tree, err := h.Session(tl.id).Tree(t.Context())
	must(t, err)
	var outlines []string
	for _, lane := range tree.Lanes {
		if lane.Running || len(lane.Steering) > 0 {
			t.Errorf("lane %s is left with work: %+v", lane.Name, lane)
		}
		outlines = append(outlines, outline(tree, lane.Leaf))
	}
	if slices.Sort(outlines); !slices.Equal(outlines, slices.Sorted(slices.Values(tl.want))) {
		t.Errorf("lanes = %q\nwant %q", outlines, tl.want)
	}
	// Work that was done twice might be on no lane.
	seen := map[string]bool{}
	for _, e := range tree.Entries {
		if word := describe(&e); word != "" && seen[word] {
			t.Errorf("the tree has %q twice", word)
		} else {
			seen[word] = true
		}
		if m := e.Message; m != nil && m.Role == llm.RoleToolResult {
			tl.judgeResult(t, m, crashed)
		}
	}
	tl.judgeEvents(t, h, tree.Sequence)
}

func (tl *telling) judgeResult(t *testing.T, m *llm.Message, crashed bool) {
	switch starts, once := tl.started(m.ToolCallID), m.ToolName == "push"; {
	case starts > 1 && (once || !crashed):
		t.Errorf("call %s of %s started %d times", m.ToolCallID, m.ToolName, starts)
	case interrupted(m) && once && crashed:
	case m.IsError:
		t.Errorf("call %s of %s failed: %s", m.ToolCallID, m.ToolName, m.Text())
	case m.ToolName != harness.SubagentTool && (starts == 0 || m.Text() != m.ToolCallID+padding):
		t.Errorf("call %s started %d times, and has the result %.40q", m.ToolCallID, starts, m.Text())
	}
}

// judgeEvents wants no gap, an end for each start, and all that a user was shown.
func (tl *telling) judgeEvents(t *testing.T, h *harness.Harness, last uint64) {
	var stored []string
	unended := map[string]int{}
	for e, err := range h.Watch(patient(t), tl.id, harness.FromStart) {
		must(t, err)
		if stored = append(stored, encoded(t, &e.Event)); e.Sequence != uint64(len(stored)) {
			t.Fatalf("event %d has the sequence %d", len(stored), e.Sequence)
		}
		if what, ok := strings.CutSuffix(string(e.Type), "_start"); ok {
			unended[e.Lane+" "+what]++
		} else if what, ok := strings.CutSuffix(string(e.Type), "_end"); ok {
			unended[e.Lane+" "+what]--
		}
		if e.Sequence == last {
			break
		}
	}
	for what, n := range unended {
		if n != 0 {
			t.Errorf("%s has %d more starts than ends", what, n)
		}
	}
	for _, e := range tl.shown {
		if shown := encoded(t, &e); e.Sequence > last || shown != stored[e.Sequence-1] {
			t.Errorf("the log lacks an event that was shown: %s", shown)
		}
	}
}

func encoded(t *testing.T, e *events.Event) string {
	data, err := events.Marshal(e)
	must(t, err)
	return string(data)
}

func outline(tree *harness.Tree, leaf string) string {
	var words []string
	for _, e := range slices.Backward(tree.Entries) {
		if e.ID != leaf {
			continue
		}
		if leaf = e.ParentID; describe(&e) != "" {
			words = append(words, describe(&e))
		}
	}
	slices.Reverse(words)
	return strings.Join(words, ", ")
}

// describe leaves out what a result says, which a crash may change, and system messages.
func describe(e *session.Entry) string {
	switch m := e.Message; {
	case e.Type != session.EntryMessage:
		return string(e.Type)
	case m.Role == llm.RoleSystem:
		return ""
	case m.Role == llm.RoleToolResult:
		return "result " + m.ToolCallID
	case len(m.ToolCalls()) == 0:
		return strings.TrimSuffix(m.Text(), padding)
	}
	word := "calls"
	for _, call := range e.Message.ToolCalls() {
		word += " " + call.ID
	}
	return word
}
