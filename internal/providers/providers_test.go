package providers

import (
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/catalogue"
	"github.com/pinion/pinion/internal/limit"
	"github.com/pinion/pinion/internal/providerkey"
	"github.com/pinion/pinion/pkg/llm"
)

// allKeys gives each usual variable its own name as its key.
func allKeys(more env) env {
	variables := env{"CORP_KEY": "CORP_KEY"}
	for _, b := range builtIns {
		for _, name := range b.keyVariables {
			variables[name] = name
		}
	}
	for name, value := range more {
		variables[name] = value
	}
	return variables
}

func TestEachKeyGoesOnlyToItsOwnAddress(t *testing.T) {
	const (
		chat   = "/chat/completions"
		gemini = "/v1beta/models/m:streamGenerateContent?alt=sse"
		corp   = "providers: {openai: {base-url: 'https://corp.test/v1', key-env: CORP_KEY}}"
	)
	for _, c := range []struct {
		provider, config string
		env              env
		url, key         string
	}{
		{"openai", "", nil, "https://api.openai.com/v1/responses", "OPENAI_API_KEY"},
		{"openai", "", env{"OPENAI_BASE_URL": " http://own.test/v1/\n"}, "http://own.test/v1" + chat, "OPENAI_API_KEY"},
		{"openai", "", env{"OPENAI_BASE_URL": "http://own.test", "OPENAI_API_KEY": ""}, "http://own.test" + chat, ""},
		{"anthropic", "", nil, "https://api.anthropic.com/v1/messages", "ANTHROPIC_API_KEY"},
		{"anthropic", "", env{"ANTHROPIC_BASE_URL": "http://own.test"}, "http://own.test/v1/messages", "ANTHROPIC_API_KEY"},
		{"gemini", "", nil, "https://generativelanguage.googleapis.com" + gemini, "GEMINI_API_KEY"},
		{"gemini", "", env{"GOOGLE_GEMINI_BASE_URL": "http://own.test", "GEMINI_API_KEY": ""}, "http://own.test" + gemini, "GOOGLE_API_KEY"},
		{"azure", "", env{"AZURE_OPENAI_ENDPOINT": "https://own.test/"}, "https://own.test/openai/v1" + chat, "AZURE_OPENAI_API_KEY"},
		{"deepseek", "", nil, "https://api.deepseek.com/v1" + chat, "DEEPSEEK_API_KEY"},
		{"groq", "", nil, "https://api.groq.com/openai/v1" + chat, "GROQ_API_KEY"},
		{"groq", "", env{"GROQ_BASE_URL": "https://own.test"}, "https://own.test/openai/v1" + chat, "GROQ_API_KEY"},
		{"mistral", "", nil, "https://api.mistral.ai/v1" + chat, "MISTRAL_API_KEY"},
		{"openrouter", "", nil, "https://openrouter.ai/api/v1" + chat, "OPENROUTER_API_KEY"},
		{"ollama", "", env{"OLLAMA_API_KEY": ""}, "http://127.0.0.1:11434/v1" + chat, ""},
		{"ollama", "", env{"OLLAMA_HOST": "own.test"}, "http://own.test:11434/v1" + chat, "OLLAMA_API_KEY"},
		{"llamacpp", "", nil, "http://127.0.0.1:8080/v1" + chat, "LLAMA_API_KEY"},
		{"vllm", "", env{"VLLM_BASE_URL": "http://own.test:81"}, "http://own.test:81/v1" + chat, "VLLM_API_KEY"},

		{"corp", "providers: {corp: {base-url: 'https://corp.test/v1'}}", nil, "https://corp.test/v1" + chat, ""},
		{"corp", "providers: {corp: {base-url: 'https://corp.test', api: anthropic}}", nil, "https://corp.test/v1/messages", ""},
		{"corp", "providers: {corp: {base-url: 'https://corp.test', api: gemini, key-env: CORP_KEY}}", nil, "https://corp.test" + gemini, "CORP_KEY"},
		{"openai", "providers: {openai: {base-url: 'https://corp.test/v1'}}", nil, "https://corp.test/v1" + chat, ""},
		{"openai", "providers: {openai: {base-url: 'http://api.openai.com/v1'}}", nil, "http://api.openai.com/v1" + chat, ""},
		{"openai", "providers: {openai: {base-url: 'https://api.openai.com/v1'}}", nil, "https://api.openai.com/v1" + chat, "OPENAI_API_KEY"},
		{"openai", corp, nil, "https://corp.test/v1" + chat, "CORP_KEY"},
		{"openai", corp, env{"OPENAI_BASE_URL": "http://own.test"}, "http://own.test" + chat, "OPENAI_API_KEY"},
		{"openai", corp, env{"OPENAI_BASE_URL": "http://own.test", "OPENAI_API_KEY": ""}, "http://own.test" + chat, ""},
		{"openai", "providers: {openai: {key-env: CORP_KEY, api: openai-chat}}", nil, "https://api.openai.com/v1" + chat, "OPENAI_API_KEY"},
		{"openai", "providers: {openai: {key-env: CORP_KEY}}", env{"OPENAI_API_KEY": ""}, "https://api.openai.com/v1/responses", "CORP_KEY"},
		{"openai", "providers: {openai: {api: openai-responses}}", env{"OPENAI_BASE_URL": "http://own.test"}, "http://own.test/responses", "OPENAI_API_KEY"},
	} {
		req := hello(c.provider + "/m")
		req.APIKey = "the-client's-choice"
		if got := newRig(t, c.config, allKeys(c.env)).send(req); got.url != c.url || got.key != c.key {
			t.Errorf("%s with %q and %v: key %q went to %s, want %q to %s", c.provider, c.config, c.env, got.key, got.url, c.key, c.url)
		}
	}
}

