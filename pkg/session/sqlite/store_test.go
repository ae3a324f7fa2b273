package sqlite

import (
	"context"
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

func open(t testing.TB, path string, options ...Option) *Store {
	t.Helper()
	s, err := Open(path, options...)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func add(s *Store, after int, text string) error {
	_, err := s.Append(context.Background(), "s", session.Position(after), []byte(text))
	return err
}

// read joins the records of session s.
func read(t testing.TB, s *Store) (all string, _ error) {
	for record, err := range s.Read(t.Context(), "s", 0) {
		if err != nil {
			return all, err
		}
		all += string(record.Data)
	}
	return all, nil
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
