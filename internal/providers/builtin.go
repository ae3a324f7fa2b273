package providers

import (
	"cmp"
	"net"
	"net/url"
	"strings"

	"github.com/pinion/pinion/internal/catalogue"
)

var apis = []string{catalogue.Chat, catalogue.Responses, catalogue.Anthropic, catalogue.Gemini}

// A builtIn is what a provider is without a config file.
type builtIn struct {
	api string
	// home is the default base URL, and path is added to another that is only a host.
	home, path   string
	urlVariable  string
	keyVariables []string
	// local is for a server that users run themselves.
	local bool
}

var builtIns = map[string]builtIn{
	"openai":     {catalogue.Responses, "https://api.openai.com/v1", "", "OPENAI_BASE_URL", []string{"OPENAI_API_KEY"}, false},
	"anthropic":  {catalogue.Anthropic, "https://api.anthropic.com", "", "ANTHROPIC_BASE_URL", []string{"ANTHROPIC_API_KEY"}, false},
	"gemini":     {catalogue.Gemini, "https://generativelanguage.googleapis.com", "", "GOOGLE_GEMINI_BASE_URL", []string{"GEMINI_API_KEY", "GOOGLE_API_KEY"}, false},
	"azure":      {catalogue.Chat, "", "/openai/v1", "AZURE_OPENAI_ENDPOINT", []string{"AZURE_OPENAI_API_KEY"}, false},
	"deepseek":   {catalogue.Chat, "https://api.deepseek.com/v1", "/v1", "DEEPSEEK_BASE_URL", []string{"DEEPSEEK_API_KEY"}, false},
	"groq":       {catalogue.Chat, "https://api.groq.com/openai/v1", "/openai/v1", "GROQ_BASE_URL", []string{"GROQ_API_KEY"}, false},
	"mistral":    {catalogue.Chat, "https://api.mistral.ai/v1", "/v1", "MISTRAL_BASE_URL", []string{"MISTRAL_API_KEY"}, false},
	"openrouter": {catalogue.Chat, "https://openrouter.ai/api/v1", "/api/v1", "OPENROUTER_BASE_URL", []string{"OPENROUTER_API_KEY"}, false},
	"ollama":     {catalogue.Chat, "http://127.0.0.1:11434/v1", "/v1", "OLLAMA_HOST", []string{"OLLAMA_API_KEY"}, true},
	"llamacpp":   {catalogue.Chat, "http://127.0.0.1:8080/v1", "/v1", "LLAMACPP_BASE_URL", []string{"LLAMA_API_KEY"}, true},
	"vllm":       {catalogue.Chat, "http://127.0.0.1:8000/v1", "/v1", "VLLM_BASE_URL", []string{"VLLM_API_KEY"}, true},
}

// urlIn returns the base URL that the environment gives, if any.
func (b builtIn) urlIn(getenv func(string) string) string {
	if b.urlVariable == "" {
		return ""
	}
	address := strings.TrimSpace(getenv(b.urlVariable))
	if address != "" && b.urlVariable == "OLLAMA_HOST" {
		address = ollamaURL(address)
	}
	return b.complete(address)
}

// complete gives one spelling to the ways of writing a base URL. It leaves alone what is none.
func (b builtIn) complete(address string) string {
	u, ok := parseURL(address)
	if !ok {
		return address
	}
	u.Host, u.Path = strings.ToLower(u.Host), cmp.Or(strings.TrimRight(u.Path, "/"), b.path)
	return u.String()
}

func parseURL(address string) (*url.URL, bool) {
	u, err := url.Parse(address)
	return u, err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
}

func sameServer(a, b string) bool {
	u, ok1 := parseURL(a)
	v, ok2 := parseURL(b)
	return ok1 && ok2 && u.Scheme == v.Scheme && u.Host == v.Host
}

// ollamaURL reads OLLAMA_HOST as Ollama does: each part is optional, and with a scheme the default port is the scheme's.
func ollamaURL(value string) string {
	scheme, rest, hasScheme := strings.Cut(strings.Trim(value, `"' `), "://")
	if !hasScheme {
		scheme, rest = "http", scheme
	}
	address, path, _ := strings.Cut(rest, "/")
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	// The server reads the same variable, and there these mean "listen everywhere".
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if !hasScheme {
		port = cmp.Or(port, "11434")
	}
	address = strings.TrimSuffix(net.JoinHostPort(host, port), ":")
	return scheme + "://" + address + strings.TrimSuffix(strings.TrimRight("/"+path, "/"), "/v1") + "/v1"
}
