// Package schema derives JSON Schemas (draft 2020-12) from the Go types of events and of what they hold.
//
// The schemas allow unknown fields, since a later release may add some.
// [CheckEvent] does not, so that tests notice a field which they lack.
package schema

import (
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

// A Set collects the definitions that its schemas refer to.
type Set struct {
	// Defs are by name: that of a Go type, or of an event.
	Defs map[string]*jsonschema.Schema

	prefix string
	names  map[reflect.Type]string
}

// NewSet returns a set whose references begin with prefix, such as "#/$defs/".
func NewSet(prefix string) *Set {
	return &Set{Defs: map[string]*jsonschema.Schema{}, prefix: prefix, names: map[reflect.Type]string{}}
}

func (s *Set) ref(name string) *jsonschema.Schema { return &jsonschema.Schema{Ref: s.prefix + name} }

// Of returns the schema of what encoding/json makes of a t that is not nil, and panics if that is nothing.
// It leaves only plain values to [jsonschema.ForType], which would spell a struct out at each use.
func (s *Set) Of(t reflect.Type) *jsonschema.Schema {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[json.RawMessage]():
		return &jsonschema.Schema{Description: "Any JSON."}
	case t == reflect.TypeFor[[]byte]():
		return &jsonschema.Schema{Type: "string", ContentEncoding: "base64"}
	case t == reflect.TypeFor[time.Time]():
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case kind == reflect.Pointer:
		return s.Of(t.Elem())
	case kind == reflect.Slice:
		return &jsonschema.Schema{Type: "array", Items: s.Of(t.Elem())}
	case kind == reflect.Map:
		return &jsonschema.Schema{Type: "object", AdditionalProperties: s.Of(t.Elem())}
	case kind == reflect.Struct && t.Name() == "":
		return s.object(t)
	case kind == reflect.Struct:
		return s.ref(s.define(t))
	}
	plain, err := jsonschema.ForType(t, nil)
	if err != nil {
		panic(err)
	}
	plain.Enum, plain.Examples = closedValues[t], knownValues[t]
	return plain
}

// define puts a type's package before its name if another type has that.
func (s *Set) define(t reflect.Type) string {
	if name, known := s.names[t]; known {
		return name
	}
	name := capital(t.Name())
	if s.Defs[name] != nil || name == eventName {
		name = capital(path.Base(t.PkgPath())) + name
	}
	def := new(jsonschema.Schema)
	s.names[t], s.Defs[name] = name, def // First, since a type may hold itself.
	*def = *s.object(t)
	if amend := amendments[t]; amend != nil {
		amend(def)
	}
	return name
}

func capital(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

func (s *Set) object(t reflect.Type) *jsonschema.Schema {
	object := newObject()
	for _, field := range reflect.VisibleFields(t) {
		name, optional := jsonName(field)
		if name == "" {
			continue
		}
		value := s.Of(field.Type)
		if kind := field.Type.Kind(); !optional && (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map) {
			value = orNull(value)
		}
		if about := field.Tag.Get("jsonschema"); about != "" {
			value.Description = about
		}
		add(object, name, value, !optional)
	}
	return object
}

// jsonName returns no name for a field that is not written under one.
func jsonName(field reflect.StructField) (name string, optional bool) {
	name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
	switch {
	case name == "-", !field.IsExported(), field.Anonymous && name == "":
		name = ""
	case name == "":
		name = field.Name
	}
	return name, strings.Contains(options, "omit")
}

func orNull(value *jsonschema.Schema) *jsonschema.Schema {
	if value.Ref != "" {
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{value, {Type: "null"}}}
	}
	if value.Type != "" {
		value.Type, value.Types = "", []string{value.Type, "null"}
	}
	return value
}

func newObject() *jsonschema.Schema {
	return &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
}

func add(object *jsonschema.Schema, name string, value *jsonschema.Schema, required bool) {
	if slices.Contains(object.PropertyOrder, name) {
		panic(fmt.Sprintf("two fields are named %s", name))
	}
	object.Properties[name], object.PropertyOrder = value, append(object.PropertyOrder, name)
	if required {
		object.Required = append(object.Required, name)
	}
}
