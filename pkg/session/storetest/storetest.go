// Package storetest checks that a [session.Store] keeps its contract.
package storetest

import (
	"bytes"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/pinion/pinion/pkg/session"
)

// patience is how long a checkpoint may take to reach a reader.
const patience = 30 * time.Second

// A Backend is a store under test.
type Backend struct {
	// Store must be empty.
	Store session.Store
	// Reader, if set, is another view of the same data, through which all is read.
	Reader session.Store
	// Rival, if set, is another view that may write at the same time as Store.
	Rival session.Store
	// Reopen is set for a store that lasts. It closes Store, and opens the same data again.
	Reopen func() session.Store
}

// Run checks each part of the contract in a subtest of its own.
func Run(t *testing.T, b Backend) {
	if b.Reader == nil {
		b.Reader = b.Store
	}
	if b.Rival == nil {
		b.Rival = b.Store
	}
	logs, checkpoints := map[string][]session.Record{}, map[string][]byte{}
	for _, check := range []struct {
		name string
		run  func(*rig)
	}{
		{"starts empty", startsEmpty},
		{"fences stale writers", fencesStaleWriters},
		{"admits one of many rivals", admitsOneRival},
		{"reads from any position", readsFromAnyPosition},
		{"takes writes during a read", takesWritesDuringARead},
		{"keeps any bytes", keepsAnyBytes},
		{"keeps large records", keepsLargeRecords},
		{"keeps similar names apart", keepsNamesApart},
		{"refuses invalid names", refusesInvalidNames},
		{"keeps checkpoints", keepsCheckpoints},
		{"trims", trims},
		{"never trims the last record", neverTrimsTheLast},
		{"resumes a session from its checkpoint", resumesASession},
		{"lets a deleted session start again", startsADeletedSessionAgain},
		{"has all that was written", (*rig).wantEverything},
		{"survives reopening", survivesReopening},
	} {
		t.Run(check.name, func(t *testing.T) { check.run(&rig{t, b, logs, checkpoints}) })
	}
}

// A rig remembers what the store should have.
type rig struct {
	*testing.T
	Backend
	logs        map[string][]session.Record
	checkpoints map[string][]byte
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) last(id string) session.Position {
	if log := r.logs[id]; len(log) > 0 {
		return log[len(log)-1].Position
	}
	return 0
}

func (r *rig) append(id string, data []byte) session.Position {
	r.Helper()
	lent := bytes.Clone(data)
	position, err := r.Store.Append(r.Context(), id, r.last(id), lent)
	r.must(err)
	clear(lent) // The caller may use its buffer again.
	if position <= r.last(id) {
		r.Fatalf("log %s: position %d follows %d, want a higher one", id, position, r.last(id))
	}
	r.logs[id] = append(r.logs[id], session.Record{Position: position, Data: data})
	return position
}

func (r *rig) read(id string, after session.Position) (records []session.Record) {
	r.Helper()
	for record, err := range r.Reader.Read(r.Context(), id, after) {
		r.must(err)
		records = append(records, record)
	}
	return records
}

func (r *rig) wantLog(id string, after session.Position) {
	r.Helper()
	got := r.read(id, after)
	want := slices.DeleteFunc(slices.Clone(r.logs[id]), func(record session.Record) bool { return record.Position <= after })
	if len(got) != len(want) {
		r.Fatalf("log %s has %d records after position %d, want %d", id, len(got), after, len(want))
	}
	for i := range got {
		if got[i].Position != want[i].Position || !bytes.Equal(got[i].Data, want[i].Data) {
			r.Fatalf("log %s has %.40q at %d, want %.40q at %d", id, got[i].Data, got[i].Position, want[i].Data, want[i].Position)
		}
	}
	if last, err := r.Reader.Last(r.Context(), id); err != nil || last != r.last(id) {
		r.Fatalf("Last(%s) = %d, %v, want %d", id, last, err, r.last(id))
	}
}

// wantCheckpoint waits, since a store may answer with an older checkpoint at first.
func (r *rig) wantCheckpoint(id string, want []byte) {
	r.Helper()
	r.checkpoints[id] = want
	for began := time.Now(); ; time.Sleep(time.Millisecond) {
		got, err := r.Reader.Checkpoint(r.Context(), id)
		if r.must(err); bytes.Equal(got, want) && (got == nil) == (want == nil) {
			return
		}
		if time.Since(began) > patience {
			r.Fatalf("Checkpoint(%s) = %#.40q, want %#.40q", id, got, want)
		}
	}
}

func (r *rig) wantEverything() {
	ids, err := r.Reader.Sessions(r.Context())
	want := slices.Sorted(maps.Keys(r.logs))
	if slices.Sort(ids); err != nil || !slices.Equal(ids, want) {
		r.Errorf("Sessions = %q, %v, want %q", ids, err, want)
	}
	for id := range r.logs {
		r.wantLog(id, 0)
	}
	for id, data := range r.checkpoints {
		r.wantCheckpoint(id, data)
	}
}

func survivesReopening(r *rig) {
	if r.Reopen == nil {
		r.Skip("the store does not last")
	}
	r.Store = r.Reopen()
	r.Reader, r.Rival = r.Store, r.Store
	r.wantEverything()
	for id := range r.logs {
		before := r.last(id)
		r.wantFenced(id, 0)
		r.append(id, []byte("after reopening"))
		r.wantLog(id, before)
	}
}
