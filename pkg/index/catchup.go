package index

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// parallelReads bounds the logs that are read at once, each a commit at a time.
	parallelReads = 8
	// commitEvery bounds the work that a killed process leaves to be done again.
	commitEvery = 2 * time.Second
)

// catchUp stores its cursor last, so whatever cuts it short, the next one is told of the same changes.
func (db *database) catchUp(ctx context.Context, store session.Store) error {
	var cursor string
	if db.row("SELECT cursor FROM progress", nil, &cursor); db.err != nil {
		return db.err
	}
	changes, err := changesOf(ctx, store, cursor)
	if err != nil {
		return storeError{err}
	}
	if err := db.read(ctx, store, db.staleAfter(&changes)); err != nil {
		return err
	}
	if changes.Cursor != cursor {
		db.exec("UPDATE progress SET cursor = ?", changes.Cursor)
	}
	return db.commit()
}

func (db *database) refresh(ctx context.Context, store session.Store, ids []string) error {
	stale := staleLogs{}
	for _, id := range ids {
		stale.add(db, id)
	}
	if err := db.read(ctx, store, stale); err != nil {
		return err
	}
	return db.commit()
}

func changesOf(ctx context.Context, store session.Store, cursor string) (session.Changes, error) {
	if feed, ok := store.(session.ChangeFeed); ok {
		return feed.Changes(ctx, cursor)
	}
	ids, err := store.Sessions(ctx)
	return session.Changes{Appended: ids, Unknown: true}, err
}

// staleLogs say, by session, where reading goes on.
type staleLogs map[string]mark

func (s staleLogs) add(db *database, id string) {
	if _, added := s[id]; !added {
		var data []byte
		db.row("SELECT mark FROM sessions WHERE id = ?", []any{id}, &data)
		s[id] = db.decodeMark(data)
	}
}

func (db *database) decodeMark(data []byte) (m mark) {
	if data != nil {
		db.fail(codec.Unmarshal(data, &m))
	}
	return m
}

func (db *database) staleAfter(changes *session.Changes) staleLogs {
	var (
		stale = staleLogs{}
		id    string
		data  []byte
	)
	if changes.Unknown || changes.Lengths != nil {
		current := map[string]bool{}
		db.rows("SELECT id, mark FROM sessions", nil, func() {
			switch m, length := db.decodeMark(data), changes.Lengths[id]; {
			case changes.Lengths != nil && length < m.Records:
				stale[id] = mark{}
			case changes.Unknown || length > m.Records || length == 0:
				stale[id] = m
			default:
				current[id] = true
			}
		}, &id, &data)
		for id := range changes.Lengths {
			if !current[id] {
				stale.add(db, id)
			}
		}
	}
	// A repair or an upgrade may have made these readable, and leaves no trace in a feed.
	db.rows("SELECT id FROM sessions WHERE unfinished OR problem != ''", nil, func() { stale.add(db, id) }, &id)
	for _, id := range changes.Appended {
		stale.add(db, id)
	}
	return stale
}

// read indexes the rest of each log. If the store fails, it keeps what it has.
func (db *database) read(ctx context.Context, store session.Store, stale staleLogs) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	updates := make(chan *update, parallelReads)
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(parallelReads)
	var err error
	go func() {
		defer close(updates)
		for id, from := range stale {
			readers.Go(func() error { return follow(ctx, store, id, from, updates) })
		}
		err = readers.Wait()
	}()
	committed := time.Now()
	for u := range updates {
		if db.apply(u); time.Since(committed) >= commitEvery {
			committed, _ = time.Now(), db.commit()
		}
		if db.err != nil {
			cancel()
		}
	}
	if db.erase(); err != nil && db.commit() == nil {
		return storeError{err}
	}
	return db.err
}
