package snapshot

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
)

const (
	cachedPacks = 2 * parallel
	// maxNesting is how often the largest document has to be cut to fit the smallest pack.
	maxNesting = 3
)

// A Reader reads the files of trees. It keeps the last few packs, so it is quickest
// for files in the order of their listing. It is safe for concurrent use.
type Reader struct {
	source Source

	mu     sync.Mutex
	recent []cachedPack
	// fetched has every pack that was asked for.
	fetched map[packID]bool
}

type cachedPack struct {
	id  packID
	get func() ([]byte, error)
}

// NewReader returns a Reader for one job: a pack that could not be fetched may not be tried again.
func NewReader(source Source) *Reader {
	return &Reader{source: source, fetched: map[packID]bool{}}
}

// Copy writes the content of a file, or the target of a symlink, to w. It writes no byte that it has not checked.
func (r *Reader) Copy(ctx context.Context, w io.Writer, e *Entry) error {
	if e.Target != "" {
		_, err := io.WriteString(w, e.Target)
		return err
	}
	var buf []byte
	for _, chunk := range e.chunks {
		var err error
		if buf, err = r.blob(ctx, chunk, buf); err != nil {
			return fmt.Errorf("read %q: %w", e.Path, err)
		}
		if _, err := w.Write(buf); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) blob(ctx context.Context, at ref, buf []byte) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	pack, err := r.pack(ctx, *at.pack).get()
	if err != nil {
		return nil, err
	}
	return at.unpack(pack, buf)
}

func (r *Reader) pack(ctx context.Context, id packID) cachedPack {
	r.mu.Lock()
	defer r.mu.Unlock()
	var pack cachedPack
	if i := slices.IndexFunc(r.recent, func(p cachedPack) bool { return p.id == id }); i >= 0 {
		pack = r.recent[i]
		r.recent = slices.Delete(r.recent, i, i+1)
	} else {
		pack = cachedPack{id, sync.OnceValues(func() ([]byte, error) { return r.source.Get(ctx, id.String()) })}
		r.fetched[id] = true
	}
	r.recent = slices.Insert(r.recent[:min(len(r.recent), cachedPacks-1)], 0, pack)
	return pack
}

// document reads what addDocument stored, unless it is larger than limit.
func (r *Reader) document(ctx context.Context, at ref, limit int) ([]byte, error) {
	data, err := r.blob(ctx, at, nil)
	if err != nil {
		return nil, err
	}
	for nesting := 0; data[0] != whole; nesting++ {
		pieces, err := parseRefs(data[1:], at.pack)
		if err != nil || data[0] != inPieces || nesting == maxNesting || len(pieces) == 0 || sizeOf(pieces) > int64(limit) {
			return nil, damaged("a part of the listing in pack %s is malformed", at.pack)
		}
		data = make([]byte, 0, sizeOf(pieces))
		for _, piece := range pieces {
			plain, err := r.blob(ctx, piece, nil)
			if err != nil {
				return nil, err
			}
			data = append(data, plain...)
		}
	}
	return data[1:], nil
}

func sizeOf(refs []ref) (size int64) {
	for _, r := range refs {
		size += int64(r.size)
	}
	return size
}