func TestOllamaHostIsReadInEachOfItsForms(t *testing.T) {
	for value, want := range map[string]string{
		"box": "http://box:11434/v1", "box:81": "http://box:81/v1", ":81": "http://127.0.0.1:81/v1", `"box"`: "http://box:11434/v1",
		"0.0.0.0": "http://127.0.0.1:11434/v1", "[::]:81": "http://127.0.0.1:81/v1", "::1": "http://[::1]:11434/v1",
		"http://box": "http://box/v1", "https://[::1]": "https://[::1]/v1", "http://box:81/": "http://box:81/v1",
		"https://box/ollama": "https://box/ollama/v1", "http://box:81/v1/": "http://box:81/v1",
	} {
		if got := ollamaURL(value); got != want {
			t.Errorf("OLLAMA_HOST=%s gives %s, want %s", value, got, want)
		}
	}
}

func TestUsualVariablesAreClosedToTools(t *testing.T) {
	for name, b := range builtIns {
		for _, variable := range b.keyVariables {
			if !providerkey.IsVariable(variable) {
				t.Errorf("tools may have %s, the key of %s", variable, name)
			}
		}
	}
}

func TestWhatIsMissingFailsWithoutAConnection(t *testing.T) {
	r := newRig(t, "providers: {corp: {base-url: 'http://corp.test', key-env: CORP_KEY}}", env{"OPENAI_API_KEY": " \n", "VLLM_BASE_URL": "me:secret@box"})
	r.wantRefusal(hello("openai/m"), llm.ErrorAuth, "OPENAI_API_KEY", "OPENAI_BASE_URL", "on a fleet")
	r.wantRefusal(hello("anthropic/m"), llm.ErrorAuth, "set ANTHROPIC_API_KEY")
	r.wantRefusal(hello("corp/m"), llm.ErrorAuth, "set CORP_KEY")
	r.wantRefusal(hello("azure/m"), llm.ErrorBadRequest, "set AZURE_OPENAI_ENDPOINT")
	r.wantRefusal(hello("gpt"), llm.ErrorBadRequest, "PROVIDER/ID", "corp")
	if got := r.wantRefusal(hello("vllm/m"), llm.ErrorBadRequest, "VLLM_BASE_URL is not an HTTP address"); strings.Contains(got, "secret") {
		t.Errorf("message %q quotes a password", got)
	}
}

