//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pinion/pinion/internal/monitor/collectortest"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
)

// A monitored service serves its metrics, and logs JSON.
type monitored struct {
	*testbed.Process
	t       testing.TB
	address string
}

func (s *site) monitored(env []string, name string, more ...string) *monitored {
	c := s.serviceCommand(name, append(more, "--metrics-listen", "127.0.0.1:0", "--log-format", "json")...)
	c.Env = append(c.Env, env...)
	return monitoring(s.t, testbed.Start(s.t, c))
}

func monitoring(t testing.TB, p *testbed.Process) *monitored {
	p.Await("serving metrics")
	return &monitored{Process: p, t: t, address: regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(p.Stderr.String())}
}

// get returns the status and the body.
func (w *monitored) get(path string) string {
	response, err := http.Get("http://" + w.address + path)
	must(w.t, err)
	defer response.Body.Close() //nolint:errcheck // It has been read.
	body, err := io.ReadAll(response.Body)
	must(w.t, err)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func (w *monitored) awaitAnswer(path string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		testbed.Eventually(w.t, path+" has "+part, func() bool { return strings.Contains(w.get(path), part+"\n") })
	}
}

func sendingTo(url string) []string {
	return []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + url, "OTEL_BSP_SCHEDULE_DELAY=20"}
}

