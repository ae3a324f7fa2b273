package sqlite

import (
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
