package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
)

// An answer is what a person says to a request for approval.
type answer struct {
	approved bool
	reason   string
}

func (a *answer) send(ctx context.Context, lane *client.Lane, call string) (harness.Approval, error) {
	if a.approved {
		return lane.Approve(ctx, call)
	}
	return lane.Deny(ctx, call, strings.TrimSpace(a.reason))
}

func (a *answer) verdict(q *harness.Approval) string {
	if a.approved {
		return "Approved " + nameOf(q) + "."
	}
	return "Denied " + nameOf(q) + "."
}

func approvalIn(e *events.Event) *harness.Approval {
	q := &harness.Approval{ID: e.ApprovalID, ToolCallID: e.ToolCallID, ToolName: e.ToolName, CallIndex: e.CallIndex, Args: e.Args}
	if e.RootLane != "" {
		q.Subagent = e.Lane
	}
	return q
}

func nameOf(q *harness.Approval) string {
	name := "call " + q.ID + " of " + q.ToolName
	if q.Subagent != "" {
		name += " by the subagent on lane " + q.Subagent
	}
	return visible(name)
}

func requestOf(q *harness.Approval) string {
	return fmt.Sprintf("? Approval is needed for %s:\n%s", nameOf(q), wholeArguments(q.Args))
}

// answerLines name the call by its own id, so that a late answer cannot reach a later one.
func (t *target) answerLines(q *harness.Approval) string {
	return asLines("  Approve with: " + t.line("approve", q.ID) + "\n  Deny with:    " + t.line("deny --reason TEXT", q.ID))
}
