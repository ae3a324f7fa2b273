package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// ErrSeveralWaiting refuses an answer that could be meant for more than one call.
var ErrSeveralWaiting = errors.New("several calls wait for approval")

// Approve lets a waiting call run, and returns the question that it answered. The call is
// named by the ID of its [Approval], or by the provider's id, or not at all if it is
// the only one. Only the first is sure to mean the call that a person has seen.
//
// If another answer came first, the error wraps [ErrNotWaiting] and says which.
func (l *Lane) Approve(ctx context.Context, call string) (Approval, error) {
	return l.answer(ctx, Command{Kind: Approve, Approval: call})
}

// Deny is like [Lane.Approve], but the call does not run, and the model is told the reason.
func (l *Lane) Deny(ctx context.Context, call, reason string) (Approval, error) {
	return l.answer(ctx, Command{Kind: Deny, Approval: call, Reason: reason})
}

// answer picks the call before it sends anything, since a command may wait long enough to meet a later one.
func (l *Lane) answer(ctx context.Context, cmd Command) (Approval, error) {
	status, err := l.Status(ctx)
	if err != nil {
		return Approval{}, err
	}
	meant := slices.DeleteFunc(status.Approvals, func(a Approval) bool {
		return cmd.Approval != "" && cmd.Approval != a.ID && cmd.Approval != a.ToolCallID
	})
	question := Approval{ID: cmd.Approval} // If it does not wait, the owner knows why.
	switch len(meant) {
	case 0:
	case 1:
		question, cmd.Approval = meant[0], meant[0].ID
	default:
		names := make([]string, len(meant))
		for i, a := range meant {
			names[i] = fmt.Sprintf("%s (%s)", a.ID, a.ToolName)
		}
		return Approval{}, fmt.Errorf("%w; name one of: %s", ErrSeveralWaiting, strings.Join(names, ", "))
	}
	if _, err := l.Send(ctx, cmd); err != nil {
		return Approval{}, err
	}
	return question, nil
}
