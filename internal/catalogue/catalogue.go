// Package catalogue says what is publicly known of models. It links no provider's SDK, so those who only list models need none.
package catalogue

import (
	"cmp"
	"slices"
	"strings"
)

// The APIs, as replies record them.
const (
	Chat      = "openai-chat"
	Responses = "openai-responses"
	Anthropic = "anthropic"
	Gemini    = "gemini"
)

// A Model describes what a provider serves. What is unknown is nil.
type Model struct {
	// Name is PROVIDER/ID.
	Name          string  `json:"name"`
	Provider      string  `json:"provider"`
	API           string  `json:"api"`
	ContextWindow *int64  `json:"contextWindow"`
	OutputLimit   *int64  `json:"outputLimit"`
	Prices        *Prices `json:"prices"`
	Reasoning     *bool   `json:"reasoning"`
	Images        *bool   `json:"images"`
}

// Prices are in US dollars for a million tokens.
type Prices struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cacheRead"`
	CacheWrite float64 `json:"cacheWrite"`
}

// Complete adds the rest of the catalogue to models, whose array it may reuse, and sorts them by name.
// Of two models with one name it keeps the first. It adds nothing for the providers in except.
func Complete(models []Model, except ...string) []Model {
	for provider, shelf := range Shelves() {
		if slices.Contains(except, provider) {
			continue
		}
		for id, m := range shelf.models {
			m.Name, m.Provider, m.API = provider+"/"+id, provider, shelf.api
			models = append(models, m)
		}
	}
	slices.SortStableFunc(models, func(a, b Model) int { return cmp.Or(cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.Name, b.Name)) })
	return slices.CompactFunc(models, func(a, b Model) bool { return a.Name == b.Name })
}

// Matching removes the models whose name lacks word, in any case.
func Matching(models []Model, word string) []Model {
	word = strings.ToLower(word)
	return slices.DeleteFunc(models, func(m Model) bool { return !strings.Contains(strings.ToLower(m.Name), word) })
}
