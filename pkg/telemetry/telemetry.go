// Package telemetry is how the library reports its work, to any tracer, meter or log.
//
// The loop, the harness, an orchestrator and a worker each take a [Reporter], and
// report nothing without one. A run may outlive any process, so the library names
// its traces and spans itself, in the sizes of W3C Trace Context. Reporters in
// different processes thus build one trace without knowing of each other.
package telemetry

import (
	"context"
	"time"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
)

// A Reporter is told of spans. The work waits for it, so it must not block. It is called concurrently.
type Reporter interface {
	// Start returns the context for a request or a call to run under, which must be
	// ctx or come from it, and a function that is called once when the span ends.
	Start(ctx context.Context, span Span) (_ context.Context, end func(Ending))
}

// Kind says what a span stands for. Reporters should skip kinds that they do not know.
type Kind string

// The kinds of span. Only a Request and a Call are started when they begin. The others are started
// and ended at once, by the process that has stored their end, which may not have seen them begin.
const (
	// Run goes from agent_start to agent_end. Its Name is that of the agent's definition, if it has one.
	Run Kind = "run"
	// Compaction and Rewind are the other operations of a lane. A compaction within a run is an Incident.
	Compaction Kind = "compaction"
	Rewind     Kind = "rewind"
	// Request is one attempt at a model request.
	Request Kind = "request"
	// Call is one attempt at a tool call. Its Name is the tool's.
	Call Kind = "call"
	// Incident is a retry, a takeover, a wait or the like. It takes no time, and its Name is its event's type.
	Incident Kind = "incident"
)

// A Span is a piece of work. What it points to is shared with the run, and must be neither changed nor kept.
// It holds the conversation as it is: to leave content out is the Reporter's job.
type Span struct {
	Kind  Kind
	Name  string
	Began time.Time

	// Trace is shared by a run, its subagents and all that they do.
	Trace [16]byte
	// Parent is the ID of the run that the span belongs to, and zero for the root of a trace.
	ID, Parent [8]byte

	// Session and Lane are empty in memory. Effect is the effectId that events give a request or a call.
	Session, Lane, Effect string
	// Model is that of a request, or the lane's in an operation.
	Model string

	Request *llm.Request
	Call    *llm.Block
}

// An Ending says how a span ended. What it points to must be neither changed nor kept.
type Ending struct {
	// Failure is empty after a success. Otherwise it is an [llm.ErrorKind], or one of the words below.
	Failure string
	// Err is what a request failed with. Its text may quote the conversation.
	Err error
	// Message is the reply to a request, or the result of a call. It has their usage.
	Message *llm.Message
	// FirstDelta is how long a request took to its first piece of content, if any came.
	FirstDelta time.Duration
	// Event is the one that ended an operation, or that an incident is.
	Event *events.Event
}

// The failures that are not a provider's.
const (
	// Cancelled says that the work was told to stop, by an abort or a shutdown.
	Cancelled = "cancelled"
	// ToolError says that a call's result is an error, which the model is shown.
	ToolError = "tool_error"
	// Failed stands for any other.
	Failed = "failed"
)
