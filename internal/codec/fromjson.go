package codec

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// FromJSON is the inverse of [ToJSON]. It also takes plain JSON.
func FromJSON(line []byte) ([]byte, error) {
	if !utf8.Valid(line) {
		return nil, errors.New("the text is not UTF-8")
	}
	if !json.Valid(line) {
		return nil, fmt.Errorf("the text is not JSON: %w", json.Unmarshal(line, new(struct{})))
	}
	return appendValue(make([]byte, 0, len(line)), gjson.ParseBytes(line), 0)
}

func appendValue(out []byte, v gjson.Result, depth int) ([]byte, error) {
	switch {
	case depth > maxDepth:
		return nil, errTooDeep
	case v.Type == gjson.String:
		return appendSized(out, texts, v.Str), nil
	case v.Type == gjson.Number:
		number, err := parseNumber(v.Raw)
		return append(out, Marshal(number)...), err
	case v.IsArray():
		return appendItems(out, lists, v, depth)
	case v.IsObject():
		return appendObject(out, v, depth)
	default:
		return append(out, Marshal(v.Value())...), nil
	}
}

func parseNumber(text string) (number any, err error) {
	switch {
	case strings.ContainsAny(text, ".eE"):
		number, err = strconv.ParseFloat(text, 64)
	case text[0] == '-':
		number, err = strconv.ParseInt(text, 10, 64)
	default:
		number, err = strconv.ParseUint(text, 10, 64)
	}
	if err != nil {
		err = fmt.Errorf("the number %.40s is out of range", text)
	}
	return number, err
}

func appendSized(out []byte, f family, content string) []byte {
	return append(f.appendHeader(out, uint64(len(content))), content...)
}

// insertHeader puts a header before out[start:], whose length was not known when it began.
func insertHeader(out []byte, start int, f family, length int) []byte {
	return slices.Insert(out, start, f.appendHeader(make([]byte, 0, maxHeader), uint64(length))...)
}

func appendItems(out []byte, f family, list gjson.Result, depth int) (_ []byte, err error) {
	start, count := len(out), 0
	for _, item := range list.ForEach {
		if out, err = appendValue(out, item, depth+1); err != nil {
			return nil, err
		}
		count++
	}
	if f == tables {
		if count%2 != 0 {
			return nil, fmt.Errorf("a key in %s lacks its value", tagPairs)
		}
		count /= 2
	}
	return insertHeader(out, start, f, count), nil
}

func appendObject(out []byte, object gjson.Result, depth int) (_ []byte, err error) {
	start, count, tagged := len(out), 0, false
	for key, value := range object.ForEach {
		switch isTag := strings.HasPrefix(key.Str, "$"); {
		case tagged, isTag && count > 0:
			err = errors.New("a key that begins with $ must be the only one of its object")
		case isTag:
			tagged = true
			out, err = appendTagged(out, key.Str, value, depth)
		default:
			out, err = appendValue(appendSized(out, texts, key.Str), value, depth+1)
		}
		if err != nil {
			return nil, err
		}
		count++
	}
	if tagged {
		return out, nil
	}
	return insertHeader(out, start, tables, count), nil
}

func appendTagged(out []byte, tag string, v gjson.Result, depth int) (_ []byte, err error) {
	start, isString := len(out), v.Type == gjson.String
	switch {
	case tag == tagJSON:
		return appendSized(out, binaries, v.Raw), nil
	case tag == tagPairs && v.IsArray():
		return appendItems(out, tables, v, depth)
	case tag == tagNested:
		if out, err = appendValue(out, v, depth+1); err != nil {
			return nil, err
		}
		return insertHeader(out, start, binaries, len(out)-start), nil
	case tag == tagText && isString:
		return appendSized(out, binaries, v.Str), nil
	case tag == tagBytes && isString:
		if out, err = base64.StdEncoding.AppendDecode(out, []byte(v.Str)); err == nil {
			return insertHeader(out, start, binaries, len(out)-start), nil
		}
	case tag == tagRaw && isString:
		if out, err = base64.StdEncoding.AppendDecode(out, []byte(v.Str)); err == nil {
			return out, nil
		}
	case tag == tagQuoted && isString:
		if text, err := strconv.Unquote(v.Str); err == nil {
			return appendSized(out, texts, text), nil
		}
	case tag == tagTime && isString:
		if t, err := time.Parse(time.RFC3339Nano, v.Str); err == nil {
			return append(out, Marshal(t)...), nil
		}
	}
	return nil, fmt.Errorf("%.40q cannot hold %.40q", tag, v.Raw)
}
