package monitor

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/monitor/collectortest"
	"github.com/pinion/pinion/internal/observe"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/telemetry"
)

const (
	endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT="
	capture  = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="
)

// open returns a Monitor that has no OTEL_ variables but these, and its log.
func open(t testing.TB, env ...string) (*Monitor, *testbed.Output) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	log := new(testbed.Output)
	m := New("tested", slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})))
	t.Cleanup(m.Close)
	return m, log
}

// ask makes a request within the numbered run.
func ask(r telemetry.Reporter, run int, req llm.Request, reply llm.Message) {
	scope := observe.Scope{Reporter: r, Place: observe.PlaceOf("s", fmt.Sprint(run), fmt.Sprint(run)), Session: "s", Lane: "main", Effect: "1-E"}
	_, _ = scope.Stream(context.Background(), llmtest.Script(reply), req, func(llm.Delta) {})
}

var (
	question = llm.Request{Model: "gemini/flash", Messages: []llm.Message{llm.User("Hello?")}}
	answer   = llmtest.Say("Hello.")
)

func TestEnvironmentDecidesWhetherSpansAreSent(t *testing.T) {
	for env, want := range map[string]struct {
		sent    bool
		warning string
	}{
		"":                    {},
		"OTEL_SERVICE_NAME=x": {},
		endpoint + "HTTP":     {sent: true},
		endpoint + "GRPC OTEL_EXPORTER_OTLP_PROTOCOL=grpc":      {sent: true},
		"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=HTTP/v1/traces":     {sent: true},
		endpoint + "HTTP OTEL_TRACES_EXPORTER=console,OTLP":     {sent: true},
		endpoint + "HTTP OTEL_TRACES_EXPORTER=none":             {},
		endpoint + "HTTP OTEL_SDK_DISABLED=TRUE":                {},
		endpoint + "HTTP OTEL_TRACES_EXPORTER=zipkin":           {warning: "set it to otlp or none"},
		endpoint + "HTTP OTEL_EXPORTER_OTLP_PROTOCOL=http/json": {warning: "set it to http/protobuf or grpc"},
		endpoint + "user:secret@collector":                      {warning: "write it as http://HOST:PORT"},
	} {
		t.Run(env, func(t *testing.T) {
			web, grpc := collectortest.HTTP(t), collectortest.GRPC(t)
			m, log := open(t, strings.Fields(strings.NewReplacer("=HTTP", "="+web.URL, "=GRPC", "="+grpc.URL).Replace(env))...)
			if (m.traces != nil) != want.sent {
				t.Fatalf("traces are on: %t, want %t", m.traces != nil, want.sent)
			}
			if got := log.String(); !strings.Contains(got, want.warning) || want.warning == "" && got != "" || strings.Contains(got, "secret") {
				t.Errorf("log = %q, want %q", got, want.warning)
			}
			if want.sent {
				ask(m, 1, question, answer)
				if flush(t, m); len(web.Spans())+len(grpc.Spans()) != 1 {
					t.Errorf("the collectors got %v and %v, want one span", web.Spans(), grpc.Spans())
				}
			}
		})
	}
}

