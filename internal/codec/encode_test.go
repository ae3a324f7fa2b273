package codec

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type (
	Inner struct {
		Text   string `json:"text,omitempty"`
		Number int64
	}
	embedding struct {
		Inner
		More bool `json:"more"`
	}
	// wide has more fields than the shortest header can count.
	wide struct {
		A, B, C, D, E, F, G, H int16
		Unsigned               uint64             `json:"unsigned"`
		Float                  float64            `json:"float"`
		Bytes                  []byte             `json:"bytes"`
		JSON                   json.RawMessage    `json:"json"`
		Texts                  []string           `json:"texts"`
		Lists                  [][]byte           `json:"lists"`
		Inner                  Inner              `json:"inner"`
		Pointers               []*Inner           `json:"pointers"`
		Pointer                *string            `json:"pointer"`
		Table                  map[bool]*Inner    `json:"table"`
		Named                  map[string][]Inner `json:"named"`
		Embedding              embedding          `json:"embedding"`
		Pair                   [2]int             `json:"pair"`
		Duration               time.Duration      `json:"duration"`
		Hidden                 string             `json:"-"`
	}
)

func TestValuesAreWrittenAndReadAsTheLibraryWould(t *testing.T) {
	type all struct {
		Wide wide
		Time time.Time
		Raw  Raw
	}
	_ = flag.Set("rapid.seed", "1")
	rapid.Check(t, func(t *rapid.T) {
		v := all{Wide: rapid.Make[wide]().Draw(t, "wide")}
		delete(v.Wide.Table, true) // Maps have no order.
		for _, key := range slices.Sorted(maps.Keys(v.Wide.Named)) {
			if len(v.Wide.Named) > 1 {
				delete(v.Wide.Named, key)
			}
		}
		if v.Wide.Pair[0] |= 1; v.Wide.A > 0 {
			v.Time, v.Raw = time.Unix(int64(v.Wide.A), 0), Marshal(v.Wide.Texts)
		}
		want := new(encoder)
		if err := newLibraryEncoder(want).Encode(&v); err != nil {
			t.Fatal(err)
		}
		if got := Marshal(&v); !bytes.Equal(got, want.out) {
			t.Fatalf("Marshal = %q, want %q", got, want.out)
		}
		wantAsTheLibraryDecodes[all](t, want.out)
	})
}

// wantAsTheLibraryDecodes lets Unmarshal refuse more only if data is damaged, or has nil for a name.
func wantAsTheLibraryDecodes[T any](t rapid.TB, data []byte) {
	var got, want T
	err := Unmarshal(data, &got)
	if _, damage := skip(data, 0); damage != nil || strings.Contains(fmt.Sprint(err), "starts with 0xc0") {
		return
	}
	defer func() {
		if p := recover(); p != nil && err == nil {
			t.Errorf("Unmarshal took %q, at which the library panics: %v", data, p)
		}
	}()
	wantErr := newLibraryDecoder(bytes.NewReader(data)).Decode(&want)
	if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
		t.Errorf("Unmarshal(%q) = %+v, %v, want %+v, %v", data, got, err, want, wantErr)
	}
}

func FuzzUnmarshalAgreesWithTheLibrary(f *testing.F) {
	f.Add(Marshal(record{Name: "x", Args: []byte("{}"), Count: new(3), Parts: []record{{Version: 300}, {}}}))
	f.Add([]byte("\x84\xa5parts\x90\xa5count\xc0\xc4\x04name\xc4\x01x\xa5other\x91\x80"))
	f.Fuzz(func(t *testing.T, data []byte) { wantAsTheLibraryDecodes[record](t, data) })
}