// lineage names each span of a trace after its service and its ancestors, in alphabetical order.
func lineage(spans []collectortest.Span) (lines []string) {
	for _, span := range spans {
		line := span.Name + " in " + span.Attributes["service.name"]
		for parent := span.Parent; parent != ""; {
			i := slices.IndexFunc(spans, func(s collectortest.Span) bool { return s.ID == parent && s.Trace == span.Trace })
			if i < 0 {
				line = "missing > " + line
				break
			}
			line, parent = spans[i].Name+" > "+line, spans[i].Parent
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

// genAISpans leaves out the incidents, of which a slow machine has more.
func genAISpans(c *collectortest.Collector) []collectortest.Span {
	return slices.DeleteFunc(c.Spans(), func(s collectortest.Span) bool { return s.Attributes["gen_ai.operation.name"] == "" })
}

func TestRunIsOneTraceAcrossServicesSubagentsAndATakeover(t *testing.T) {
	begin(t)
	last := llmtest.Say("The private answer.")
	last.Usage = llm.Usage{Input: 70, Output: 8}
	s := remote(t, inTurn(
		replies(llm.ToolCall("c1", "subagent", `{"task": "the private task"}`)), refuses(503, "The private trouble."),
		replies(gated), says("The private report."), llmtest.Script(last)))
	collector := collectortest.HTTP(t)
	env := sendingTo(collector.URL)
	s.launch("nats-server")
	first, gateway, worker := s.monitored(env, "orchestrator", "--lease", "1s"), s.monitored(env, "llmgateway"), s.monitored(env, "toolworker")
	run := s.start("run", "--session", "s", "the private prompt")
	s.awaitGated()
	worker.awaitAnswer("/metrics", `pinion_running{kind="call"} 1`, `pinion_slots{kind="call"} 64`)
	named := func(name string) int {
		return slices.IndexFunc(collector.Spans(), func(s collectortest.Span) bool { return s.Name == name })
	}
	testbed.Eventually(t, "the retry is exported", func() bool { return named("retry") >= 0 })
	first.Kill()
	second := s.monitored(env, "orchestrator", "--lease", "1s")
	second.Await(`"msg":"takeover"`)
	s.openGate()
	finish(t, run, 0)

	testbed.Eventually(t, "the spans are exported", func() bool { return len(genAISpans(collector)) >= 8 })
	equal(t, "the trace", lineage(genAISpans(collector)), []string{
		"invoke_agent > chat scripted in pinion-llmgateway",
		"invoke_agent > chat scripted in pinion-llmgateway",
		"invoke_agent > invoke_agent > chat scripted in pinion-llmgateway",
		"invoke_agent > invoke_agent > chat scripted in pinion-llmgateway",
		"invoke_agent > invoke_agent > chat scripted in pinion-llmgateway",
		"invoke_agent > invoke_agent > execute_tool bash in pinion-toolworker",
		"invoke_agent > invoke_agent in pinion-orchestrator",
		"invoke_agent in pinion-orchestrator",
	})
	spans := collector.Spans()
	contains(t, strings.Join(lineage(spans), "\n"), "invoke_agent > invoke_agent > retry", "invoke_agent > invoke_agent > takeover", "\ninvoke_agent > takeover")
	root := spans[slices.IndexFunc(spans, func(s collectortest.Span) bool { return s.Parent == "" })]
	for _, span := range spans {
		if span.Trace != root.Trace || span.Attributes["gen_ai.conversation.id"] != "s" || span.Began.Before(root.Began) {
			t.Errorf("span %+v is not within the run %+v", span, root)
		}
	}
	logs := first.Stderr.String() + second.Stderr.String() + gateway.Stderr.String() + worker.Stderr.String()
	lacks(t, fmt.Sprint(spans)+logs, "private", "passed the gate", "setsid", s.key)

	call := spans[named("execute_tool bash")]
	worker.Await("call ended")
	lines := records[map[string]any](t, worker.Stderr.String())
	line := lines[slices.IndexFunc(lines, func(line map[string]any) bool { return line["msg"] == "call ended" })]
	equal(t, "the call's line", []any{line["session"], line["lane"], line["effect"], line["trace_id"], line["span_id"]},
		[]any{"s", call.Attributes["pinion.lane"], call.Attributes["pinion.effect.id"], call.Trace, call.ID})

	const scripted = `gen_ai_operation_name="chat",gen_ai_provider_name="openai",gen_ai_request_model="scripted"`
	gateway.awaitAnswer("/metrics", `gen_ai_client_operation_duration_seconds_count{error_type="",`+scripted+`} 4`,
		`gen_ai_client_token_usage_sum{`+scripted+`,gen_ai_token_type="input"} 70`)
	worker.awaitAnswer("/metrics", `pinion_tool_call_duration_seconds_count{error_type="",tool="bash"} 1`)
	second.awaitAnswer("/metrics", `pinion_operation_duration_seconds_count{kind="run",outcome="completed"} 2`)
}

func TestQueueDepthShowsWhoWaitsWithNoWorkerOrABusyOne(t *testing.T) {
	begin(t)
	s := remote(t, inTurn(replies(gated, gated, gated), says("Done.")))
	s.launch("nats-server", "llmgateway")
	orchestrator := s.monitored(nil, "orchestrator")
	orchestrator.awaitAnswer("/metrics", `pinion_pool_queue_depth{pool="default"} 0`, `pinion_pool_workers{pool="default"} 0`)

	run := s.start("run", "--pool", "gpu", "go")
	orchestrator.awaitAnswer("/metrics", `pinion_pool_queue_depth{pool="gpu"} 1`, `pinion_pool_workers{pool="gpu"} 0`, "pinion_sessions_owned 1")
	worker := s.monitored(nil, "toolworker", "--pool", "gpu", "--slots", "1")
	s.awaitGated()
	orchestrator.awaitAnswer("/metrics", `pinion_pool_queue_depth{pool="gpu"} 2`, `pinion_pool_workers{pool="gpu"} 1`)

	worker.Signal(syscall.SIGTERM)
	worker.awaitAnswer("/readyz", "503 the service is draining")
	equal(t, "health while draining", worker.get("/healthz"), "200 ok\n")
	s.openGate()
	finish(t, worker.Process, 0)
	orchestrator.awaitAnswer("/metrics", `pinion_pool_workers{pool="gpu"} 0`, `pinion_pool_queue_depth{pool="gpu"} 2`)
	s.service("toolworker", "--pool", "gpu")
	finish(t, run, 0)
	orchestrator.awaitAnswer("/metrics", `pinion_pool_queue_depth{pool="gpu"} 0`)
}

// The exporter's timeouts are a day, so whatever waited for the collector would outlast the test's patience.
func TestServicesAreReadyOnlyWithNATSAndNeverWaitForTheCollector(t *testing.T) {
	begin(t)
	s := remote(t, inTurn(replies(bash("c1", "echo served")), says("Done.")))
	env := append(sendingTo(collectortest.Hanging(t)), "OTEL_EXPORTER_OTLP_TIMEOUT=86400000", "OTEL_BSP_EXPORT_TIMEOUT=86400000")
	services := []*monitored{s.monitored(env, "orchestrator"), s.monitored(env, "llmgateway"), s.monitored(env, "toolworker")}
	awaitAll := func(readiness string) {
		t.Helper()
		for _, service := range services {
			service.awaitAnswer("/readyz", readiness)
			equal(t, "health", service.get("/healthz"), "200 ok\n")
		}
	}
	awaitAll("503 there is no connection to NATS")
	server := s.service("nats-server")
	awaitAll("200 ok")
	equal(t, "stdout", s.pinion(0, "run", "go").stdout, "Done.\n")
	server.Kill()
	awaitAll("503 there is no connection to NATS")
	lacks(t, services[0].get("/metrics"), "pinion_pool_queue_depth")
	s.service("nats-server")
	awaitAll("200 ok")

	contains(t, finish(t, s.service("orchestrator", "--metrics-listen", services[0].address), 1).stderr, "in use", "--metrics-listen")
	for _, flag := range []string{"--metrics-listen", "--log-format", "--log-level"} {
		contains(t, finish(t, s.service("orchestrator", flag, "9464"), 2).stderr, flag+" is ", `not "9464"`)
	}
	for _, service := range services {
		service.Signal(syscall.SIGTERM)
	}
	for _, service := range services {
		contains(t, finish(t, service.Process, 0).stderr, "stopped", "the last spans are lost")
	}
}

func TestEmbeddedStackSendsTracesWithContentIfAsked(t *testing.T) {
	begin(t)
	s := embedded(t, inTurn(replies(bash("c1", "echo served")), says("Done."), says("From serve.")))
	collector := collectortest.HTTP(t)
	// Only the end of the process sends these spans.
	s.env = append(s.env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true")
	s.pinion(0, "run", "the prompt")
	testbed.Eventually(t, "the spans are exported", func() bool { return len(genAISpans(collector)) >= 4 })
	spans := genAISpans(collector)
	equal(t, "the trace", lineage(spans), []string{
		"invoke_agent > chat scripted in pinion", "invoke_agent > chat scripted in pinion", "invoke_agent > execute_tool bash in pinion", "invoke_agent in pinion",
	})
	contains(t, spans[0].Attributes["gen_ai.input.messages"], "the prompt")
	contains(t, spans[1].Attributes["gen_ai.tool.call.arguments"]+spans[1].Attributes["gen_ai.tool.call.result"], "echo served", "served")
	lacks(t, fmt.Sprint(spans), s.key)

	s.env = append(s.env, "OTEL_BSP_SCHEDULE_DELAY=20")
	serve := monitoring(t, s.start("serve", "--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"))
	serve.awaitAnswer("/readyz", "200 ok")
	s.pinion(0, "run", "--detach", "go")
	serve.awaitAnswer("/metrics", `pinion_pool_workers{pool="default"} 1`, `pinion_slots{kind="request"} 10000`)
	testbed.Eventually(t, "serve exports its request", func() bool { return strings.Contains(fmt.Sprint(collector.Spans()), "From serve.") })
}
