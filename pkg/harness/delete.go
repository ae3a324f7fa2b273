package harness

import (
	"context"
	"errors"
	"fmt"

	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
)

// maxDeleteTries bounds the commits of an owner that may get in between a look at a session and its tombstone.
const maxDeleteTries = 10

// Delete removes a session's content from the store for good, and frees its id. It also removes a
// damaged session, and what an interrupted upload, import, fork or deletion left. It fails with
// [loop.ErrBusy] while a lane has an operation, and with [ErrNotFound] if there is nothing to remove.
func Delete(ctx context.Context, store session.Store, id string) error {
	err := session.CheckName("session", id)
	if err != nil {
		return err
	}
	for range maxDeleteTries {
		if err = tryDelete(ctx, store, id); !errors.Is(err, session.ErrFenced) {
			break
		}
	}
	return err
}

// tryDelete lists the lots ahead of the tombstone, whose fence then proves that they are no later session's.
func tryDelete(ctx context.Context, store session.Store, id string) error {
	state, absent := deletable(ctx, store, id)
	if absent != nil && !errors.Is(absent, ErrNotFound) {
		return absent
	}
	var lots []string
	keeper, keeps := store.(session.FileStore)
	if keeps {
		var err error
		if lots, err = keeper.Lots(ctx, id); err != nil {
			return err
		}
	}
	if absent == nil {
		if err := erase(ctx, store, id, state); err != nil {
			return err
		}
	}
	if keeps {
		keeper.DropCopies(id)
	}
	if len(lots) == 0 {
		return absent
	}
	return keeper.FreeLots(ctx, id, lots)
}

func deletable(ctx context.Context, store session.Store, id string) (*session.State, error) {
	state, err := session.ReadState(ctx, store, id)
	switch {
	case err != nil, state.Unfinished:
	case !occupied(state):
		err = (&Lane{session: id}).noSession()
	default:
		err = checkIdle(ctx, store, id, named(state.Registers, opPrefix))
	}
	if errors.Is(err, session.ErrDamaged) {
		return session.Salvage(ctx, store, id)
	}
	return state, err
}

// checkIdle fails if any lane has an operation. One that no owner could load cannot be aborted either, so that is damage.
func checkIdle(ctx context.Context, store session.Store, id string, running []string) error {
	if len(running) == 0 {
		return nil
	}
	log := session.New(store, id)
	err := log.CatchUp(ctx, nil)
	for i := 0; i < len(running) && err == nil; i++ {
		_, err = loadLane(ctx, log, log.Registers, running[i])
	}
	switch {
	case errors.Is(err, session.ErrNoEntry):
		return fmt.Errorf("%w: %w", session.ErrDamaged, err)
	case err != nil:
		return err
	}
	return &refusal{text: fmt.Sprintf("session %s has an unfinished operation; abort it first", id), cause: loop.ErrBusy}
}

// erase keeps the epoch, so that a wake which an owner has used can never be used again.
func erase(ctx context.Context, store session.Store, id string, state *session.State) error {
	keep := registers{}
	if r := state.Registers[epochKey]; r != nil && decode(state.Registers, epochKey, new(epoch)) == nil {
		keep[epochKey] = r
	}
	return state.Erase(ctx, store, id, keep)
}
