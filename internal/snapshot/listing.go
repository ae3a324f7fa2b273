package snapshot

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"io/fs"
	"slices"

	"github.com/pinion/pinion/internal/codec"
)

const (
	version = 1

	pageBits       = 7 // One path in 128 ends a page.
	maxPageEntries = 512
	// A file of more chunks has a page to itself, so that a change next to it stays cheap.
	manyChunks = 64

	// These bound the memory that a listing takes, whoever wrote it.
	maxRoot    = 4 << 20
	maxPage    = 32 << 20
	maxListing = 256 << 20
)

// rootRecord is the stored form of a root.
type rootRecord struct {
	Version      int        `json:"v"`
	Pages        []byte     `json:"pages"` // refs
	Entries      int        `json:"entries"`
	Bytes        int64      `json:"bytes"`
	Folder       string     `json:"folder"`
	LeftOut      []Omission `json:"leftOut"`
	LeftOutCount int        `json:"leftOutCount"`
}

// A page is a stored run of entries.
type page struct {
	at      ref
	size    int
	entries []Entry
}

// storeListing gives t its pages and its Root. It stores only the pages that previous lacks.
func (t *Tree) storeListing(p *packer, previous *Tree) error {
	old := make(map[string]page, len(previous.pages))
	for _, pg := range previous.pages {
		old[pg.entries[0].Path] = pg
	}
	var refs []ref
	total, reused := 0, 0
	for rest := t.Entries; len(rest) > 0; {
		entries := rest[:pageLength(rest)]
		pg := old[entries[0].Path]
		if slices.EqualFunc(pg.entries, entries, sameEntry) {
			reused++
		} else {
			pg.at, pg.size = p.addDocument(func(data []byte) []byte { return appendEntries(data, entries) })
		}
		if total += pg.size; pg.size > maxPage || total > maxListing {
			return fmt.Errorf("%w: its listing is full at %q", ErrTooLarge, entries[0].Path)
		}
		pg.entries, rest = entries, rest[len(entries):]
		t.pages, refs = append(t.pages, pg), append(refs, pg.at)
	}
	if len(t.Entries) == 0 && t.LeftOutCount == 0 {
		t.Folder = ""
		return nil
	}
	if previous.Root != "" && reused == len(t.pages) && reused == len(previous.pages) &&
		t.Folder == previous.Folder && t.LeftOutCount == previous.LeftOutCount && slices.Equal(t.LeftOut, previous.LeftOut) {
		t.Root = previous.Root
		return nil
	}
	at, size := p.addDocument(func(data []byte) []byte {
		return append(data, codec.Marshal(rootRecord{
			Version: version, Pages: appendRefs(nil, refs...), Entries: len(t.Entries), Bytes: t.Bytes,
			Folder: t.Folder, LeftOut: t.LeftOut, LeftOutCount: t.LeftOutCount,
		})...)
	})
	if size > maxRoot {
		return fmt.Errorf("%w: its listing has %d pages", ErrTooLarge, len(refs))
	}
	p.seal()
	t.Root = at.name()
	return nil
}

func sameEntry(a, b Entry) bool {
	return a.Path == b.Path && a.Mode == b.Mode && a.Target == b.Target && slices.EqualFunc(a.chunks, b.chunks, ref.equal)
}

// pageLength returns how many of the entries go on the first page.
func pageLength(entries []Entry) int {
	entries = entries[:min(len(entries), maxPageEntries)]
	for i := range entries {
		if len(entries[i].chunks) > manyChunks {
			return max(i, 1)
		}
		hash := fnv.New64a()
		_, _ = hash.Write([]byte(entries[i].Path))
		// The multiplication carries a difference in the last byte up to the bits that count.
		if hash.Sum64()*0x9E3779B97F4A7C15>>(64-pageBits) == 0 {
			return i + 1
		}
	}
	return len(entries)
}

// On a page, an entry is its mode and two lengths, then its path, then its target or the refs of its chunks.
const entryHeader = 4 + 2 + 4

func appendEntries(data []byte, entries []Entry) []byte {
	for _, e := range entries {
		data = binary.BigEndian.AppendUint32(data, uint32(e.Mode))
		data = binary.BigEndian.AppendUint16(data, uint16(len(e.Path)))
		data = binary.BigEndian.AppendUint32(data, uint32(len(e.Target)+len(e.chunks)*refSize))
		data = appendRefs(append(append(data, e.Path...), e.Target...), e.chunks...)
	}
	return data
}

func parseEntries(data []byte, home *packID) (entries []Entry, err error) {
	for len(data) >= entryHeader && len(entries) < maxPageEntries {
		pathEnd := entryHeader + int64(binary.BigEndian.Uint16(data[4:]))
		end := pathEnd + int64(binary.BigEndian.Uint32(data[6:]))
		if end > int64(len(data)) {
			break
		}
		e := Entry{Mode: fs.FileMode(binary.BigEndian.Uint32(data)), Path: string(data[entryHeader:pathEnd])}
		if !e.Mode.IsRegular() {
			e.Target = string(data[pathEnd:end])
		} else if e.chunks, err = parseRefs(data[pathEnd:end], home); err != nil {
			return nil, err
		}
		e.Size = sizeOf(e.chunks)
		entries, data = append(entries, e), data[end:]
	}
	if len(data) > 0 || len(entries) == 0 {
		return nil, damaged("a page in pack %s is malformed", home)
	}
	return entries, nil
}
