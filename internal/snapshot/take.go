package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// A Folder is a folder on disk, and what is known of its files. It is not safe for concurrent use.
type Folder struct {
	Dir   string
	Rules Rules
	// Portable keeps Dir out of the snapshots.
	Portable bool

	last state
}

// A state is a tree, and for each entry the stamp that its file had when it was known to match.
type state struct {
	tree   *Tree
	stamps []stamp
}

// Tree returns the tree of the last Take or Restore. It is nil before the first, and after a Restore that failed.
func (f *Folder) Tree() *Tree { return f.last.tree }

func (f *Folder) previous() state { return state{cmp.Or(f.last.tree, &Tree{}), f.last.stamps} }

// Take stores a snapshot of the folder. If the snapshot would be the same as the last, with what is left out
// and where it was taken, it stores nothing and returns the same Root. After an error, it can be called again.
func (f *Folder) Take(ctx context.Context, sink Sink) (*Tree, error) {
	t := &taking{Folder: f, maxTotal: limit(f.Rules.MaxTotal, DefaultMaxTotal)}
	if err := t.run(ctx, sink); err != nil {
		return nil, fmt.Errorf("take a snapshot of %s: %w", f.Dir, err)
	}
	f.last = t.state
	return t.tree, nil
}

type taking struct {
	*Folder
	state
	scan     scan
	maxTotal int64
}

func (t *taking) run(ctx context.Context, sink Sink) error {
	top, err := os.OpenRoot(t.Dir)
	if err != nil {
		return err
	}
	defer release(top)
	previous := t.previous()
	room := len(previous.stamps) + maxPageEntries
	t.tree, t.stamps = &Tree{Entries: make([]Entry, 0, room)}, make([]stamp, 0, room)
	if !t.Portable {
		t.tree.Folder = t.Dir
	}
	t.scan = scan{previous: previous, visit: t.add, omit: t.omit}
	if err := t.scan.run(ctx, t.Folder, top); err != nil {
		return err
	}
	if t.tree.Bytes > t.maxTotal {
		return t.tooManyBytes()
	}

	p, err := newPacker(ctx, sink, previous.tree)
	if err != nil {
		return err
	}
	if err = t.storeFiles(p, top); err == nil {
		err = t.tree.storeListing(p, previous.tree)
	}
	return cmp.Or(p.puts.Wait(), err)
}

func (t *taking) add(e Entry, st stamp) error {
	if len(t.tree.Entries) == maxEntries {
		return t.tooLarge(fmt.Sprintf("%d files and folders", maxEntries), func(*Entry) int64 { return 1 })
	}
	t.tree.Entries, t.stamps = append(t.tree.Entries, e), append(t.stamps, st)
	t.tree.Bytes += min(e.Size, 1<<44) // Sparse files must not make the sum wrap.
	return nil
}

func (t *taking) omit(o Omission) {
	if o.Reason == reasonGone {
		return
	}
	if t.tree.LeftOutCount++; len(t.tree.LeftOut) < maxOmissions {
		t.tree.LeftOut = append(t.tree.LeftOut, o)
	} else if !o.byPattern() {
		// An earlier snapshot may have this one, and a patch would take it for removed if it were not named.
		for i, named := range slices.Backward(t.tree.LeftOut) {
			if named.byPattern() {
				t.tree.LeftOut = append(slices.Delete(t.tree.LeftOut, i, i+1), o)
				break
			}
		}
	}
}

func (o Omission) byPattern() bool { return o.Reason == ReasonCache || o.Reason == ReasonIgnored }

// storeFiles reads the files that may have changed, and drops those that it cannot read.
func (t *taking) storeFiles(p *packer, top *os.Root) error {
	at := cursor{top: top}
	defer at.close()
	entries, kept := t.tree.Entries, 0
	for i := range entries {
		if e := &entries[i]; e.Size > 0 && e.chunks == nil {
			t.tree.Bytes -= e.Size
			reason, err := t.storeFile(p, &at, e, &t.stamps[i])
			if err != nil {
				return err
			}
			if reason != "" {
				t.omit(Omission{e.Path, reason})
				continue
			}
			t.tree.Bytes += e.Size
		}
		entries[kept], t.stamps[kept] = entries[i], t.stamps[i]
		kept++
	}
	t.tree.Entries, t.stamps = entries[:kept], t.stamps[:kept]
	return nil
}

func (t *taking) storeFile(p *packer, at *cursor, e *Entry, st *stamp) (reason string, err error) {
	dir, name, err := at.seek(e.Path)
	if err != nil {
		return excuse(e.Path, err)
	}
	file, info, err := openFile(dir, name)
	if err != nil {
		return excuse(e.Path, err)
	}
	defer release(file)
	// It may be another file than the one that the scan saw.
	e.Mode, e.Size, *st = info.Mode().Perm(), info.Size(), stampOf(info).settledBy(t.scan.started)
	switch {
	case t.scan.hidden.has(e.Path, info):
		return ReasonHidden, nil
	case e.Size > t.scan.maxFile && !isInGit(e.Path):
		return ReasonTooLarge, nil
	case e.Size > t.maxTotal-t.tree.Bytes:
		return "", t.tooManyBytes()
	}
	if e.chunks, err = p.addFile(io.LimitReader(file, e.Size)); err != nil {
		return "", fmt.Errorf("read %q: %w", e.Path, err)
	}
	e.Size = sizeOf(e.chunks)
	return "", nil
}

func (t *taking) tooManyBytes() error {
	return t.tooLarge(fmt.Sprintf("%d bytes", t.maxTotal), func(e *Entry) int64 { return e.Size })
}

// tooLarge names what weighs most in the top folder.
func (t *taking) tooLarge(limit string, weigh func(*Entry) int64) error {
	weights, largest := map[string]int64{}, ""
	for i := range t.tree.Entries {
		name, _, _ := strings.Cut(t.tree.Entries[i].Path, "/")
		if weights[name] += weigh(&t.tree.Entries[i]); weights[name] > weights[largest] {
			largest = name
		}
	}
	return fmt.Errorf("%w: it has more than %s, and its largest part is %q; remove what is not needed, or list it in %s",
		ErrTooLarge, limit, largest, ignoreFile)
}
