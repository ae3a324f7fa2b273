package jsonl

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/pkg/session"
)

// A bench has a store whose session s is a file that a test rewrites.
type bench struct {
	*testing.T
	*Store
	// lines are those of a sound file: the header, and then the records of texts.
	lines []string
}

var texts = []string{"first", "second", "third"}

func newBench(t *testing.T) *bench {
	b := &bench{T: t, Store: open(t, t.TempDir())}
	for i, text := range texts {
		must(t, b.add(i, text))
	}
	b.lines = slices.Collect(strings.Lines(b.file()))
	return b
}

func (b *bench) add(after int, text string) error {
	_, err := b.Append(b.Context(), "s", session.Position(after), codec.Marshal(text))
	return err
}

func (b *bench) file() string {
	data, err := os.ReadFile(filepath.Join(b.dir, "s.jsonl"))
	must(b, err)
	return string(data)
}

func (b *bench) put(parts ...string) {
	must(b, os.WriteFile(filepath.Join(b.dir, "s.jsonl"), []byte(strings.Join(parts, "")), 0o600))
}

func (b *bench) read() (got []string, _ error) {
	for record, err := range b.Read(b.Context(), "s", 0) {
		if err != nil {
			return got, err
		}
		var text string
		must(b, codec.Unmarshal(record.Data, &text))
		got = append(got, text)
	}
	return got, nil
}

func (b *bench) want(what string, want ...string) {
	b.Helper()
	if got, err := b.read(); err != nil || !slices.Equal(got, want) {
		b.Fatalf("%s: records = %q, %v, want %q", what, got, err, want)
	}
}

func (b *bench) wantDamage(what string, line int) {
	b.Helper()
	got, err := b.read()
	if !errors.Is(err, session.ErrDamaged) || !strings.Contains(err.Error(), fmt.Sprintf("s.jsonl, line %d:", line)) {
		b.Errorf("%s: records = %q, %v, want damage in line %d", what, got, err, line)
	}
}

func TestFileCutAtAnyByteKeepsItsWholeRecords(t *testing.T) {
	b := newBench(t)
	sound := b.file()
	for size := range len(sound) {
		// A record that lacks only its line break is whole.
		whole := max(0, strings.Count(sound[:size+1], "\n")-1)
		what := fmt.Sprintf("cut to %q", sound[:size])
		b.put(sound[:size])
		b.want(what, texts[:whole]...)
		if whole < len(texts) {
			must(t, b.add(whole, texts[whole]))
			if got, want := b.file(), strings.Join(b.lines[:whole+2], ""); got != want {
				t.Fatalf("%s: after an append the file is %q, want %q", what, got, want)
			}
		}
	}
}

func TestLastLineWithUnwrittenSectorsIsDropped(t *testing.T) {
	b := newBench(t)
	sound, zeros := b.file(), string(make([]byte, sector))
	for name, torn := range map[string]string{
		"all": zeros, "the end": `{"n":4,"commit":"fou` + zeros, "the start": zeros + `rth","crc":"00000000"}` + "\n",
		"the middle": `{"n":4,"commit":"fou` + zeros + `rth","crc":"00000000"}` + "\n",
	} {
		b.put(sound, torn)
		b.want(name, texts...)
		must(t, b.add(3, "4"))
		b.want(name, append(texts, "4")...)
		if strings.Contains(b.file(), "\x00") {
			t.Errorf("%s: the torn line is still in the file", name)
		}
	}
}

func TestAnyChangedByteOfARecordIsRefusedWithItsLine(t *testing.T) {
	b := newBench(t)
	sound := b.file()
	for at := len(b.lines[0]); at < len(sound); at++ {
		changed := []byte(sound)
		changed[at] ^= 1
		b.put(string(changed))
		b.wantDamage(string(changed), strings.Count(sound[:at], "\n")+1)
	}
}

