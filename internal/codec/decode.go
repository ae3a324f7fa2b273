package codec

import (
	"bytes"
	"fmt"
	"reflect"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// A decoder follows a plan for as long as the data does, and leaves all else to the library.
type decoder struct {
	// in has been found whole.
	in      []byte
	leaf    bytes.Reader
	library *msgpack.Decoder
}

var decoders = sync.Pool{New: func() any {
	d := new(decoder)
	d.library = newLibraryDecoder(&d.leaf)
	return d
}}

func newLibraryDecoder(r *bytes.Reader) *msgpack.Decoder {
	library := msgpack.NewDecoder(r)
	library.SetCustomStructTag("json")
	return library
}

// Unmarshal decodes data into what v points to.
func Unmarshal(data []byte, v any) (err error) {
	// Damaged input must stop one session, not the process that reads it.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("decode %T: %v", v, p)
		}
	}()
	if _, err := skip(data, 0); err != nil {
		return fmt.Errorf("decode %T: %w", v, err)
	}
	d, target := decoders.Get().(*decoder), reflect.ValueOf(v).Elem()
	d.in = data
	if err = d.value(planOf(target.Type()), target); err == nil && len(data) <= maxPooled {
		d.in = nil
		d.leaf.Reset(nil)
		decoders.Put(d)
	}
	return err
}

func (d *decoder) value(p *plan, v reflect.Value) (err error) {
	code := d.in[0]
	rest, size, values, _ := header(d.in)
	switch {
	case p.kind == reflect.String && msgpcode.IsString(code):
		v.SetString(string(rest[:size]))
		d.in = rest[size:]
	case p.kind == reflect.Pointer && code != msgpcode.Nil && v.IsNil():
		v.Set(reflect.New(v.Type().Elem()))
		return d.value(p.elem, v.Elem())
	case p.kind == reflect.Slice && lists.has(code) && values > 0 && v.IsNil():
		v.Grow(int(values))
		v.SetLen(int(values))
		d.in = rest
		for i := 0; i < v.Len() && err == nil; i++ {
			err = d.value(p.elem, v.Index(i))
		}
	case p.kind == reflect.Struct && tables.has(code):
		for d.in = rest; values > 0 && err == nil; values -= 2 {
			err = d.field(p, v)
		}
	default:
		d.leaf.Reset(d.in)
		err = d.library.DecodeValue(v)
		d.in = d.in[len(d.in)-d.leaf.Len():]
	}
	return err
}

func (d *decoder) field(p *plan, v reflect.Value) (err error) {
	if code := d.in[0]; !msgpcode.IsString(code) && !msgpcode.IsBin(code) {
		return fmt.Errorf("the name of a field of %s starts with %#x", v.Type(), code)
	}
	rest, size, _, _ := header(d.in)
	d.in = rest[size:]
	if f := p.named[string(rest[:size])]; f != nil {
		return d.value(f.plan, v.Field(f.index))
	}
	d.in, err = skip(d.in, 0)
	return err
}
