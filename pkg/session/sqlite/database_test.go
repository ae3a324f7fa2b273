package sqlite

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/session"
)

// stored returns a closed database whose session s has some texts.
func stored(t *testing.T, texts ...string) (path string) {
	path = filepath.Join(t.TempDir(), "sessions.db")
	s := open(t, path)
	for i, text := range texts {
		must(t, add(s, i, text))
	}
	must(t, s.Close())
	return path
}

func execute(t *testing.T, path, statement string) {
	db := connect(path, "rwc", 1)
	_, err := db.Exec(statement)
	must(t, errors.Join(err, db.Close()))
}

func contentOf(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func TestFileThatIsNotOursIsRefusedAndLeftAlone(t *testing.T) {
	newer, foreign, text := stored(t, "a"), filepath.Join(t.TempDir(), "shop.db"), filepath.Join(t.TempDir(), "notes.txt")
	execute(t, newer, `PRAGMA user_version = 2`)
	execute(t, foreign, `CREATE TABLE pears (price)`)
	must(t, os.WriteFile(text, []byte("Buy pears.\n"), 0o600))
	for path, want := range map[string]error{newer: session.ErrNewerFormat, foreign: errForeign, text: errForeign} {
		before := contentOf(t, path)
		_, writeErr := Open(path)
		_, readErr := OpenReadOnly(path)
		for _, err := range []error{writeErr, readErr} {
			if !errors.Is(err, want) || !strings.Contains(err.Error(), path) || path == newer && !strings.Contains(err.Error(), "version 2") {
				t.Errorf("error = %v, want %v with its details", err, want)
			}
		}
		if !bytes.Equal(contentOf(t, path), before) {
			t.Errorf("%s has changed", path)
		}
	}
}

func TestChangedRecordIsDamage(t *testing.T) {
	path := stored(t, "the first", "the second")
	must(t, os.WriteFile(path, bytes.ReplaceAll(contentOf(t, path), []byte("second"), []byte("sEcond")), 0o600))
	got, err := read(t, open(t, path))
	if got != "the first" || !errors.Is(err, session.ErrDamaged) || !strings.Contains(err.Error(), "record 2 of session s") {
		t.Errorf("read %q, %v, want the first record, and damage in the second", got, err)
	}
}

func TestTrimmedTextIsInNoFile(t *testing.T) {
	path := stored(t, "canary")
	s := open(t, path)
	must(t, add(s, 1, strings.Repeat("canary", 10_000)))
	must(t, add(s, 2, "tombstone"))
	must(t, s.SetCheckpoint(t.Context(), "s", []byte("an older canary")))
	must(t, s.SetCheckpoint(t.Context(), "s", []byte("canary")))
	must(t, s.Trim(t.Context(), "s", 3))
	// The store stays open, so its write-ahead log is among the files.
	for _, file := range []string{path, path + "-wal"} {
		if bytes.Contains(contentOf(t, file), []byte("canary")) {
			t.Errorf("%s still has the text", file)
		}
	}
}
