package harness

import (
	"context"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
)

// A SummaryHook may decline a summary, or supply it. Like the loop's hooks it has a
// [loop.HookInfo], and may be asked again after a crash. An error or a panic fails the summary.
type SummaryHook func(context.Context, SummaryRequest) (SummaryAnswer, error)

// A SummaryRequest describes a summary that is about to be made.
type SummaryRequest struct {
	// Trigger is that of a compaction, and empty for the branch that a rewind leaves.
	Trigger events.Trigger
	// Messages are what the summary is to stand for, together with the Previous summary.
	Messages     []llm.Message
	Previous     string
	Instructions string
}

// A SummaryAnswer is what a [SummaryHook] says. The zero SummaryAnswer leaves the summary to the model.
type SummaryAnswer struct {
	// Decline leaves the lane as it is.
	Decline bool
	Summary string
}
