package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"

	"github.com/pinion/pinion/pkg/session"
)

func startsEmpty(r *rig) {
	r.wantLog("absent", 0)
	r.wantLog("absent", 7)
	r.wantCheckpoint("absent", nil)
	r.wantFenced("absent", 1)
	r.must(r.Store.Trim(r.Context(), "absent", 1))
	r.wantEverything()
}

func (r *rig) wantFenced(id string, after session.Position) {
	r.Helper()
	if _, err := r.Rival.Append(r.Context(), id, after, []byte("again")); !errors.Is(err, session.ErrFenced) {
		r.Errorf("Append to %s after %d, when the last is %d: error = %v, want ErrFenced", id, after, r.last(id), err)
	}
}

func fencesStaleWriters(r *rig) {
	// The very record that is stored must not pass as a duplicate either.
	first, second := r.append("fence", []byte("first")), r.append("fence", []byte("again"))
	for _, after := range []session.Position{0, first, second + 1} {
		r.wantFenced("fence", after)
	}
	r.wantLog("fence", 0)
}

func admitsOneRival(r *rig) {
	for round := range 4 {
		var (
			rivals sync.WaitGroup
			won    = make(chan session.Record, 8)
		)
		for i := range cap(won) {
			rivals.Go(func() {
				data := fmt.Append(nil, round, i)
				switch position, err := []session.Store{r.Store, r.Rival}[i%2].Append(r.Context(), "rivals", r.last("rivals"), data); {
				case err == nil:
					won <- session.Record{Position: position, Data: data}
				case !errors.Is(err, session.ErrFenced):
					r.Errorf("a rival's error = %v, want ErrFenced", err)
				}
			})
		}
		if rivals.Wait(); len(won) != 1 {
			r.Fatalf("%d rivals succeeded, want one", len(won))
		}
		r.logs["rivals"] = append(r.logs["rivals"], <-won)
	}
	r.wantLog("rivals", 0)
}

func readsFromAnyPosition(r *rig) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 40 {
		before := r.last("long")
		r.append("long", bytes.Repeat(fmt.Append(nil, i, " "), 1<<random.IntN(12)))
		r.wantLog("long", before)
		if i%10 == 0 {
			r.append("between", []byte("another session's"))
		}
	}
	for _, record := range r.logs["long"] {
		r.wantLog("long", record.Position)
	}
	r.wantLog("long", r.last("long")+100)
	r.wantLog("between", 0)
}

func takesWritesDuringARead(r *rig) {
	first := r.append("busy", []byte("first"))
	r.append("busy", []byte("second"))
	records := r.Store.Read(r.Context(), "busy", 0)
	// A read can be left early, and begun again.
	for range 2 {
		var got session.Position
		for record, err := range records {
			r.must(err)
			r.append("busy", []byte("during"))
			got = record.Position
			break
		}
		if got != first {
			r.Errorf("the read began at %d, want %d", got, first)
		}
	}
	r.wantLog("busy", 0)
}

func keepsAnyBytes(r *rig) {
	for _, data := range []string{"", "\x00", "\n", "a\r\nb", "\xff\xfe", `{"n":1}`, "'); --", "\x81\xa6parcel\x80", "\x81\xa1k\xa2\xc3\x28"} {
		r.append("bytes", []byte(data))
	}
	r.append("bytes", nil)
	r.wantLog("bytes", 0)
}

func keepsLargeRecords(r *rig) {
	random := rand.NewChaCha8([32]byte{})
	for _, size := range []int{1<<20 + 1, 1, 200 << 10} {
		data := make([]byte, size)
		_, _ = random.Read(data) // It always fills its buffer.
		r.append("large", data)
	}
	r.wantLog("large", 0)
	r.wantLog("large", r.logs["large"][0].Position)
}

func keepsNamesApart(r *rig) {
	ids := []string{"name", "Name", "NAME", "name-", "nam_", "-", "_", "1", "01", "1e0", "con", "NUL", strings.Repeat("x", 128), strings.Repeat("X", 128)}
	for _, id := range ids {
		r.append(id, []byte(id))
		r.must(r.Store.SetCheckpoint(r.Context(), id, []byte("of "+id)))
	}
	for _, id := range ids {
		r.wantLog(id, 0)
		r.wantCheckpoint(id, []byte("of "+id))
	}
}

func refusesInvalidNames(r *rig) {
	for _, id := range []string{"", "*", ">", "a.b", "a b", "a/b", "é", strings.Repeat("x", 129)} {
		_, appendErr := r.Store.Append(r.Context(), id, 0, []byte("x"))
		_, lastErr := r.Reader.Last(r.Context(), id)
		var readErr error
		for _, err := range r.Reader.Read(r.Context(), id, 0) {
			readErr = err
		}
		for method, err := range map[string]error{
			"Append": appendErr, "Last": lastErr, "Read": readErr,
			"Trim": r.Store.Trim(r.Context(), id, 1), "SetCheckpoint": r.Store.SetCheckpoint(r.Context(), id, []byte("x")),
		} {
			if err == nil {
				r.Errorf("%s accepted the id %q", method, id)
			}
		}
	}
}
