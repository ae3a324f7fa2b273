package keeper

import (
	"context"
	"os"
	"path"
	"slices"

	"github.com/pinion/pinion/internal/snapshot"
	"github.com/pinion/pinion/internal/wire"
)

// maxPeeked is the size of the largest file that Peek lays out. No briefing takes one that large.
const maxPeeked = 4 << 20

// Peek gives look a passing folder that has only some files of a snapshot: those with one of the names,
// and the symbolic links, with the files that links of those names lead to. So it need not wait for a restore.
func (k *Keeper) Peek(ctx context.Context, root string, names []string, look func(folder string)) error {
	packs := k.packs(wire.Lot{})
	tree, err := snapshot.Load(ctx, packs, root)
	if err != nil {
		return err
	}
	links, targets := map[string]string{}, map[string]bool{}
	for i := range tree.Entries {
		if e := &tree.Entries[i]; e.Target != "" {
			links[e.Path] = path.Join(path.Dir(e.Path), e.Target)
		}
	}
	for link, target := range links {
		for ; slices.Contains(names, path.Base(link)) && target != "" && !targets[target]; target = links[target] {
			targets[target] = true
		}
	}
	dir, err := os.MkdirTemp("", "pinion-peek-")
	if err != nil {
		return err
	}
	defer snapshot.RemoveAll(dir) //nolint:errcheck // It is in the temporary folder.
	err = (&snapshot.Folder{Dir: dir}).Restore(ctx, packs, tree.Only(func(e *snapshot.Entry) bool {
		return e.Target != "" || e.Size <= maxPeeked && (targets[e.Path] || slices.Contains(names, path.Base(e.Path)))
	}), false)
	if err == nil {
		look(dir)
	}
	return err
}
