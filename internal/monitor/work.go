package monitor

import (
	"context"
	"encoding/hex"
	"log/slog"
	"strings"
	"time"

	"github.com/pinion/pinion/internal/words"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/telemetry"
)

// maxName bounds the names that clients and models choose.
const maxName = 200

// A work is a span that has ended.
type work struct {
	telemetry.Span
	telemetry.Ending
	took time.Duration
}

func finish(span telemetry.Span, ending telemetry.Ending) *work {
	span.Name, span.Model, span.Session = name(span.Name), name(span.Model), name(span.Session)
	w := &work{Span: span, Ending: ending}
	if span.Kind != telemetry.Incident {
		w.took = max(time.Since(span.Began), 0) // A run may have begun on another machine's clock.
	}
	return w
}

func name(text string) string { return clip(text, maxName) }

// clip also leaves only UTF-8. Anything else would panic as a label, and lose a whole batch of spans.
func clip(text string, limit int) string {
	return strings.ToValidUTF8(words.Clip(text, limit), "")
}

func (w *work) usage() llm.Usage {
	if w.Message == nil {
		return llm.Usage{}
	}
	return w.Message.Usage
}

// inputTokens counts cached tokens too, as the conventions do.
func inputTokens(u llm.Usage) int64 { return u.Input + u.CacheRead + u.CacheWrite }

// conventionalProviders are those that the conventions call otherwise.
var conventionalProviders = map[string]string{"gemini": "gcp.gemini", "azure": "azure.ai.openai", "mistral": "mistral_ai", "xai": "x_ai"}

func splitModel(model string) (provider, id string) {
	provider, id, found := strings.Cut(model, "/")
	if !found {
		return "unknown", model
	}
	if conventional := conventionalProviders[provider]; conventional != "" {
		provider = conventional
	}
	return provider, id
}

// waitReason is the one kind of reason that Pinion words itself. The others may quote a conversation.
func (w *work) waitReason() string {
	if w.Event == nil || w.Event.Type != events.Waiting {
		return ""
	}
	return clip(w.Event.Reason, 2*maxName)
}

// log writes one line, which never has content.
func (w *work) log(log *slog.Logger) {
	level := slog.LevelInfo
	if w.Failure != "" && w.Failure != telemetry.ToolError && w.Failure != telemetry.Cancelled {
		level = slog.LevelWarn
	}
	// The gateway has a line of its own for a proxied request.
	if proxied := w.Kind == telemetry.Request && w.Effect == ""; proxied || !log.Enabled(context.Background(), level) {
		return
	}
	attrs := make([]slog.Attr, 0, 12)
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	add("session", w.Session)
	add("lane", w.Lane)
	add("effect", w.Effect)
	add("trace_id", hex.EncodeToString(w.Trace[:]))
	add("span_id", hex.EncodeToString(w.ID[:]))
	add("model", w.Model)
	message := string(w.Kind) + " ended"
	switch w.Kind {
	case telemetry.Request:
		attrs = append(attrs, slog.Int64("input_tokens", inputTokens(w.usage())), slog.Int64("output_tokens", w.usage().Output))
	case telemetry.Call:
		add("tool", w.Name)
	case telemetry.Incident:
		message = w.Name
		add("reason", w.waitReason())
	default:
		add("agent", w.Name)
	}
	if add("error_type", w.Failure); w.Event != nil {
		add("outcome", string(w.Event.Outcome))
		add("cause", string(w.Event.ErrorKind))
	}
	if w.Kind != telemetry.Incident {
		attrs = append(attrs, slog.Int64("duration_ms", w.took.Milliseconds()))
	}
	log.LogAttrs(context.Background(), level, message, attrs...)
}
