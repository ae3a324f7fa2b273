package monitor

import (
	"errors"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.40.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/telemetry"
)

// The operations of the GenAI semantic conventions.
const (
	chat        = "chat"
	executeTool = "execute_tool"
	invokeAgent = "invoke_agent"
)

func (w *work) title() (string, trace.SpanKind) {
	switch w.Kind {
	case telemetry.Run:
		return strings.TrimSpace(invokeAgent + " " + w.Name), trace.SpanKindInternal
	case telemetry.Request:
		_, model := splitModel(w.Model)
		return strings.TrimSpace(chat + " " + model), trace.SpanKindClient
	case telemetry.Call:
		return executeTool + " " + w.Name, trace.SpanKindInternal
	case telemetry.Incident:
		return w.Name, trace.SpanKindInternal
	}
	return string(w.Kind), trace.SpanKindInternal
}

type attributes []attribute.KeyValue

func (a *attributes) add(more ...attribute.KeyValue) { *a = append(*a, more...) }

// text leaves out an empty value.
func (a *attributes) text(key attribute.Key, value string) {
	if value != "" {
		a.add(key.String(value))
	}
}

func (w *work) describe(span trace.Span, content bool) {
	a := make(attributes, 0, 20)
	a.text(semconv.GenAIConversationIDKey, w.Session)
	a.text("pinion.lane", w.Lane)
	a.text("pinion.effect.id", w.Effect)
	a.text(semconv.ErrorTypeKey, w.Failure)
	if w.Model != "" {
		provider, model := splitModel(w.Model)
		a.add(semconv.GenAIProviderNameKey.String(provider), semconv.GenAIRequestModel(model))
	}
	switch w.Kind {
	case telemetry.Run:
		a.text(semconv.GenAIOperationNameKey, invokeAgent)
		a.text(semconv.GenAIAgentNameKey, w.Name)
	case telemetry.Request:
		w.describeRequest(&a)
	case telemetry.Call:
		a.add(semconv.GenAIOperationNameKey.String(executeTool), semconv.GenAIToolName(w.Name), semconv.GenAIToolType("function"))
		a.text(semconv.GenAIToolCallIDKey, name(w.Call.ID))
	}
	if w.Event != nil {
		w.describeEvent(&a)
	}
	var problem string
	if content {
		w.quote(&a)
		problem = w.problem()
	}
	if span.SetAttributes(a...); w.Failure != "" {
		span.SetStatus(codes.Error, problem)
	}
}

func (w *work) describeRequest(a *attributes) {
	a.text(semconv.GenAIOperationNameKey, chat)
	if w.Request.MaxTokens > 0 {
		a.add(semconv.GenAIRequestMaxTokens(w.Request.MaxTokens))
	}
	if w.FirstDelta > 0 {
		a.add(attribute.Float64("gen_ai.response.time_to_first_chunk", w.FirstDelta.Seconds()))
	}
	if refusal, refused := errors.AsType[*llm.Error](w.Err); refused {
		if a.text("pinion.provider.request_id", name(refusal.RequestID)); refusal.Status != 0 {
			a.add(semconv.HTTPResponseStatusCode(refusal.Status))
		}
	}
	if w.Failure == "" {
		a.add(semconv.GenAIResponseFinishReasons(w.finishReason()))
	}
	usage := w.usage()
	if usage.Tokens() > 0 {
		a.add(semconv.GenAIUsageInputTokensKey.Int64(inputTokens(usage)), semconv.GenAIUsageOutputTokensKey.Int64(usage.Output),
			semconv.GenAIUsageCacheReadInputTokensKey.Int64(usage.CacheRead), semconv.GenAIUsageCacheCreationInputTokensKey.Int64(usage.CacheWrite))
	}
	if usage.Cost != nil {
		a.add(attribute.Float64("pinion.usage.cost", *usage.Cost))
	}
}

func (w *work) finishReason() string {
	switch reason := w.Message.StopReason; {
	case w.Failure != "":
		return "error"
	case reason == llm.StopToolUse:
		return "tool_call"
	default:
		return string(reason)
	}
}

func (w *work) describeEvent(a *attributes) {
	e := w.Event
	a.text("pinion.outcome", string(e.Outcome))
	a.text("pinion.cause", string(e.ErrorKind))
	a.text("pinion.reason", w.waitReason())
	a.text(semconv.GenAIToolNameKey, name(e.ToolName))
	a.text(semconv.GenAIToolCallIDKey, name(e.ToolCallID))
	switch e.Type {
	case events.Retry:
		a.add(attribute.Int("pinion.attempt", e.Attempt), attribute.Int64("pinion.delay_ms", e.DelayMS))
	case events.ApprovalAnswer:
		a.add(attribute.Bool("pinion.approved", e.Approved))
	}
}
