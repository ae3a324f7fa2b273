package monitor

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/monitor/collectortest"
	"github.com/pinion/pinion/internal/observe"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/telemetry"
)

// BenchmarkRequest times what telemetry adds to a request of 100 KB, whose model answers at once.
func BenchmarkRequest(b *testing.B) {
	req := llm.Request{Model: "openai/scripted"}
	for range 100 {
		req.Messages = append(req.Messages, llm.User(strings.Repeat("word ", 200)))
	}
	model := llm.ModelFunc(func(context.Context, llm.Request, func(llm.Delta)) (llm.Message, error) { return answer, nil })
	run := func(b *testing.B, r telemetry.Reporter) {
		scope := observe.Scope{Reporter: r, Place: observe.PlaceOf("s", "r", "r"), Session: "s", Lane: "main", Effect: "1-E"}
		b.ReportAllocs()
		for b.Loop() {
			_, _ = scope.Stream(b.Context(), model, req, func(llm.Delta) {})
		}
	}
	service := func(name string, env ...string) {
		b.Run(name, func(b *testing.B) {
			m, _ := open(b, env...)
			m.Log = slog.New(slog.NewTextHandler(io.Discard, nil))
			run(b, m)
		})
	}
	b.Run("no reporter", func(b *testing.B) { run(b, nil) })
	service("metrics and log")
	service("live collector", endpoint+collectortest.HTTP(b).URL)
	service("dead collector", endpoint+collectortest.Dead(b))
	service("hanging collector", endpoint+collectortest.Hanging(b))
	service("hanging collector and content", endpoint+collectortest.Hanging(b), capture+"true")
}
