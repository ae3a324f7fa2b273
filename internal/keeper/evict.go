package keeper

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/snapshot"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// DefaultBudget is in bytes.
	DefaultBudget = 20 << 30
	// maxListed bounds the files of idle workspaces whose stamps are kept in memory. Without them, a call first has all files read.
	maxListed = 100_000
	// listingLife is for how long they are kept at all.
	listingLife = time.Hour
	// stayLife outlasts any queued call. That names the snapshot of the time it was sent, and only the stay knows a later one.
	stayLife = effect.StartWithin + time.Hour

	// sizeFile spares each new process a walk through every place.
	sizeFile = "size"
	// blockSize is what a small file takes.
	blockSize = 4 << 10
)

// shedListings needs the lock, which keeps any call from joining the idle stays.
func (k *Keeper) shedListings() {
	var (
		idle   []*stay
		listed int
	)
	for _, s := range k.stays {
		if s.visitors == 0 && s.folder != nil {
			idle, listed = append(idle, s), listed+len(s.folder.Tree().Entries)
		}
	}
	if listed <= maxListed {
		return
	}
	slices.SortFunc(idle, func(a, b *stay) int { return a.used.Compare(b.used) })
	for _, s := range idle[:len(idle)-1] {
		if listed > maxListed {
			listed, s.folder = listed-len(s.folder.Tree().Entries), nil
		}
	}
}

func (k *Keeper) shedStays(now time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for lot, s := range k.stays {
		switch idle := now.Sub(s.used); {
		case s.visitors > 0:
		case idle > stayLife:
			delete(k.stays, lot)
		case idle > listingLife:
			s.folder = nil
		}
	}
}

// Run keeps the disk within the budget until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	for {
		if err := k.evict(ctx); err != nil && ctx.Err() == nil {
			k.Log.Warn("workspaces not evicted", "error", err)
		}
		k.shedStays(time.Now())
		select {
		case <-time.After(k.Idle / 2):
		case <-ctx.Done():
			return
		}
	}
}

// evict takes the least recently used first.
func (k *Keeper) evict(ctx context.Context) error {
	type tenant struct {
		place
		used time.Time
		size int64
	}
	var (
		tenants []tenant
		total   int64
	)
	found, err := os.ReadDir(k.Dir)
	for i := 0; i < len(found) && ctx.Err() == nil; i++ {
		switch name := found[i].Name(); {
		case strings.HasPrefix(name, trashPrefix):
			_ = snapshot.RemoveAll(filepath.Join(k.Dir, name)) // Another process may be at it.
		case k.Budget > 0 && session.CheckName("session", name) == nil:
			t := tenant{place: placeOf(k.Dir, name)}
			t.used, t.size = t.lastUse(), t.measure(ctx)
			tenants, total = append(tenants, t), total+t.size
		}
	}
	slices.SortFunc(tenants, func(a, b tenant) int { return a.used.Compare(b.used) })
	for _, t := range tenants {
		idle := func() bool { return time.Since(t.lastUse()) >= k.Idle }
		if total <= k.Budget || !idle() || ctx.Err() != nil {
			break
		}
		discarded, failed := t.discard(idle)
		if err = errors.Join(err, failed); discarded {
			total -= t.size
			k.Log.Info("workspace evicted", "session", filepath.Base(string(t.place)), "bytes", t.size)
		}
	}
	return err
}

func (p place) touch() { _ = os.Chtimes(p.path(noteFile), time.Now(), time.Now()) } // At worst it is evicted early.

func (p place) lastUse() time.Time { return modified(p.path(noteFile)) }

func modified(path string) (at time.Time) {
	if info, err := os.Stat(path); err == nil {
		at = info.ModTime()
	}
	return at
}

// measure walks a place only if it has been used since the last time.
func (p place) measure(ctx context.Context) (size int64) {
	began := time.Now()
	data, _ := os.ReadFile(p.path(sizeFile))
	if size, err := strconv.ParseInt(string(data), 10, 64); err == nil && modified(p.path(sizeFile)).After(p.lastUse()) {
		return size
	}
	err := filepath.WalkDir(string(p), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += (info.Size() + blockSize - 1) / blockSize * blockSize
			}
		}
		return ctx.Err()
	})
	if err == nil && os.WriteFile(p.path(sizeFile), strconv.AppendInt(nil, size, 10), 0o600) == nil {
		_ = os.Chtimes(p.path(sizeFile), began, began)
	}
	return size
}

// Forget removes a deleted session's workspace from a folder of them, unless a call is in it.
// If a new session has taken the id meanwhile, that is no more than an eviction.
func Forget(dir, id string) error {
	if err := session.CheckName("session", id); err != nil {
		return err
	}
	_, err := placeOf(dir, id).discard(func() bool { return true })
	return err
}
