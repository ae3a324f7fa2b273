package action

import (
	"context"

	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/session"
)

// FilesAt returns the snapshot that goes with an entry, which is named as for [Deployment.EntryNamed]. No name gives the latest.
func (d *Deployment) FilesAt(ctx context.Context, id, name string) (session.Snapshot, error) {
	lane := d.Session(id)
	if name == "" {
		return Read(ctx, d, lane.LatestFiles)
	}
	entry, err := d.EntryNamed(ctx, id, name)
	if err != nil {
		return session.Snapshot{}, err
	}
	return Read(ctx, d, func(ctx context.Context) (session.Snapshot, error) { return lane.Files(ctx, entry) })
}

// SeedOf returns what a session's workspace began as.
func (d *Deployment) SeedOf(ctx context.Context, id string) (session.Snapshot, error) {
	return Read(ctx, d, func(ctx context.Context) (session.Snapshot, error) { return d.Session(id).Files(ctx, "") })
}

// DiffOf compares the files of two named entries: by default what the workspace began as, and what it is now.
func (d *Deployment) DiffOf(ctx context.Context, id, from, to string) (*client.Diff, error) {
	after, err := d.FilesAt(ctx, id, to)
	if err != nil {
		return nil, err
	}
	var before session.Snapshot
	if from == "" { // An entry may have the label "start".
		before, err = d.SeedOf(ctx, id)
	} else {
		before, err = d.FilesAt(ctx, id, from)
	}
	if err != nil {
		return nil, err
	}
	return d.Diff(ctx, before, after)
}
