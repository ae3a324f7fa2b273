package codec

import (
	"bytes"
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func TestJSONIsReadable(t *testing.T) {
	for want, value := range map[string]any{
		`{"v":1,"name":"<é> \"x\"\n","args":{"$json":{"a": 1}}}`: record{Version: 1, Name: "<é> \"x\"\n", Args: []byte(`{"a": 1}`)},

		`{"$msgpack":{"name":"x"}}`:            Marshal(record{Name: "x"}),
		`{"$text":"{\n}"}`:                     []byte("{\n}"),
		`{"$bytes":"/9j/"}`:                    []byte("\xff\xd8\xff"),
		`{"$quoted":"\"caf\\xe9 noir\""}`:      "caf\xe9 noir",
		`{"$pairs":[7,true]}`:                  map[int]bool{7: true},
		`{"$pairs":["$text",null]}`:            map[string]any{"$text": nil},
		`{"$time":"2001-09-09T01:46:40.5Z"}`:   time.Unix(1e9, 5e8),
		`[18446744073709551615,-1,2.0,1e-300]`: []any{uint64(math.MaxUint64), -1, 2.0, 1e-300},
		`{"$raw":"wQ=="}`:                      Raw("\xc1"),
	} {
		if got := checkReversible(t, Marshal(value)); string(got) != want {
			t.Errorf("ToJSON = %s, want %s", got, want)
		}
	}
}

func checkReversible(t *testing.T, data []byte) []byte {
	t.Helper()
	line := ToJSON(data)
	if !json.Valid(line) || !utf8.Valid(line) || bytes.ContainsAny(line, "\r\n") {
		t.Fatalf("ToJSON(%.200q) = %.200q, want one line of JSON", data, line)
	}
	if back, err := FromJSON(line); err != nil || !bytes.Equal(back, data) {
		t.Fatalf("FromJSON(%.200s) = %.200q, %v, want %.200q", line, back, err, data)
	}
	return line
}

var awkwardTexts = []string{
	"", "a", "$", "$raw", `"`, `\`, `\"`, `\u0041`, "\x00", "\xff", "\ufffd", "\u2028", "😀", "\xed\xa0\x80", "\n", " ", "\t",
	"{}", `{"a": [1, "}\\"]}`, `"\ud800"`, "null", "-0", "1e999", strings.Repeat("long ", 60),
}

func randomValue(r *rand.Rand, depth int) []byte {
	text := func() string {
		return awkwardTexts[r.IntN(len(awkwardTexts))] + awkwardTexts[r.IntN(len(awkwardTexts))]
	}
	switch kind := r.IntN(6 + max(0, 4-depth)); kind {
	case 0:
		return Marshal(int64(r.Uint64()) >> r.IntN(64))
	case 1:
		return Marshal([]any{math.Float64frombits(r.Uint64()), math.NaN(), math.Copysign(0, -1), 1e21, float32(0.5), nil, true, r.Uint64()}[r.IntN(8)])
	case 2:
		return Marshal(time.Unix(int64(r.Uint64())>>r.IntN(64), r.Int64N(2)*r.Int64N(1e9)))
	case 3:
		return Marshal([]byte(text()))
	case 4, 5:
		return Marshal(text())
	case 6, 7:
		count := r.IntN(5)
		data := tables.appendHeader(nil, uint64(count))
		for range count {
			data = append(append(data, Marshal(text())...), randomValue(r, depth+1)...)
		}
		return data
	case 8:
		return Marshal([]Raw{randomValue(r, depth+1), randomValue(r, depth+1)})
	default:
		return Marshal(randomValue(r, depth+1))
	}
}

func TestJSONGivesBackAnyBytes(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	for range 3000 {
		data := randomValue(r, 0)
		checkReversible(t, data)
		checkReversible(t, data[:r.IntN(len(data))])
		data[r.IntN(len(data))] = byte(r.Uint32())
		checkReversible(t, data)
	}
}

func TestJSONGivesBackDeepValues(t *testing.T) {
	nested, pairs := []byte("\x80"), []byte("\x80")
	for range maxDepth + 3 {
		nested, pairs = Marshal(nested), append([]byte("\x81\x01"), pairs...)
		checkReversible(t, nested)
		checkReversible(t, pairs)
	}
	checkReversible(t, Marshal([]byte(strings.Repeat("[", 10_000)+strings.Repeat("]", 10_000))))
}

func TestFromJSONRefusesWhatHasNoEncoding(t *testing.T) {
	for _, line := range []string{
		``, `{"a":1`, `1 2`, "\"\xff\"", `1e999`, `18446744073709551616`, `{"$what":1}`, `{"$text":1}`, `{"$bytes":"?"}`, `{"$raw":"?"}`,
		`{"$pairs":[1]}`, `{"$quoted":"x"}`, `{"$time":"noon"}`, `{"a":1,"$text":""}`, `{"$text":"","a":1}`,
		strings.Repeat("[", 100) + strings.Repeat("]", 100), strings.Repeat(`{"$msgpack":`, 100) + "1" + strings.Repeat("}", 100),
	} {
		if data, err := FromJSON([]byte(line)); err == nil {
			t.Errorf("FromJSON(%.40s) = %q, want an error", line, data)
		}
	}
}

func FuzzJSONGivesBackAnyBytes(f *testing.F) {
	for _, data := range samples() {
		f.Add(data[:min(len(data), 1000)])
	}
	f.Add([]byte(` { "a" : [ 1 , {"$json" : 2 } ] } `))
	f.Fuzz(func(t *testing.T, data []byte) {
		checkReversible(t, data)
		_, _ = FromJSON(data) // It only has to return.
	})
}
