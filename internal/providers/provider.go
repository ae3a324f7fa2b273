package providers

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/pinion/pinion/internal/catalogue"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/provider/anthropic"
	"github.com/pinion/pinion/pkg/provider/gemini"
	"github.com/pinion/pinion/pkg/provider/openai"
)

// A provider is one server, with the key that is for it.
type provider struct {
	name string
	builtIn
	providerEntry
	// api and url are those in force, and hide the two that they were chosen from.
	api, url string
	// placed says that the user gave the address.
	placed  bool
	key     keySource
	account string
	client  *http.Client
}

// newProvider lays the environment over the file, and that over the defaults.
func newProvider(name string, file providerEntry, getenv func(string) string, client *http.Client) *provider {
	b := builtIns[name]
	fromEnv, fromFile := b.urlIn(getenv), b.complete(file.baseURL)
	p := &provider{
		name: name, builtIn: b, providerEntry: file, client: client,
		url: cmp.Or(fromEnv, fromFile, b.home), placed: fromEnv != "" || fromFile != "",
	}
	if name == "openai" && p.placed {
		b.api = catalogue.Chat // Few of the servers that imitate OpenAI have Responses.
	}
	p.api = cmp.Or(file.api, b.api, catalogue.Chat)
	p.shelf = cmp.Or(file.shelf, name)
	hash := sha256.Sum256([]byte(p.url))
	p.account = fmt.Sprintf("%s-%x", name, hash[:6])

	// The file's own address gets none of the usual variables' keys, and a key that is named beside it goes nowhere else.
	p.key = keySource{getenv: getenv}
	if fromEnv != "" || fromFile == "" || sameServer(fromFile, b.home) {
		p.key.variables = b.keyVariables
	}
	if fromFile == "" || sameServer(fromFile, p.url) {
		p.key.file, p.key.command = file.keyFile, file.keyCommand
		if file.keyVariable != "" && !slices.Contains(p.key.variables, file.keyVariable) {
			p.key.variables = append(slices.Clip(p.key.variables), file.keyVariable)
		}
		p.key.required = file.keyVariable != ""
	}
	if name == "azure" || !b.local && sameServer(p.url, b.home) {
		p.key.required = true
	}
	return p
}

// checkAPI refuses the settings that are wrong for the API in force.
func (p *provider) checkAPI() error {
	noBackground := func(line int) error {
		return fmt.Errorf("line %d: background needs the API %s, and %s speaks %s; remove it, or give the provider \"api: %[2]s\"",
			line, catalogue.Responses, p.name, p.api)
	}
	if p.background && p.api != catalogue.Responses {
		return noBackground(p.line)
	}
	for _, id := range slices.Sorted(maps.Keys(p.models)) {
		switch m := p.models[id]; {
		case m.background != nil && *m.background && p.api != catalogue.Responses:
			return noBackground(m.line)
		case m.lacksCachePrices && p.api == catalogue.Anthropic && m.prices.Input > 0:
			return fmt.Errorf("line %d: the prices of %s/%s need cache-read and cache-write too, since its API caches every prompt "+
				"and charges more for a write than for input", m.line, p.name, id)
		}
	}
	return nil
}

// checkURL does not quote the address, which may hold a password.
func (p *provider) checkURL() error {
	if _, ok := parseURL(p.url); ok {
		return nil
	}
	if p.url == "" {
		return refuse(llm.ErrorBadRequest, "%s has no address; set %s (%s)", p.name, p.urlVariable, whoReads)
	}
	return refuse(llm.ErrorBadRequest, "%s is not an HTTP address; write it like %s (%s)",
		p.urlVariable, cmp.Or(p.home, "https://NAME.openai.azure.com"), whoReads)
}

// usable reports whether the provider has a key or needs none. It runs no command.
func (p *provider) usable() bool { return p.checkURL() == nil && p.key.present() }

func (p *provider) adapter(id string) llm.Model {
	switch p.api {
	case catalogue.Anthropic:
		return &anthropic.Messages{Provider: p.name, BaseURL: p.url, HTTPClient: p.client, IdleTimeout: p.idleTimeout}
	case catalogue.Gemini:
		return &gemini.Model{Provider: p.name, BaseURL: p.url, HTTPClient: p.client, IdleTimeout: p.idleTimeout}
	case catalogue.Responses:
		background := *cmp.Or(p.models[id].background, &p.background)
		return &openai.Responses{Provider: p.name, BaseURL: p.url, HTTPClient: p.client, IdleTimeout: p.idleTimeout, Background: background}
	default:
		return &openai.Chat{Provider: p.name, BaseURL: p.url, HTTPClient: p.client, IdleTimeout: p.idleTimeout, OmitStreamOptions: p.omitStreamOptions}
	}
}
