package schema

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/pinion/pinion/pkg/events"
)

// strict chooses a type's schema by its name, since a failed oneOf would not say what is wrong.
var strict = sync.OnceValues(func() (*jsonschema.Resolved, error) {
	document := Events()
	for _, def := range document.Defs {
		forbidUnknown(def)
	}
	document.Ref = ""
	for _, k := range kinds {
		choice := when("type", typePrefix+k.name)
		choice.Then.Ref = "#/$defs/" + defName(k.name)
		document.AllOf = append(document.AllOf, choice)
	}
	return document.Resolve(nil)
})

func forbidUnknown(s *jsonschema.Schema) {
	if s.Properties != nil {
		s.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
	}
	for _, field := range s.Properties {
		forbidUnknown(field)
	}
}

// CheckEvent says what keeps a CloudEvent from fitting the schema of its type, or which field that lacks.
func CheckEvent(data []byte) error {
	var event map[string]any
	if err := json.Unmarshal(data, &event); err != nil {
		return err
	}
	name, _ := event["type"].(string)
	if short, ours := strings.CutPrefix(name, typePrefix); !ours || !described(events.Type(short)) {
		return fmt.Errorf("there is no schema for the type %q", name)
	}
	schema, err := strict()
	if err != nil {
		return err
	}
	return schema.Validate(event)
}

func described(t events.Type) bool {
	for _, k := range kinds {
		if k.name == t {
			return true
		}
	}
	return false
}
