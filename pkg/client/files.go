package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/pinion/pinion/internal/patch"
	"github.com/pinion/pinion/internal/snapshot"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/session"
)

// ErrNotEmpty refuses to check files out over others.
var ErrNotEmpty = errors.New("is not empty")

// A Diff is what has changed between two snapshots, as git sees it: without folders, and without what is in a .git.
type Diff struct {
	Changes []Change `json:"changes"`
	// LeftOut names what only the later snapshot says that it lacks, each with the reason. No change is about these.
	LeftOut []string `json:"leftOut,omitempty"`

	source   snapshot.Source
	from, to *snapshot.Tree
}

// A Change is about a file or a symbolic link.
type Change struct {
	Path string `json:"path"`
	// Kind is added, changed or removed.
	Kind string `json:"kind"`
}

func (c *Client) packs() wire.Packs { return c.conn.Packs(wire.Lot{}) }

// Diff compares two snapshots, such as those of [harness.Lane.Files] and [harness.Lane.LatestFiles].
func (c *Client) Diff(ctx context.Context, from, to session.Snapshot) (_ *Diff, err error) {
	d := &Diff{Changes: []Change{}, source: c.packs()}
	if d.from, err = snapshot.Load(ctx, d.source, from.Root); err == nil {
		d.to, err = snapshot.Load(ctx, d.source, to.Root)
	}
	if err != nil {
		return nil, err
	}
	d.LeftOut = describeLeftOut(slices.DeleteFunc(slices.Clone(d.to.LeftOut), func(o snapshot.Omission) bool { return slices.Contains(d.from.LeftOut, o) }))
	// A file that has outgrown the limit is still there, so a patch must not remove it.
	d.from = d.from.Only(func(e *snapshot.Entry) bool {
		return !slices.ContainsFunc(d.to.LeftOut, func(o snapshot.Omission) bool {
			return e.Path == o.Path || strings.HasSuffix(o.Path, "/") && strings.HasPrefix(e.Path, o.Path)
		})
	})
	for _, change := range patch.Changes(d.from, d.to) {
		d.Changes = append(d.Changes, Change{change.Path, string(change.Kind)})
	}
	return d, nil
}

// WritePatch streams a patch that git apply takes. Without changes it writes nothing.
func (d *Diff) WritePatch(ctx context.Context, w io.Writer) error {
	return patch.Write(ctx, w, d.source, d.from, d.to)
}

// GitControls names the hooks and settings of git that are new or changed, which no patch has.
// They decide what git runs in a checkout.
func (d *Diff) GitControls() (paths []string) {
	for i := range d.to.Entries {
		e := &d.to.Entries[i]
		if e.Mode.IsDir() || !gitControl.MatchString(e.Path) || strings.HasSuffix(e.Path, ".sample") {
			continue
		}
		if was := d.from.Find(e.Path); was == nil || was.Mode != e.Mode || !was.SameContent(e) {
			paths = append(paths, e.Path)
		}
	}
	return paths
}

// gitControl matches a .git that points elsewhere too, and what submodules and worktrees have within a .git.
var gitControl = regexp.MustCompile(`(?is)(^|/)\.git(/((modules|worktrees)/.+/)?(config|config\.worktree|commondir|hooks(/.+)?))?$`)

// Checkout writes a snapshot's files to a folder that is new or empty. It fails with [ErrNotEmpty] for any other.
func (c *Client) Checkout(ctx context.Context, files session.Snapshot, dir string) (Contents, error) {
	tree, err := snapshot.Load(ctx, c.packs(), files.Root)
	if err == nil {
		err = makeEmpty(dir)
	}
	if err != nil {
		return Contents{}, err
	}
	if err := (&snapshot.Folder{Dir: dir}).Restore(ctx, c.packs(), tree, false); err != nil {
		return Contents{}, fmt.Errorf("%w; the folder has only a part of the files", err)
	}
	return contentsOf(tree), nil
}

func makeEmpty(dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return fmt.Errorf("%s %w; name a new or empty folder", dir, ErrNotEmpty)
	}
	return err
}

// WriteTar streams a snapshot's files as a tar archive. They all have the present time.
func (c *Client) WriteTar(ctx context.Context, files session.Snapshot, w io.Writer) error {
	tree, err := snapshot.Load(ctx, c.packs(), files.Root)
	if err != nil {
		return err
	}
	return tree.WriteTar(ctx, w, c.packs(), time.Now().Truncate(time.Second))
}
