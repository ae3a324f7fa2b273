package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"
	"time"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/telemetry"
	"github.com/pinion/pinion/pkg/tool"
)

// Stream is model.Stream within a span.
func (s *Scope) Stream(ctx context.Context, model llm.Model, req llm.Request, emit func(llm.Delta)) (llm.Message, error) {
	if s.Reporter == nil {
		return model.Stream(ctx, req, emit)
	}
	span := s.child(telemetry.Request, "")
	span.Model, span.Request = req.Model, new(req)
	span.Request.APIKey = ""
	within, end := s.Reporter.Start(ctx, span)
	ending := telemetry.Ending{Failure: telemetry.Failed} // It stands if the model panics.
	defer func() { end(ending) }()

	var first atomic.Int64
	var spent atomic.Pointer[llm.Usage]
	reply, err := model.Stream(within, req, func(delta llm.Delta) {
		if delta.Type != "" && first.Load() == 0 {
			first.Store(int64(time.Since(span.Began)))
		}
		if delta.Usage != nil {
			spent.Store(new(*delta.Usage))
		}
		emit(delta)
	})
	ending = telemetry.Ending{Message: new(reply), FirstDelta: time.Duration(first.Load())}
	if usage := spent.Load(); usage != nil && reply.Usage.IsZero() {
		ending.Message.Usage = *usage
	}
	switch refusal, refused := errors.AsType[*llm.Error](err); {
	case err == nil:
	case refused && refusal == nil: // A model's mistake, and an error that cannot be printed.
		ending.Failure = telemetry.Failed
	case refused:
		ending.Err, ending.Failure = err, cmp.Or(string(refusal.Kind), telemetry.Failed)
	case ctx.Err() != nil, errors.Is(err, context.Canceled):
		ending.Err, ending.Failure = err, telemetry.Cancelled
	default:
		ending.Err, ending.Failure = err, telemetry.Failed
	}
	return reply, err
}

// Invoke is t.Invoke within a span.
func (s *Scope) Invoke(ctx context.Context, t *tool.Tool, call tool.Call, args json.RawMessage, onProgress func(string)) tool.Result {
	if s.Reporter == nil {
		return t.Invoke(ctx, call, args, onProgress)
	}
	span := s.child(telemetry.Call, t.Name)
	span.Call = &llm.Block{Type: llm.BlockToolCall, ID: call.ID, Name: t.Name, Arguments: args}
	within, end := s.Reporter.Start(ctx, span)
	ending := telemetry.Ending{Failure: telemetry.Failed} // It stands if the tool ends its goroutine.
	defer func() { end(ending) }()

	result := t.Invoke(within, call, args, onProgress)
	ending = telemetry.Ending{Message: &llm.Message{
		Role: llm.RoleToolResult, ToolCallID: call.ID, ToolName: t.Name, Content: result.Content, IsError: result.IsError, Usage: result.Usage,
	}}
	if result.IsError && ctx.Err() != nil {
		ending.Failure = telemetry.Cancelled
	} else if result.IsError {
		ending.Failure = telemetry.ToolError
	}
	return result
}

// Incident reports an event as something that happened to the run.
func (s *Scope) Incident(ctx context.Context, e *events.Event) {
	if s.Reporter != nil {
		_, end := s.Reporter.Start(ctx, s.child(telemetry.Incident, string(e.Type)))
		end(telemetry.Ending{Event: e})
	}
}

// Ended reports the operation at s, of which e is the last event. The caller supplies the span's Name, Began, Model and Parent.
func (s *Scope) Ended(ctx context.Context, span telemetry.Span, e *events.Event) {
	if s.Reporter == nil {
		return
	}
	span.Kind, span.Trace, span.ID, span.Session, span.Lane = telemetry.Run, s.Trace, s.Run, s.Session, s.Lane
	switch e.Type {
	case events.CompactionEnd:
		span.Kind = telemetry.Compaction
	case events.RewindEnd:
		span.Kind = telemetry.Rewind
	}
	ending := telemetry.Ending{Event: e}
	switch {
	case e.Outcome == events.Aborted:
		ending.Failure = telemetry.Cancelled
	case e.Outcome == events.Failed && e.Message != nil:
		ending.Failure = cmp.Or(string(e.Message.ErrorKind), telemetry.Failed)
	case e.Outcome == events.Failed:
		ending.Failure = cmp.Or(string(e.ErrorKind), telemetry.Failed)
	}
	_, end := s.Reporter.Start(ctx, span)
	end(ending)
}
