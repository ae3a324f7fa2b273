package monitor

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/orchestrator"
)

func scrape(m *Monitor) string {
	response := httptest.NewRecorder()
	m.ServeMetrics(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func wantLines(t *testing.T, metrics string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(metrics, "\n"+line+"\n") {
			t.Errorf("the metrics lack %s", line)
		}
	}
}

func TestMistypedModelsNeitherGrowTheMetricsNorCrowdOutRealOnes(t *testing.T) {
	m, _ := open(t)
	for i := range 3 * maxValues {
		ask(m, i, llm.Request{Model: fmt.Sprintf("typo%d/\xff\"\n", i)}, llmtest.Fail(llm.ErrorBadRequest, "There is no such model."))
	}
	paid := answer
	paid.Usage = llm.Usage{Input: 3, CacheRead: 4, Output: 5, Cost: new(0.25)}
	ask(m, 0, question, paid)

	const flash = `gen_ai_provider_name="gcp.gemini",gen_ai_request_model="flash"`
	metrics := scrape(m)
	wantLines(t, metrics,
		`gen_ai_client_operation_duration_seconds_count{error_type="bad_request",gen_ai_operation_name="chat",gen_ai_provider_name="(other)",gen_ai_request_model="(other)"} 250`,
		`gen_ai_client_token_usage_sum{gen_ai_operation_name="chat",`+flash+`,gen_ai_token_type="input"} 7`,
		`pinion_model_cost_dollars_total{`+flash+`} 0.25`, `pinion_running{kind="request"} 0`)
	if got, want := strings.Count(metrics, "gen_ai_client_operation_duration_seconds_count"), maxValues/2+2; got != want {
		t.Errorf("requests have %d series, want %d", got, want)
	}
}

func TestDeepestPoolsKeepTheirNamesAndUnknownDepthsAreLeftOut(t *testing.T) {
	m, _ := open(t)
	load, failure := orchestrator.Load{Sessions: 7, Pools: map[string]orchestrator.PoolLoad{"zebra": {Depth: 9}}}, error(nil)
	for i := range 2 * maxValues {
		load.Pools[fmt.Sprint("pool", i)] = orchestrator.PoolLoad{Depth: 1}
	}
	m.Orchestrates(func(context.Context) (orchestrator.Load, error) { return load, failure })
	wantLines(t, scrape(m), `pinion_pool_queue_depth{pool="zebra"} 9`, `pinion_pool_queue_depth{pool="(other)"} 101`)

	failure = errors.New("JetStream is away")
	metrics := scrape(m)
	if wantLines(t, metrics, "pinion_sessions_owned 7"); strings.Contains(metrics, "pinion_pool_queue_depth") {
		t.Error("the metrics give a depth that is not known")
	}
}
