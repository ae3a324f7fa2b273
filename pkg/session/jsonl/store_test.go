package jsonl

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/storetest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestContract(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "odd ?#%41 name")
	s := open(t, path)
	reader, err := OpenReadOnly(path)
	must(t, err)
	storetest.Run(t, storetest.Backend{Store: s, Reader: reader, Reopen: func() session.Store {
		must(t, reader.Close())
		must(t, s.Close())
		return open(t, path)
	}})
}

func TestFolderHasOneWriter(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	if _, err := Open(dir); !errors.Is(err, session.ErrBusy) {
		t.Errorf("a second writer: error = %v, want ErrBusy", err)
	}
	reader, err := OpenReadOnly(dir)
	must(t, err)
	must(t, first.Close())
	next := open(t, dir)
	for name, s := range map[string]*Store{"closed": first, "read-only": reader} {
		if _, err := s.Append(t.Context(), "s", 0, nil); !errors.Is(err, session.ErrUnwritable) {
			t.Errorf("a %s store: error = %v, want ErrUnwritable", name, err)
		}
	}
	_, err = next.Append(t.Context(), "s", 0, nil)
	must(t, err)
}
