package monitor

import (
	"context"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.40.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/telemetry"
)

const (
	// flushLimit is how long a collector has for the last spans of a process.
	flushLimit = 500 * time.Millisecond
	// contentBatch keeps a batch of spans with content under the 4 MiB that collectors take.
	contentBatch = 32
)

// Traces is a [telemetry.Reporter] that sends spans to a collector. They wait in a
// bounded queue, which drops those that do not fit, so no work waits for the collector.
type Traces struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
	exporter *watchedExporter
	content  bool
	recorded atomic.Int64
}

// OpenTraces returns nil unless the environment asks for traces. A mistake
// there is only logged, since the variables may be meant for other programs too.
func OpenTraces(service string, log *slog.Logger) *Traces {
	wanted, err := wantsTraces()
	var exporter sdk.SpanExporter
	if wanted {
		otel.SetLogger(logr.FromSlogHandler(log.Handler()))
		otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("OpenTelemetry reports a problem", "error", err) }))
		exporter, err = newExporter()
	}
	if err != nil {
		log.Warn("traces are off", "error", err)
	}
	if !wanted || err != nil {
		return nil
	}

	t := &Traces{exporter: &watchedExporter{SpanExporter: exporter, log: log}, content: wantsContent()}
	var batching []sdk.BatchSpanProcessorOption
	if t.content && os.Getenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE") == "" {
		batching = append(batching, sdk.WithMaxExportBatchSize(contentBatch))
	}
	origin, _ := resource.New(context.Background(), // It returns what it could read, and the provider complains of the rest.
		resource.WithAttributes(semconv.ServiceName(service), semconv.ServiceInstanceID(wire.ProcessName())),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	t.provider = sdk.NewTracerProvider(
		sdk.WithBatcher(t.exporter, batching...), sdk.WithResource(origin), sdk.WithSampler(sampler()), sdk.WithIDGenerator(givenIDs{}))
	t.tracer = t.provider.Tracer("github.com/pinion/pinion", trace.WithSchemaURL(semconv.SchemaURL))
	return t
}

// Start implements [telemetry.Reporter].
func (t *Traces) Start(ctx context.Context, span telemetry.Span) (context.Context, func(telemetry.Ending)) {
	return ctx, func(ending telemetry.Ending) { t.record(finish(span, ending)) }
}

func (t *Traces) record(w *work) {
	if t == nil {
		return
	}
	ctx := context.WithValue(context.Background(), givenIDs{}, w)
	if w.Parent != [8]byte{} {
		ctx = trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: w.Trace, SpanID: w.Parent}))
	}
	title, kind := w.title()
	_, span := t.tracer.Start(ctx, title, trace.WithSpanKind(kind), trace.WithTimestamp(w.Began))
	if span.IsRecording() {
		t.recorded.Add(1)
		w.describe(span, t.content)
	}
	span.End(trace.WithTimestamp(w.Began.Add(w.took)))
}

// Close sends the last spans. It does not wait for a collector that has already sat on a batch for flushLimit.
func (t *Traces) Close() {
	if t == nil {
		return
	}
	since := time.Now()
	if sending := t.exporter.sending.Load(); sending != nil {
		since = *sending
	}
	ctx, cancel := context.WithDeadline(context.Background(), since.Add(flushLimit))
	defer cancel()
	if err := t.provider.Shutdown(ctx); err != nil {
		t.exporter.log.Warn("the last spans are lost, because the collector has not answered", "waited", time.Since(since).Round(time.Millisecond))
	}
}

// givenIDs has the SDK use the ids that the library chose. It is also the key under which a context has them.
type givenIDs struct{}

func (givenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	w := ctx.Value(givenIDs{}).(*work)
	return w.Trace, w.ID
}

func (givenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	return ctx.Value(givenIDs{}).(*work).ID
}

// A watchedExporter logs when exports begin to fail and when they work again, in place of every failure.
type watchedExporter struct {
	sdk.SpanExporter
	log *slog.Logger
	// sending is when the export that is under way began.
	sending  atomic.Pointer[time.Time]
	failing  atomic.Bool
	exported atomic.Int64
}

func (e *watchedExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	e.sending.Store(new(time.Now()))
	defer e.sending.Store(nil)
	if err := e.SpanExporter.ExportSpans(ctx, spans); err != nil {
		if !e.failing.Swap(true) {
			e.log.Warn("spans are being dropped, because the collector does not take them", "error", clip(err.Error(), 2*maxName))
		}
		return nil
	}
	if e.exported.Add(int64(len(spans))); e.failing.Swap(false) {
		e.log.Info("the collector takes spans again")
	}
	return nil
}
