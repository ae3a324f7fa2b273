package providers

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pinion/pinion/internal/catalogue"
	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/limit"
)

// A providerEntry is what the config file says of a provider.
type providerEntry struct {
	line                 int
	api, baseURL         string
	keyVariable, keyFile string
	keyCommand           *keyCommand
	// shelf names the provider under which the catalogue has its models.
	shelf                         string
	idleTimeout                   time.Duration
	omitStreamOptions, background bool
	limits                        limit.Limits
	models                        map[string]modelEntry
}

// A modelEntry is what the config file says of a model. What it leaves open is nil.
type modelEntry struct {
	line                          int
	prices                        *catalogue.Prices
	lacksCachePrices              bool
	contextWindow, outputLimit    *int64
	background, reasoning, images *bool
	limits                        limit.Limits
}

var (
	// A provider's name is part of NATS subjects.
	providerName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)
	// Capitals tell a variable's name from a key that was pasted in its place.
	variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
)

// readConfig returns an entry for each built-in provider, and for each that the file adds.
func readConfig(file *command.Config) (map[string]providerEntry, error) {
	var err error
	entries := map[string]providerEntry{}
	for name := range builtIns {
		entries[name] = providerEntry{models: map[string]modelEntry{}}
	}
	for _, v := range file.Section("providers", &err).Members() {
		entries[v.Name] = readProvider(v, file.Path)
	}
	for _, v := range file.Section("models", &err).Members() {
		prefix, id, _ := strings.Cut(v.Name, "/")
		if p, ok := entries[prefix]; ok && id != "" {
			p.models[id] = readModel(v)
		} else {
			v.Fail("name the model %.100q as PROVIDER/ID, where PROVIDER is one of: %s", v.Name, strings.Join(slices.Sorted(maps.Keys(entries)), ", "))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("config file %s: %w", file.Path, err)
	}
	return entries, nil
}

func readProvider(v command.Value, path string) providerEntry {
	if !providerName.MatchString(v.Name) {
		v.Fail("%.80q cannot name a provider; use up to 64 of a-z, 0-9, _ and -", v.Name)
	}
	f := v.Fields("api", "base-url", "key-env", "key-file", "key-command", "catalogue", "idle-timeout", "stream-options", "background", "limits")
	p := providerEntry{
		line: v.Line, api: f["api"].Text(), baseURL: f["base-url"].Text(), shelf: f["catalogue"].Text(),
		idleTimeout:       f["idle-timeout"].Duration(),
		omitStreamOptions: !*cmp.Or(f["stream-options"].Flag(), new(true)),
		background:        *cmp.Or(f["background"].Flag(), new(false)),
		limits:            readLimits(f["limits"]), models: map[string]modelEntry{},
	}
	p.readKey(v, f, path)
	if p.api != "" && !slices.Contains(apis, p.api) {
		f["api"].Wrong("one of " + strings.Join(apis, ", "))
	}
	if p.shelf != "" && catalogue.Shelves()[p.shelf].Empty() {
		f["catalogue"].Wrong("one of " + strings.Join(slices.Sorted(maps.Keys(catalogue.Shelves())), ", "))
	}
	_, isBuiltIn := builtIns[v.Name]
	switch _, ok := parseURL(p.baseURL); {
	case p.baseURL != "" && !ok:
		f["base-url"].Fail("base-url is not an HTTP address; write it like http://localhost:8080/v1")
	case p.baseURL == "" && !isBuiltIn:
		v.Fail("provider %s needs a base-url, since it is none of %s", v.Name, strings.Join(slices.Sorted(maps.Keys(builtIns)), ", "))
	}
	return p
}

// readKey quotes no value, because a mistaken one is often the key itself.
func (p *providerEntry) readKey(v command.Value, f map[string]command.Value, path string) {
	if p.keyVariable = f["key-env"].Text(); p.keyVariable != "" && !variableName.MatchString(p.keyVariable) {
		f["key-env"].Fail("key-env must be the name of a variable, in capitals and without $, such as ACME_API_KEY")
	}
	if file := f["key-file"].Text(); file != "" {
		p.keyFile = command.BesideConfig(path, file)
	}
	if words, isList := f["key-command"].Words("a program and its arguments"); isList && len(words) == 0 {
		f["key-command"].Fail("key-command must list a program and its arguments; put each in quotes")
	} else if len(words) > 0 {
		if !isList {
			words = inShell(words[0])
		} else if strings.HasPrefix(words[0], "~/") {
			words[0] = command.BesideConfig(path, words[0])
		}
		p.keyCommand = &keyCommand{name: "the key-command of " + v.Name, args: words, dir: filepath.Dir(path), timeout: commandTimeout}
	}
	if p.keyVariable != "" && p.keyFile != "" || p.keyCommand != nil && p.keyVariable+p.keyFile != "" {
		v.Fail("%s has more than one of key-env, key-file and key-command; keep one", v.Name)
	}
}

func readModel(v command.Value) modelEntry {
	f := v.Fields("prices", "context-window", "output-limit", "reasoning", "images", "background", "limits")
	m := modelEntry{
		line: v.Line, contextWindow: catalogue.Size(f["context-window"].Count()), outputLimit: catalogue.Size(f["output-limit"].Count()),
		reasoning: f["reasoning"].Flag(), images: f["images"].Flag(), background: f["background"].Flag(), limits: readLimits(f["limits"]),
	}
	if !f["prices"].IsSet() {
		return m
	}
	prices := f["prices"].Fields("input", "output", "cache-read", "cache-write")
	price := func(name string) *float64 {
		return prices[name].Amount("US dollars for a million tokens, such as 2.5 or 0")
	}
	input, output, read, write := price("input"), price("output"), price("cache-read"), price("cache-write")
	if input == nil || output == nil {
		f["prices"].Fail("prices needs both input and output, in US dollars for a million tokens; write 0 for what is free")
		return m
	}
	// Without a price of their own, cached tokens are input like any other.
	m.prices = &catalogue.Prices{Input: *input, Output: *output, CacheRead: *cmp.Or(read, input), CacheWrite: *cmp.Or(write, input)}
	m.lacksCachePrices = read == nil || write == nil
	return m
}

func readLimits(v command.Value) limit.Limits {
	f := v.Fields("concurrency", "requests-per-minute", "tokens-per-minute")
	return limit.Limits{
		Concurrency: int(f["concurrency"].Count()), RequestsPerMinute: int(f["requests-per-minute"].Count()),
		TokensPerMinute: f["tokens-per-minute"].Count(),
	}
}