func TestLinesOutOfPlaceAreRefusedWithTheirNumber(t *testing.T) {
	b := newBench(t)
	header, first, second, third := b.lines[0], b.lines[1], b.lines[2], b.lines[3]
	for name, c := range map[string]struct {
		lines []string
		line  int
	}{
		"no header":         {[]string{first, second}, 1},
		"another program's": {[]string{`{"type":"session","version":3}` + "\n"}, 1},
		"missing":           {[]string{header, first, third}, 3},
		"repeated":          {[]string{header, first, second, third, third}, 5},
		"swapped":           {[]string{header, second, first, third}, 2},
		"torn, then more":   {[]string{header, first, second[:9] + "\n", third}, 3},
		"zeros, then more":  {[]string{header, first, string(make([]byte, sector)) + "\n", third}, 3},
		"after blank lines": {[]string{header, "\n\r\n", first, "<<<<<<< HEAD\n", second}, 5},
	} {
		b.put(c.lines...)
		b.wantDamage(name, c.line)
	}
}

func TestAppendNeverCutsOffADamagedRecord(t *testing.T) {
	b := newBench(t)
	damaged := strings.Replace(b.file(), "third", "tHird", 1)
	b.put(damaged)
	for _, after := range []int{2, 3} {
		if err := b.add(after, "more"); !errors.Is(err, session.ErrDamaged) || b.file() != damaged {
			t.Errorf("append after %d: error = %v and the file is %q, want damage and no change", after, err, b.file())
		}
	}
}

func TestFileThatAnEditorHasSavedIsTheSame(t *testing.T) {
	b := newBench(t)
	sound := b.file()
	for name, saved := range map[string]string{
		"CRLF": strings.ReplaceAll(sound, "\n", "\r\n"), "byte order mark": "\ufeff" + sound,
		"blank lines": strings.ReplaceAll(sound, "\n", " \n\n"), "no last line break": strings.TrimSpace(sound),
	} {
		b.put(saved)
		must(t, b.add(3, "fourth"))
		b.want(name, append(texts, "fourth")...)
	}
}

func TestNewerFileIsRefusedAndLeftAlone(t *testing.T) {
	b := newBench(t)
	newer := `{"format":"pinion-session","version":2,"first":"of another type"}` + "\nanything\n"
	b.put(newer)
	_, readErr := b.read()
	for _, err := range []error{readErr, b.add(0, "x"), b.Trim(t.Context(), "s", 1)} {
		if !errors.Is(err, session.ErrNewerFormat) || !strings.Contains(err.Error(), "version 2") {
			t.Errorf("error = %v, want ErrNewerFormat and the version", err)
		}
	}
	if b.file() != newer {
		t.Errorf("the file has become %q", b.file())
	}
}

func TestCheckpointCountsOnlyWithItsRecord(t *testing.T) {
	b := newBench(t)
	must(t, b.SetCheckpoint(t.Context(), "s", []byte("as of the third")))
	b.put(b.lines[:3]...)
	for _, when := range []string{"the record is gone", "another has its number"} {
		if got, err := b.Checkpoint(t.Context(), "s"); got != nil || err != nil {
			t.Errorf("%s: checkpoint = %q, %v, want none", when, got, err)
		}
		b.put(append(b.lines[:3:3], string(recordLine(3, codec.Marshal("other"))))...)
	}
}

func TestTornOrChangedCheckpointCountsAsNone(t *testing.T) {
	b := newBench(t)
	must(t, b.SetCheckpoint(t.Context(), "s", []byte("state")))
	path := filepath.Join(b.dir, "s.checkpoint")
	whole, err := os.ReadFile(path)
	must(t, err)
	wantFrom := func(file []byte, want string) {
		must(t, os.WriteFile(path, file, 0o600))
		if got, err := b.Checkpoint(t.Context(), "s"); string(got) != want || err != nil {
			t.Errorf("file %q: checkpoint = %q, %v, want %q", file, got, err, want)
		}
	}
	for i := range whole {
		changed := bytes.Clone(whole)
		changed[i] ^= 1
		wantFrom(changed, "")
		wantFrom(whole[:i], "")
	}
	wantFrom(whole, "state")
}

func TestTrimmedTextIsInNoFile(t *testing.T) {
	b := newBench(t)
	must(t, b.SetCheckpoint(t.Context(), "s", []byte("second")))
	must(t, b.Trim(t.Context(), "s", 3))
	b.want("after the trim", "third")
	must(t, filepath.WalkDir(b.dir, func(path string, _ os.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("second")) {
			t.Errorf("%s still has the text", path)
		}
		return err
	}))
}
