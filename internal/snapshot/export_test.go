package snapshot

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"
)

var TrackedPaths = trackedPaths

// Trusts reports whether the next Take may go by the stamp of a path.
func (f *Folder) Trusts(path string) bool {
	i, ok := f.last.tree.index(path)
	return ok && f.last.stamps[i] != stamp{}
}

// Forge stores a listing without looking at it.
func Forge(ctx context.Context, sink Sink, entries []Entry) (root string, err error) {
	t := &Tree{Entries: entries}
	for _, e := range entries {
		t.Bytes += e.Size
	}
	p, err := newPacker(ctx, sink, &Tree{})
	if err == nil {
		err = t.storeListing(p, &Tree{})
	}
	if err != nil {
		return "", err
	}
	return t.Root, p.puts.Wait()
}

// ForgeRoot stores a page of these bytes, and the root that encode makes of the ref to it.
func ForgeRoot(ctx context.Context, sink Sink, encode func(pages []byte) []byte, page []byte) (root string, err error) {
	p, err := newPacker(ctx, sink, &Tree{})
	if err != nil {
		return "", err
	}
	at, _ := p.addDocument(func(data []byte) []byte { return append(data, page...) })
	at, _ = p.addDocument(func(data []byte) []byte { return append(data, encode(appendRefs(nil, at))...) })
	p.seal()
	return at.name(), p.puts.Wait()
}

// Where a file system's clock is fine, edits on a real disk cannot show this.
func TestStampWithinATickIsNotTrusted(t *testing.T) {
	second := time.Unix(1e9, 0)
	for _, c := range []struct {
		changed time.Time
		age     time.Duration
		trusted bool
	}{
		{second.Add(1), 10 * time.Millisecond, false},
		{second.Add(1), -time.Hour, false},
		{second.Add(1), time.Second, true},
		{second, time.Second, false},
		{second, 3 * time.Second, true},
	} {
		s := stamp{changed: c.changed.UnixNano()}
		if got := s.settledBy(c.changed.Add(c.age)) == s; got != c.trusted {
			t.Errorf("changed at %v, %v ago: trusted = %v, want %v", c.changed, c.age, got, c.trusted)
		}
	}
}

// So many files take too long to make on a disk.
func TestTooManyEntriesAreRefused(t *testing.T) {
	taking := &taking{state: state{tree: &Tree{}}}
	err := taking.add(Entry{Path: "large", Size: 1 << 30}, stamp{})
	for err == nil && len(taking.tree.Entries) <= maxEntries {
		err = taking.add(Entry{Path: "many/x"}, stamp{})
	}
	if n := len(taking.tree.Entries); !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), `"many"`) || n != maxEntries {
		t.Errorf("after %d entries: %v, want ErrTooLarge that names many after %d", n, err, maxEntries)
	}
}
