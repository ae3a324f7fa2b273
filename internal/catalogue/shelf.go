package catalogue

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"regexp"
	"strings"
	"sync"

	"charm.land/catwalk/pkg/catwalk"
	"charm.land/catwalk/pkg/embedded"
)

// A Shelf is the catalogue's models of one provider.
type Shelf struct {
	api string
	// models have no Name, Provider or API.
	models map[string]Model
	// dated finds a model's id by the alias that leaves out its date.
	dated map[string]string
}

// Shelves reads the catalogue on first use, and returns it by provider.
var Shelves = sync.OnceValue(readShelves)

// apiOfType lacks the types that no adapter speaks.
var apiOfType = map[catwalk.Type]string{
	catwalk.TypeOpenAI: Chat, catwalk.TypeOpenAICompat: Chat, catwalk.TypeOpenRouter: Chat, catwalk.TypeVercel: Chat,
	catwalk.TypeAzure: Chat, catwalk.TypeAnthropic: Anthropic, catwalk.TypeGoogle: Gemini,
}

func readShelves() map[string]Shelf {
	shelves := map[string]Shelf{}
	for _, p := range embedded.GetAll() {
		s := Shelf{api: apiOfType[p.Type], models: make(map[string]Model, len(p.Models)), dated: map[string]string{}}
		for i := range p.Models {
			m := &p.Models[i]
			s.models[m.ID] = Model{
				ContextWindow: Size(m.ContextWindow), OutputLimit: Size(m.DefaultMaxTokens),
				Prices: pricesOf(p.ID, m), Reasoning: new(m.CanReason), Images: new(m.SupportsImages),
			}
			if alias := date.ReplaceAllString(m.ID, ""); alias != m.ID {
				s.dated[alias] = max(s.dated[alias], m.ID)
			}
		}
		if s.api != "" {
			shelves[string(p.ID)] = s
		}
	}
	return shelves
}

// Size returns a number of tokens as a [Model] has it: nil unless it is positive.
func Size(n int64) *int64 {
	if n <= 0 {
		return nil
	}
	return &n
}

var date = regexp.MustCompile(`-20\d\d-?\d\d-?\d\d$`)

// dearSnapshot costs twice as much as the model that it is a snapshot of.
const dearSnapshot = "gpt-4o-2024-05-13"

// IDs returns those of the shelf's models.
func (s Shelf) IDs() iter.Seq[string] { return maps.Keys(s.models) }

// Empty reports whether the shelf has no model.
func (s Shelf) Empty() bool { return len(s.models) == 0 }

// Find takes a snapshot for its model, and an alias for its latest snapshot, but never one snapshot for another.
func (s Shelf) Find(id string) Model {
	id = strings.TrimPrefix(id, "models/")
	if m, ok := s.models[id]; ok {
		return m
	}
	if dated := cmp.Or(s.dated[id], s.dated[strings.TrimSuffix(id, "-0")], s.dated[strings.TrimSuffix(id, "-latest")]); dated != "" {
		return s.models[dated]
	}
	m := s.models[date.ReplaceAllString(id, "")]
	if strings.HasSuffix(id, dearSnapshot) {
		m.Prices = nil
	}
	return m
}

// pricesOf returns nil where the catalogue has zero, which it also has for subscriptions and for prices that it lacks.
//
// By catwalk's rule "in cached" is the price of a write and "out cached" that of a read. But many entries have
// the read in the first, and some repeat the output price in the second. So size decides: a read costs less
// than input, and a write more. Where neither fits, the provider charges such tokens as input.
func pricesOf(provider catwalk.InferenceProvider, m *catwalk.Model) *Prices {
	input, output := m.CostPer1MIn, m.CostPer1MOut
	if input <= 0 || output <= 0 {
		if provider == catwalk.InferenceProviderOpenRouter && strings.HasSuffix(m.ID, ":free") {
			return &Prices{}
		}
		return nil
	}
	write, read := m.CostPer1MInCached, m.CostPer1MOutCached
	if reversed := strings.HasPrefix(string(provider), "minimax"); reversed || read <= 0 || read > input {
		read, write = write, read
		if read > input {
			read, write = 0, read
		}
	}
	if read <= 0 {
		read = input
	}
	if write < input || write == output {
		write = input
	}
	return &Prices{Input: tidy(input), Output: tidy(output), CacheRead: tidy(read), CacheWrite: tidy(write)}
}

// tidy makes 0.4 of 0.39999999999999997.
func tidy(price float64) float64 { return math.Round(price*1e9) / 1e9 }