func TestRefusedKeyNamesItsSource(t *testing.T) {
	r := newRig(t, "providers: {groq: {base-url: 'http://corp.test'}, mistral: {key-file: key}}", env{"OPENAI_API_KEY": "sk-refused", "GROQ_API_KEY": "unused"})
	file := write(t, filepath.Join(r.dir, "key"), "sk-refused")
	for model, source := range map[string]string{"openai/m": "OPENAI_API_KEY", "groq/m": "key-env: GROQ_API_KEY", "mistral/m": file} {
		_, err := r.Stream(t.Context(), hello(model), nil)
		wantError(t, err, llm.ErrorAuth, "401", source, "on a fleet")
	}
}

func TestRuleHasBothLimitsAndAnAccountForEachServer(t *testing.T) {
	const config = `
providers:
  openai:
    limits: {concurrency: 8, requests-per-minute: 500, tokens-per-minute: 2_000_000}
models:
  openai/big:
    limits: {concurrency: 2}`
	rule := func(url, model string) limit.Rule { return newRig(t, config, env{"OPENAI_BASE_URL": url}).Rule(model) }
	big, small := rule("http://a.test/v1", "openai/big"), rule("http://A.test/v1/", "openai/small")
	want := limit.Rule{
		Account: small.Account, Model: limit.Limits{Concurrency: 2},
		Provider: limit.Limits{Concurrency: 8, RequestsPerMinute: 500, TokensPerMinute: 2e6},
	}
	if big != want || small.Model != (limit.Limits{}) {
		t.Errorf("rules = %+v and %+v, want %+v, and that without the model's limits", big, small, want)
	}
	if other := rule("http://b.test/v1", "openai/big"); other.Account == big.Account || !regexp.MustCompile(`^[\w-]+$`).MatchString(other.Account) {
		t.Errorf("another server's account = %q, want one token other than %q", other.Account, big.Account)
	}
}

func TestUsableListsWhatHasAKeyOrNeedsNone(t *testing.T) {
	r := newRig(t, "providers: {groq: {key-file: missing}}\nmodels: {vllm/mine: {context-window: 4096}, gemini/mine: }",
		env{"DEEPSEEK_API_KEY": "k", "OLLAMA_HOST": "own.test", "OLLAMA_API_KEY": "its-own-key"})
	r.answer = func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"data": [{"id": "qwen3:8b"}, {"id": "\u001b[2J"}, {"id": "for-its-own-key"}, {}]}`)
	}
	names := func(models []catalogue.Model) (list []string) {
		for _, m := range models {
			list = append(list, m.Name)
		}
		return list
	}
	usable := r.Usable(t.Context())
	if got, want := names(usable), []string{"deepseek/deepseek-v4-flash", "deepseek/deepseek-v4-pro", "ollama/qwen3:8b", "vllm/mine"}; !slices.Equal(got, want) {
		t.Errorf("usable = %q, want %q", got, want)
	}
	if got := r.requests(); len(got) != 1 || got[0].url != "http://own.test:11434/v1/models" || got[0].key != "its-own-key" {
		t.Errorf("requests = %+v, want one, to the server whose address was given", got)
	}
	all := names(r.All(usable))
	for _, name := range []string{"ollama/qwen3:8b", "gemini/mine", "openai/gpt-4o", "xai/grok-4.5", "deepseek/deepseek-v4-pro"} {
		if i := slices.Index(all, name); i < 0 || slices.Contains(all[i+1:], name) {
			t.Errorf("the whole list does not have %s once", name)
		}
	}
}
