package snapshot

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/pinion/pinion/internal/codec"
)

// Load reads and checks the listing of a snapshot.
func Load(ctx context.Context, source Source, root string) (*Tree, error) {
	if root == "" {
		return &Tree{}, nil
	}
	r := NewReader(source)
	record, refs, err := r.root(ctx, root)
	if err != nil {
		return nil, err
	}
	t := &Tree{Root: root, Folder: record.Folder, LeftOut: record.LeftOut, LeftOutCount: record.LeftOutCount}
	if t.pages, err = r.pages(ctx, refs); err != nil {
		return nil, err
	}
	t.Entries = make([]Entry, 0, record.Entries)
	for i, pg := range t.pages {
		t.Entries = append(t.Entries, pg.entries...)
		t.pages[i].entries = t.Entries[len(t.Entries)-len(pg.entries):]
		for _, e := range pg.entries {
			t.Bytes += e.Size
		}
	}
	if len(t.Entries) != record.Entries || t.Bytes != record.Bytes {
		return nil, damaged("its pages do not add up to its totals")
	}
	if err := t.check(); err != nil {
		return nil, err
	}
	return t, nil
}

// PacksOf returns all the packs that the snapshots need, sorted. It reads a page that they share once.
func PacksOf(ctx context.Context, source Source, roots []string) ([]string, error) {
	r := NewReader(source)
	packs, seen := map[packID]bool{}, map[string]bool{"": true}
	isRepeat := func(name string) bool {
		was := seen[name]
		seen[name] = true
		return was
	}
	for _, root := range roots {
		if isRepeat(root) {
			continue
		}
		_, refs, err := r.root(ctx, root)
		if err != nil {
			return nil, err
		}
		pages, err := r.pages(ctx, slices.DeleteFunc(refs, func(at ref) bool { return isRepeat(at.name()) }))
		if err != nil {
			return nil, err
		}
		for _, pg := range pages {
			for _, e := range pg.entries {
				for _, chunk := range e.chunks {
					packs[*chunk.pack] = true
				}
			}
		}
	}
	maps.Copy(packs, r.fetched)
	ids := make([]string, 0, len(packs))
	for id := range packs {
		ids = append(ids, id.String())
	}
	slices.Sort(ids)
	return ids, nil
}

// root reads a root, and the refs of its pages.
func (r *Reader) root(ctx context.Context, name string) (record rootRecord, pages []ref, err error) {
	at, err := parseName(name)
	if err != nil {
		return record, nil, err
	}
	data, err := r.document(ctx, at, maxRoot)
	if err != nil {
		return record, nil, err
	}
	if v := codec.Version(data); v > version {
		return record, nil, fmt.Errorf("%w: its format is %d, and this one reads %d", ErrNewer, v, version)
	}
	if codec.Unmarshal(data, &record) != nil || record.Version != version ||
		record.Entries < 0 || record.Entries > maxEntries || len(record.LeftOut) > min(maxOmissions, record.LeftOutCount) {
		return record, nil, damaged("its root in pack %s is malformed", at.pack)
	}
	pages, err = parseRefs(record.Pages, at.pack)
	return record, pages, err
}

func (r *Reader) pages(ctx context.Context, refs []ref) ([]page, error) {
	pages, byPack := make([]page, len(refs)), make([]*page, len(refs))
	for i, at := range refs {
		pages[i].at, byPack[i] = at, &pages[i]
	}
	slices.SortFunc(byPack, func(a, b *page) int { return bytes.Compare(a.at.pack[:], b.at.pack[:]) })

	var size, count atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	for _, pg := range byPack {
		group.Go(func() error {
			data, err := r.document(ctx, pg.at, maxPage)
			if err != nil {
				return err
			}
			pg.size = 1 + len(data)
			if pg.entries, err = parseEntries(data, pg.at.pack); err != nil {
				return err
			}
			if size.Add(int64(pg.size)) > maxListing || count.Add(int64(len(pg.entries))) > maxEntries {
				return damaged("its listing is larger than any that is written")
			}
			return nil
		})
	}
	return pages, group.Wait()
}
