package codec

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// maxPooled is the most room that an encoder or a decoder keeps between two values.
const maxPooled = 256 << 10

// An encoder follows a plan, and gives its leaves to the library.
type encoder struct {
	out     []byte
	library *msgpack.Encoder
}

var encoders = sync.Pool{New: func() any {
	e := new(encoder)
	e.library = newLibraryEncoder(e)
	return e
}}

func newLibraryEncoder(e *encoder) *msgpack.Encoder {
	library := msgpack.NewEncoder(e)
	library.SetCustomStructTag("json")
	library.SetOmitEmpty(true)
	library.UseCompactInts(true)
	return library
}

// Marshal encodes v. Only a type that cannot be encoded fails, which is a bug, so it panics.
func Marshal(v any) []byte {
	if v == nil {
		return []byte{msgpcode.Nil}
	}
	e := encoders.Get().(*encoder)
	e.out = e.out[:0]
	if e.value(planOf(reflect.TypeOf(v)), reflect.ValueOf(v)); cap(e.out) > maxPooled {
		return e.out
	}
	defer encoders.Put(e)
	return bytes.Clone(e.out)
}

func (e *encoder) Write(data []byte) (int, error) {
	e.out = append(e.out, data...)
	return len(data), nil
}

func (e *encoder) WriteByte(b byte) error {
	e.out = append(e.out, b)
	return nil
}

func (e *encoder) value(p *plan, v reflect.Value) {
	switch {
	case p.kind == reflect.String:
		e.out = appendSized(e.out, texts, v.String())
	case p.kind == reflect.Bool:
		_ = e.library.EncodeBool(v.Bool()) // An encoder takes whatever is written to it.
	case p.kind == reflect.Int, p.kind == reflect.Int64:
		_ = e.library.EncodeInt(v.Int())
	case p.kind == reflect.Uint64:
		_ = e.library.EncodeUint(v.Uint())
	case p.kind == reflect.Struct:
		e.structure(p, v)
	case p.kind == reflect.Invalid || v.IsNil():
		if err := e.library.EncodeValue(v); err != nil {
			panic(fmt.Sprintf("encode %s: %v", v.Type(), err))
		}
	case p.kind == reflect.Pointer:
		e.value(p.elem, v.Elem())
	case p.kind == reflect.Slice:
		e.out = lists.appendHeader(e.out, uint64(v.Len()))
		for i := range v.Len() {
			e.value(p.elem, v.Index(i))
		}
	default:
		e.out = tables.appendHeader(e.out, uint64(v.Len()))
		for key, value := range v.Seq2() {
			e.out = appendSized(e.out, texts, key.String())
			e.value(p.elem, value)
		}
	}
}

func (e *encoder) structure(p *plan, v reflect.Value) {
	start, count := len(e.out), 0
	e.out = append(e.out, tables.fixed) // Most headers are as short.
	for _, f := range p.fields {
		field := v.Field(f.index)
		kind := field.Kind()
		if field.IsZero() || (kind == reflect.Slice || kind == reflect.Map) && field.Len() == 0 {
			continue
		}
		before := len(e.out)
		e.out = append(e.out, f.key...)
		if e.value(f.plan, field); kind == reflect.Struct && e.out[before+len(f.key)] == tables.fixed {
			e.out = e.out[:before]
		} else {
			count++
		}
	}
	e.out = slices.Replace(e.out, start, start+1, tables.appendHeader(make([]byte, 0, maxHeader), uint64(count))...)
}
