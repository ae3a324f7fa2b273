package harness

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/pkg/session"
)

// releaseTimeout bounds the clearing up after a fork or an import that has failed.
const releaseTimeout = 10 * time.Second

// forkFiles gives the first commit of a fork the files of its branch. Call release if the fork is not made after all.
func forkFiles(ctx context.Context, store session.Store, f *Forking, source *session.Session, branch []session.Entry, writes *session.Commit) (release func(), _ error) {
	had, err := filesIn(source.Registers)
	keeper, keeps := store.(session.FileStore)
	if had == nil || err != nil {
		return func() {}, err
	} else if !keeps {
		return func() {}, fmt.Errorf("session %s has a private workspace, which this store cannot share", f.Session)
	}
	writes.Registers[filesKey] = &session.Register{Data: codec.Marshal(&files{Seed: had.Seed, Latest: had.at(branch)})}
	roots := []string{had.Seed.Root}
	for i := range branch {
		roots = append(roots, orZero(branch[i].Files).Root)
	}
	lot, err := keeper.ShareFiles(ctx, f.Session, f.To, slices.Compact(roots))
	release = func() { releaseLot(ctx, keeper, f.To, lot) }
	// A deletion stores its tombstone and then looks for sharers. This is the mirror image, so one of the two sees the other.
	if deleted, failed := deletedSince(ctx, store, f.Session, source.State); deleted {
		return release, (&Lane{session: f.Session}).noSession()
	} else if err == nil {
		err = failed
	}
	if err != nil {
		return release, fmt.Errorf("share the files of session %s: %w", f.Session, err)
	}
	return release, nil
}

// releaseLot gives back the room of a session that was not made after all.
func releaseLot(ctx context.Context, store session.FileStore, id, lot string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	// A commit that got no answer may be stored.
	if state, err := session.ReadState(ctx, store, id); lot != "" && err == nil && (state.Unfinished || state.Registers[filesKey] == nil) {
		_ = store.FreeLots(ctx, id, []string{lot})
	}
}

func deletedSince(ctx context.Context, store session.Store, id string, state session.State) (deleted bool, _ error) {
	state.Registers = nil
	err := state.Follow(ctx, store, id, func(c *session.Commit) { deleted = deleted || c.Resets })
	return deleted, err
}
