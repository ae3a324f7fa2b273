package replay

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/pkg/session"
)

// A Register is one of a session's, decoded for people and their scripts.
type Register struct {
	// Commit is the one as of which it has the value.
	Commit uint64 `json:"commit"`
	Key    string `json:"key"`
	// Value is as package json decodes into any, with [json.Number] for numbers and [json.RawMessage] for what was stored as JSON.
	Value any `json:"value"`
}

// Registers returns those of state, by key.
func Registers(state *session.State) ([]Register, error) {
	var list []Register
	for _, key := range slices.Sorted(maps.Keys(state.Registers)) {
		value, err := valueOf(state.Registers[key])
		if err != nil {
			return nil, err
		}
		list = append(list, Register{Commit: state.Commits, Key: key, Value: value})
	}
	return list, nil
}

func valueOf(r *session.Register) (value any, err error) {
	var text []byte
	switch {
	case r.Message != nil:
		text, err = json.Marshal(r.Message)
	case utf8.Valid(r.Data): // No encoded map or list is.
		return string(r.Data), nil
	default:
		text = codec.ToJSON(r.Data)
	}
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err = decoder.Decode(&value); r.Message == nil {
		value = untagged(value)
	}
	return value, err
}

// untagged drops the marks that say how a value was stored, where the value can be read without them.
func untagged(value any) any {
	switch v := value.(type) {
	case []any:
		for i := range v {
			v[i] = untagged(v[i])
		}
	case map[string]any:
		for key, inner := range v {
			switch key {
			case "$json":
				text, _ := json.Marshal(inner) // It has just been decoded.
				return json.RawMessage(text)
			case "$text", "$time":
				return inner
			case "$msgpack":
				return untagged(inner)
			}
			v[key] = untagged(inner)
		}
	}
	return value
}