// flush has none of Close's haste, which a busy machine could not meet.
func flush(t *testing.T, m *Monitor) {
	t.Helper()
	if err := m.traces.provider.ForceFlush(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestProcessesSampleTheSameRuns(t *testing.T) {
	var kept [2]string
	for i := range kept {
		collector := collectortest.HTTP(t)
		m, _ := open(t, endpoint+collector.URL, "OTEL_TRACES_SAMPLER=parentbased_traceidratio", "OTEL_TRACES_SAMPLER_ARG=0.25")
		for run := range 200 {
			ask(m, run, question, answer)
		}
		if flush(t, m); len(collector.Spans()) < 30 || len(collector.Spans()) > 70 {
			t.Errorf("%d of 200 runs were sampled, want about a quarter", len(collector.Spans()))
		}
		for _, span := range collector.Spans() {
			kept[i] += span.Trace + " "
		}
	}
	if kept[0] != kept[1] {
		t.Errorf("one process kept %s\nand another %s", kept[0], kept[1])
	}
}

// sent returns the span of one request.
func sent(t *testing.T, req llm.Request, reply llm.Message, env ...string) collectortest.Span {
	t.Helper()
	collector := collectortest.HTTP(t)
	m, log := open(t, append(env, endpoint+collector.URL)...)
	ask(m, 1, req, reply)
	if flush(t, m); len(collector.Spans()) != 1 {
		t.Fatalf("the collector got %d spans, want 1; the log has %s", len(collector.Spans()), log)
	}
	return collector.Spans()[0]
}

func wantAttributes(t *testing.T, span collectortest.Span, want map[string]string) {
	t.Helper()
	for key, value := range want {
		if got := span.Attributes[key]; got != value {
			t.Errorf("%s = %.300s, want %s", key, got, value)
		}
	}
}

func TestRequestFollowsTheConventions(t *testing.T) {
	reply := llmtest.Reply(llm.Thinking("Hm."), llm.ToolCall("c2", "read", `{"path":"<a>"}`))
	reply.Usage = llm.Usage{Input: 1, CacheRead: 20, CacheWrite: 300, Output: 4, Cost: new(0.5)}
	span := sent(t, llm.Request{Model: "gemini/flash", MaxTokens: 99, Messages: []llm.Message{
		llm.System("Be brief."), llm.User("Look.", llm.Image("image/png", []byte("pixels"))), llmtest.Call("ls", ""),
		{Role: llm.RoleToolResult, ToolCallID: "call_ls", Content: []llm.Block{llm.Text("a")}},
	}}, reply, capture+"SPAN_ONLY", "OTEL_SERVICE_NAME=renamed", "OTEL_RESOURCE_ATTRIBUTES=team=blue")
	if span.Name != "chat flash" || span.Kind != "CLIENT" || span.Failed {
		t.Errorf("span = %+v, want the client's span chat flash", span)
	}
	wantAttributes(t, span, map[string]string{
		"service.name": "renamed", "team": "blue",
		"gen_ai.operation.name": "chat", "gen_ai.provider.name": "gcp.gemini", "gen_ai.request.model": "flash", "gen_ai.conversation.id": "s",
		"gen_ai.request.max_tokens": "99", "gen_ai.response.finish_reasons": "[tool_call]", "pinion.usage.cost": "0.5",
		"gen_ai.usage.input_tokens": "321", "gen_ai.usage.output_tokens": "4",
		"gen_ai.usage.cache_read.input_tokens": "20", "gen_ai.usage.cache_creation.input_tokens": "300",
		"gen_ai.system_instructions": `[{"content":"Be brief.","type":"text"}]`,
		"gen_ai.input.messages": `[{"role":"user","parts":[{"content":"Look.","type":"text"},{"mime_type":"image/png","type":"image"}]},` +
			`{"role":"assistant","parts":[{"arguments":{},"id":"call_ls","name":"ls","type":"tool_call"}]},` +
			`{"role":"tool","parts":[{"id":"call_ls","response":"a","type":"tool_call_response"}]}]`,
		"gen_ai.output.messages": `[{"role":"assistant","parts":[{"content":"Hm.","type":"reasoning"},` +
			`{"arguments":{"path":"<a>"},"id":"c2","name":"read","type":"tool_call"}],"finish_reason":"tool_call"}]`,
	})
}

func TestProviderErrorIsContent(t *testing.T) {
	refusal := llmtest.Fail(llm.ErrorBadRequest, "I cannot read Hello?")
	for setting, problem := range map[string]string{"": "", "NO_CONTENT": "", "EVENT_ONLY": "", "true": refusal.ErrorMessage} {
		span := sent(t, question, refusal, capture+setting)
		if !span.Failed || span.Problem != problem || span.Attributes["error.type"] != "bad_request" || problem == "" && strings.Contains(fmt.Sprint(span), "Hello") {
			t.Errorf("with %q, span = %+v, want a bad_request whose description is %q", setting, span, problem)
		}
	}
}

func TestHugeOrInvalidTextStillGivesASmallSpan(t *testing.T) {
	huge := strings.Repeat("é\xff", 1<<18)
	req := llm.Request{Model: huge, Messages: []llm.Message{llm.System(huge), llm.User(huge)}}
	for i := range 10_000 {
		req.Messages = append(req.Messages, llm.User(fmt.Sprint("number ", i)))
	}
	span := sent(t, req, llmtest.Call("write", `"`+huge+`"`), capture+"true")
	for _, key := range []string{"gen_ai.system_instructions", "gen_ai.input.messages", "gen_ai.output.messages"} {
		if value := span.Attributes[key]; len(value) > maxContent+1024 || !json.Valid([]byte(value)) {
			t.Errorf("%s has %d bytes, %.100s; want JSON of about %d at most", key, len(value), value, maxContent)
		}
	}
	if !strings.Contains(span.Attributes["gen_ai.input.messages"], "number 9999") || len(span.Name) > 2*maxName {
		t.Errorf("span %.300s lacks the newest message, or has too long a name", span.Name)
	}
}

// The exporter's timeouts are longer than the test's, so whatever waited for the collector would hang the test.
func TestHangingCollectorHoldsUpNeitherWorkNorClose(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "grpc"} {
		m, log := open(t, endpoint+collectortest.Hanging(t), "OTEL_EXPORTER_OTLP_PROTOCOL="+protocol,
			"OTEL_EXPORTER_OTLP_TIMEOUT=86400000", "OTEL_BSP_EXPORT_TIMEOUT=86400000")
		for run := range 5000 { // That is more than the queue holds.
			ask(m, run, question, answer)
		}
		if m.Close(); !strings.Contains(log.String(), "the last spans are lost") || m.traces.exporter.exported.Load() != 0 {
			t.Errorf("with %s, log = %q, want a word of the loss", protocol, log)
		}
	}
}

func TestDeadCollectorIsLoggedOnce(t *testing.T) {
	m, log := open(t, endpoint+collectortest.Dead(t))
	for run := range 3 {
		ask(m, run, question, answer)
		flush(t, m)
	}
	if strings.Count(log.String(), "\n") != 1 || !strings.Contains(log.String(), "spans are being dropped") {
		t.Errorf("log = %q, want one line about dropped spans", log)
	}
	wantLines(t, scrape(m), "pinion_spans_recorded_total 3", "pinion_spans_exported_total 0")
}
