// Package keeper has the private workspaces of a worker on its disk.
//
// The disk is only a cache of the snapshots. Before a stay's first call, its folder is made what the
// settled snapshot says, so it does not matter what an earlier stay or another process has left there.
package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/snapshot"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
)

// Config describes a Keeper.
type Config struct {
	Dir   string
	Rules snapshot.Rules
	// Budget is the size to which idle workspaces are evicted. Zero means [DefaultBudget], and a negative number no limit.
	Budget int64
	// Idle is how long a workspace must have been unused for that, by default a minute.
	Idle time.Duration
	Log  *slog.Logger
}

// A Keeper is an [effect.Keeper]. Several, in one process or more, can share a folder.
type Keeper struct {
	Config
	conn *wire.Conn

	mu sync.Mutex
	// stays has the latest of each workspace.
	stays map[wire.Lot]*stay
}

// New makes the folder if need be.
func New(conn *wire.Conn, cfg Config) (_ *Keeper, err error) {
	k := &Keeper{Config: cfg, conn: conn, stays: map[wire.Lot]*stay{}}
	k.Budget, k.Idle = cmp.Or(k.Budget, DefaultBudget), cmp.Or(k.Idle, time.Minute)
	k.Dir, err = Prepare(cfg.Dir)
	return k, err
}

// markFile says that a folder is a Keeper's. It removes what it does not know, so it must never be given one of a user's.
const markFile = ".pinion-workspaces"

func mark(dir string) error { return os.WriteFile(filepath.Join(dir, markFile), nil, 0o600) }

// Prepare makes a folder ready for workspaces, and returns its canonical path.
func Prepare(dir string) (path string, err error) {
	if path, err = filepath.Abs(dir); err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	var found []os.DirEntry
	if err == nil {
		found, err = os.ReadDir(path)
	}
	if _, unmarked := os.Stat(filepath.Join(path, markFile)); err == nil && unmarked != nil {
		if len(found) > 1 || len(found) == 1 && found[0].Name() != "lost+found" {
			return "", fmt.Errorf("folder %s has other files, and what is in a folder of workspaces may be evicted; name an empty or a new one", dir)
		}
		err = mark(path)
	}
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return "", fmt.Errorf("keep workspaces in %s: %w", dir, err)
	}
	return path, nil
}

var errMoved = errors.New("the session's files have moved on since it was sent")

// Visit implements [effect.Keeper].
func (k *Keeper) Visit(life, work context.Context, call *effect.Call, changes bool, run func(context.Context, string) *effect.Result) *effect.Result {
	s, err := k.join(call)
	if err != nil {
		return notRun(err)
	}
	defer k.part(s)
	work, cancel := context.WithCancel(work)
	defer cancel()
	defer context.AfterFunc(s.current, cancel)()

	leave, err := s.enter(work)
	switch {
	case work.Err() != nil && err != nil:
		return &effect.Result{Cancelled: true}
	case err != nil:
		k.Log.Error("workspace not restored", "session", s.lot.Session, "error", err)
		return notRun(err)
	}
	defer leave()
	defer s.place.touch()
	result := run(work, s.place.files())
	if result.Cancelled {
		return result
	}
	if changes {
		if result.Files, err = s.store(life); err != nil {
			k.Log.Warn("snapshot not stored", "session", s.lot.Session, "error", err)
			result.Tool.IsError = true
			addNote(result, fmt.Sprintf("The call ran, but the files could not be stored: %v. "+
				"The workspace goes back to its last snapshot, so this call's changes to files are gone or only partly kept.", err))
		}
	}
	addNote(result, s.takeNews())
	return result
}

func notRun(cause error) *effect.Result {
	text := fmt.Sprintf("This call did not run, because the workspace could not be restored: %v.", cause)
	if errors.Is(cause, snapshot.ErrDamaged) {
		text += " No call will until the user rewinds the session to before the damage."
	}
	return &effect.Result{Tool: tool.Failure(text)}
}

func addNote(result *effect.Result, note string) {
	if note != "" {
		result.Tool.Content = append(result.Tool.Content, llm.Text("\n["+note+"]"))
	}
}

// join returns the stay of a call, and ends any earlier one.
func (k *Keeper) join(call *effect.Call) (*stay, error) {
	lot := wire.Lot{Session: call.Effect.Session, ID: call.Stay.Workspace}
	if err := errors.Join(session.CheckName("session", lot.Session), session.CheckName("workspace", lot.ID)); err != nil {
		return nil, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	s := k.stays[lot]
	switch {
	case s != nil && s.number > call.Stay.Number:
		return nil, errMoved
	case s != nil && s.number < call.Stay.Number:
		s.end()
		fallthrough
	case s == nil:
		s = k.newStay(lot, call.Stay)
		k.stays[lot] = s
	}
	s.visitors++
	return s, nil
}

func (k *Keeper) part(s *stay) {
	k.mu.Lock()
	defer k.mu.Unlock()
	s.visitors, s.used = s.visitors-1, time.Now()
	k.shedListings()
}

// packs are tried for as long as an executor waits for NATS at all.
func (k *Keeper) packs(lot wire.Lot) wire.Packs {
	return wire.Packs{Conn: k.conn, Lot: lot, Patience: effect.GiveUpAfter}
}
