package codec

import (
	"cmp"
	"reflect"
	"strings"
	"sync"
)

// A plan says how to walk the values of a type. The library finds that out again for each
// value, and allocates for each field to see whether it is empty, so it is left only the leaves.
type plan struct {
	// kind is Invalid for what only the library knows.
	kind reflect.Kind
	// elem is the plan of what a pointer, a slice or a map holds.
	elem   *plan
	fields []plainField
	named  map[string]*plainField
}

type plainField struct {
	*plan
	index int
	key   []byte
}

var plans sync.Map

func planOf(t reflect.Type) *plan {
	p, ok := plans.Load(t)
	if !ok {
		p, _ = plans.LoadOrStore(t, newPlan(t, map[reflect.Type]*plan{}))
	}
	return p.(*plan)
}

// newPlan notes each type in begun, since one may contain itself.
func newPlan(t reflect.Type, begun map[reflect.Type]*plan) *plan {
	if p := begun[t]; p != nil {
		return p
	}
	p := &plan{named: map[string]*plainField{}}
	begun[t] = p
	switch kind := t.Kind(); {
	case kind == reflect.String, kind == reflect.Bool, kind == reflect.Int, kind == reflect.Int64, kind == reflect.Uint64:
		p.kind = kind
	case kind == reflect.Pointer, kind == reflect.Slice && t.Elem().Kind() != reflect.Uint8, kind == reflect.Map && t.Key().Kind() == reflect.String:
		p.kind, p.elem = kind, newPlan(t.Elem(), begun)
	case kind == reflect.Struct:
		p.addFields(t, begun)
	}
	return p
}

// addFields leaves a struct a leaf if it embeds another, or shows no field, as a time does.
func (p *plan) addFields(t reflect.Type, begun map[reflect.Type]*plan) {
	for f := range t.Fields() {
		if f.Anonymous {
			*p = plan{}
			return
		}
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); f.IsExported() && name != "-" {
			name = cmp.Or(name, f.Name)
			field := plainField{newPlan(f.Type, begun), f.Index[0], appendSized(nil, texts, name)}
			p.kind, p.fields, p.named[name] = reflect.Struct, append(p.fields, field), &field
		}
	}
}
