package session

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pinion/pinion/internal/keys"
)

const (
	// maxFactText bounds a name, a label and a key, in bytes.
	maxFactText = 1024
	// maxFactValue is the size, in bytes, of an application's largest value.
	maxFactValue = 64 << 10
)

// FactKind says what a Fact is about.
type FactKind string

// The kinds of fact.
const (
	// FactName is the session's name, and has no Key.
	FactName FactKind = "name"
	// FactLabel is the label of the entry whose id is the Key.
	FactLabel FactKind = "label"
	// FactValue is JSON under an application's own Key.
	FactValue FactKind = "value"
)

// A Fact is something that is known of a session as a whole, whichever entries its lanes are at.
type Fact struct {
	Kind FactKind `json:"kind"`
	Key  string   `json:"key,omitempty"`
	// Value is empty to say that the fact no longer holds.
	Value string `json:"value,omitempty"`
}

// Validate reports what is wrong with f, if anything is.
func (f *Fact) Validate() error {
	switch {
	case f.Kind != FactName && f.Kind != FactLabel && f.Kind != FactValue:
		return fmt.Errorf("a fact is a %s, a %s or a %s, not %.40q", FactName, FactLabel, FactValue, f.Kind)
	case (f.Kind == FactName) != (f.Key == ""):
		return errors.New("a label and a value need a key, and a name has none")
	case len(f.Key) > maxFactText, f.Kind != FactValue && len(f.Value) > maxFactText:
		return fmt.Errorf("a name, a label or a key can hold at most %d bytes", maxFactText)
	case len(f.Value) > maxFactValue:
		return fmt.Errorf("a value can hold at most %d bytes", maxFactValue)
	case !utf8.ValidString(f.Key) || !utf8.ValidString(f.Value):
		return errors.New("a fact must be UTF-8")
	case f.Kind == FactValue && f.Value != "" && !json.Valid([]byte(f.Value)):
		return fmt.Errorf("the value of %.140q is not JSON", f.Key)
	}
	return nil
}

// Register returns the write that stores f.
//
// Wiring for package harness.
func (f *Fact) Register() (key string, value *Register) {
	if f.Value != "" {
		value = &Register{Data: []byte(f.Value)}
	}
	return keys.FactPrefix + string(f.Kind) + "." + f.Key, value
}

// Facts are all the facts of a session.
type Facts struct {
	Name string `json:"name,omitempty"`
	// Labels are by the id of their entry.
	Labels map[string]string          `json:"labels,omitempty"`
	Values map[string]json.RawMessage `json:"values,omitempty"`
}

// Facts returns the facts that hold.
func (s *State) Facts() Facts {
	facts := Facts{Labels: map[string]string{}, Values: map[string]json.RawMessage{}}
	for name, register := range s.Registers {
		name, isFact := strings.CutPrefix(name, keys.FactPrefix)
		switch kind, key, _ := strings.Cut(name, "."); {
		case !isFact:
		case FactKind(kind) == FactName:
			facts.Name = string(register.Data)
		case FactKind(kind) == FactLabel:
			facts.Labels[key] = string(register.Data)
		case FactKind(kind) == FactValue:
			facts.Values[key] = register.Data
		}
	}
	return facts
}
