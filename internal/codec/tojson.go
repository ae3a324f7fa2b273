package codec

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// What JSON has no form for is an object whose only key is one of these.
const (
	tagJSON   = "$json"    // bytes that are one line of JSON, as they are
	tagNested = "$msgpack" // bytes that are an encoded value
	tagText   = "$text"    // bytes that are UTF-8
	tagBytes  = "$bytes"   // other bytes, in base64
	tagQuoted = "$quoted"  // a string that is not UTF-8, as a Go literal
	tagPairs  = "$pairs"   // a map that no object can stand for, as a list of key, value, key, value
	tagTime   = "$time"    // a time, in RFC 3339
	tagRaw    = "$raw"     // anything else: its encoding, in base64
)

// maxBrackets keeps embedded JSON well inside the nesting that encoding/json reads.
const maxBrackets = 5000

// ToJSON returns data, whatever it is, as one line of JSON from which [FromJSON]
// gives the same bytes back. The line must be kept as it is: formatting it again,
// as encoding/json does to a RawMessage, changes the spacing of JSON within it.
func ToJSON(data []byte) []byte {
	var w jsonWriter
	w.Grow(len(data) + len(data)/2)
	w.strings = json.NewEncoder(&w)
	w.strings.SetEscapeHTML(false)
	if isOneValue(data, 0) {
		w.value(data, 0)
	} else {
		w.base64(tagRaw, data)
	}
	return w.Bytes()
}

func isOneValue(data []byte, depth int) bool {
	rest, err := skip(data, depth)
	return err == nil && len(rest) == 0
}

type jsonWriter struct {
	bytes.Buffer
	strings *json.Encoder
}

// value writes the first value of data, which skip has accepted, and returns what follows it.
func (w *jsonWriter) value(data []byte, depth int) []byte {
	body, size, values, _ := header(data)
	head := data[:len(data)-len(body)]
	switch {
	case lists.begins(head, values):
		return w.sequence("[,]", body, values, depth)
	case tables.begins(head, values/2) && hasPlainKeys(body, values/2):
		return w.sequence("{:}", body, values, depth)
	case tables.begins(head, values/2):
		w.tagged(tagPairs, func() { body = w.sequence("[,]", body, values, depth) })
		return body
	case texts.begins(head, size) && utf8.Valid(body[:size]):
		w.string(string(body[:size]))
	case texts.begins(head, size):
		w.tagged(tagQuoted, func() { w.string(strconv.Quote(string(body[:size]))) })
	case binaries.begins(head, size):
		w.binary(body[:size], depth)
	default:
		rest, _ := skip(data, 0)
		w.scalar(data[:len(data)-len(rest)])
		return rest
	}
	return body[size:]
}

// sequence writes count values. Marks are what opens them, what follows the first of each two, and what closes them.
func (w *jsonWriter) sequence(marks string, data []byte, count uint64, depth int) []byte {
	w.WriteByte(marks[0])
	for i := range count {
		if i%2 == 1 {
			w.WriteByte(marks[1])
		} else if i > 0 {
			w.WriteByte(',')
		}
		data = w.value(data, depth+1)
	}
	w.WriteByte(marks[2])
	return data
}

// hasPlainKeys reports whether each key of a map is written as a JSON string that is not taken for a tag.
func hasPlainKeys(data []byte, pairs uint64) bool {
	for range pairs {
		body, size, _, _ := header(data)
		key := body[:size]
		if !texts.begins(data[:len(data)-len(body)], size) || !utf8.Valid(key) || bytes.HasPrefix(key, []byte("$")) {
			return false
		}
		data, _ = skip(body[size:], 0)
	}
	return true
}

func (w *jsonWriter) binary(data []byte, depth int) {
	switch isText := utf8.Valid(data); {
	case isText && canEmbed(data):
		w.tagged(tagJSON, func() { w.Write(data) })
	case isText:
		w.tagged(tagText, func() { w.string(string(data)) })
	case isOneValue(data, depth+1):
		w.tagged(tagNested, func() { w.value(data, depth+1) })
	default:
		w.base64(tagBytes, data)
	}
}

func canEmbed(text []byte) bool {
	return json.Valid(text) && !bytes.ContainsAny(text, "\r\n") && len(bytes.TrimSpace(text)) == len(text) &&
		bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) <= maxBrackets
}

func (w *jsonWriter) scalar(data []byte) {
	var v any
	if code := data[0]; code != msgpcode.Array16 && code != msgpcode.Array32 && code != msgpcode.Map16 && code != msgpcode.Map32 {
		v, _ = msgpack.NewDecoder(bytes.NewReader(data)).DecodeInterfaceLoose() // The comparison notices a failure.
	}
	if text := scalarText(v); text != "" && bytes.Equal(Marshal(v), data) {
		w.WriteString(text)
	} else {
		w.base64(tagRaw, data)
	}
}

// scalarText returns v as JSON, or nothing if it has no exact form.
func scalarText(v any) string {
	switch v := v.(type) {
	case nil:
		return "null"
	case bool:
		return strconv.FormatBool(v)
	case int64:
		return strconv.FormatInt(v, 10)
	case uint64:
		return strconv.FormatUint(v, 10)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return ""
		}
		text := strconv.FormatFloat(v, 'g', -1, 64)
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		return text
	case time.Time:
		if text, err := v.UTC().MarshalJSON(); err == nil {
			return `{"` + tagTime + `":` + string(text) + "}"
		}
	}
	return ""
}

func (w *jsonWriter) tagged(tag string, writeValue func()) {
	w.WriteString(`{"` + tag + `":`)
	writeValue()
	w.WriteByte('}')
}

func (w *jsonWriter) base64(tag string, data []byte) {
	w.tagged(tag, func() { w.string(base64.StdEncoding.EncodeToString(data)) })
}

func (w *jsonWriter) string(s string) {
	_ = w.strings.Encode(s) // A buffer takes any string.
	w.Truncate(w.Len() - len("\n"))
}
