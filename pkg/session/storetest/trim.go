package storetest

import (
	"bytes"

	"github.com/pinion/pinion/pkg/session"
)

func keepsCheckpoints(r *rig) {
	r.append("saved", []byte("record"))
	for _, data := range [][]byte{[]byte("first"), []byte("\x00\n\xff"), nil, []byte("last")} {
		lent := bytes.Clone(data)
		r.must(r.Store.SetCheckpoint(r.Context(), "saved", lent))
		clear(lent)
		r.wantCheckpoint("saved", data)
	}
	r.append("saved", []byte("a later record"))
	r.wantCheckpoint("saved", []byte("last"))

	large := bytes.Repeat([]byte("large "), 200_000)
	r.must(r.Store.SetCheckpoint(r.Context(), "saved", large))
	if got, err := r.Reader.Checkpoint(r.Context(), "saved"); err != nil || len(got) > len("first") && !bytes.Equal(got, large) {
		r.Errorf("Checkpoint = %.40q, %v, want the large one whole, or an earlier one", got, err)
	}
	r.must(r.Store.SetCheckpoint(r.Context(), "saved", nil))
	r.wantCheckpoint("saved", nil)
}

// trim trims a log to first, and expects the records from the given index on to stay.
func (r *rig) trim(id string, first session.Position, stay int) {
	r.Helper()
	r.must(r.Store.Trim(r.Context(), id, first))
	r.logs[id] = r.logs[id][stay:]
	r.wantLog(id, 0)
}

func trims(r *rig) {
	// A store may keep equal content once. That which stays must not go with that which does not.
	twin := bytes.Repeat([]byte("twin"), 1<<18)
	for _, data := range [][]byte{twin, []byte("gone"), []byte("stays"), twin} {
		r.append("trim", data)
		r.append("trim-not", data[:4])
	}
	r.must(r.Store.SetCheckpoint(r.Context(), "trim", []byte("gone")))
	r.must(r.Store.SetCheckpoint(r.Context(), "trim-not", []byte("stays")))
	gone, first := r.logs["trim"][0].Position, r.logs["trim"][2].Position

	r.trim("trim", first, 2)
	r.wantCheckpoint("trim", nil)
	r.wantLog("trim", gone)
	r.wantFenced("trim", 0)
	r.wantFenced("trim", gone)
	r.append("trim", []byte("later"))
	// An interrupted deletion is repeated.
	r.trim("trim", first, 0)
	r.trim("trim", r.last("trim"), 2)

	r.wantLog("trim-not", 0)
	r.wantCheckpoint("trim-not", []byte("stays"))
}

func neverTrimsTheLast(r *rig) {
	r.append("edge", []byte("first"))
	r.append("edge", []byte("last"))
	r.trim("edge", 0, 0)
	r.trim("edge", r.last("edge")+100, 1)
	r.wantFenced("edge", 0)
}
