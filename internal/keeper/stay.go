package keeper

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/snapshot"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/session"
)

const (
	lockEvery = 5 * time.Millisecond
	// maxNamed bounds the missing things that a model is told of by name.
	maxNamed = 20
)

// A stay is the worker's side of an [effect.Stay].
type stay struct {
	lot    wire.Lot
	number uint64
	place  place
	packs  wire.Packs
	rules  snapshot.Rules
	// current ends when a later stay begins.
	current context.Context
	end     context.CancelFunc

	// The Keeper's lock guards these.
	visitors int
	used     time.Time

	// mu is held for the whole of a snapshot, so one with a higher number has all that a lower one has.
	mu     sync.Mutex
	latest session.Snapshot
	// folder is nil until it has been restored. It is good for as long as the place's note has the token.
	folder *snapshot.Folder
	token  string
	// failure is why the folder has changes that no snapshot has, until it has been restored.
	failure error
	news    string
}

func (k *Keeper) newStay(lot wire.Lot, first *effect.Stay) *stay {
	s := &stay{lot: lot, number: first.Number, latest: first.Settled, place: placeOf(k.Dir, lot.Session), packs: k.packs(lot), rules: k.Rules}
	s.current, s.end = context.WithCancel(context.Background())
	return s
}

// enter returns with the folder ready, and safe from any restore or eviction until leave is called.
// It never blocks on a lock: the call that has it may run for long, once it has restored the folder for all.
func (s *stay) enter(ctx context.Context) (leave func(), err error) {
	for ; ctx.Err() == nil; time.Sleep(lockEvery) {
		if leave, err = s.place.share(); err != nil || leave != nil && s.ready() {
			return leave, err
		} else if leave != nil {
			leave()
		}
		release, err := s.place.own()
		if release != nil {
			if !s.ready() {
				err = s.restore(ctx)
			}
			release()
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, ctx.Err()
}

func (s *stay) ready() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.folder == nil || s.failure != nil || s.place.note().Token != s.token {
		return false
	}
	_, err := os.Stat(s.place.files())
	return err == nil
}

// restore needs the place to itself. What snapshots leave out stays only if the folder has seen the latest one.
func (s *stay) restore(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	was := s.place.note()
	if was.Workspace == s.lot.ID && was.Stay > s.number {
		return errMoved
	}
	s.folder, s.token = nil, rand.Text()
	continues := was.Workspace == s.lot.ID && was.Snapshot != nil && *was.Snapshot == s.latest
	if !continues {
		if err := s.place.startOver(note{Workspace: s.lot.ID, Stay: s.number}); err != nil {
			return err
		}
	}
	tree, err := snapshot.Load(ctx, s.packs, s.latest.Root)
	if err != nil {
		return err
	}
	folder := &snapshot.Folder{Dir: s.place.files(), Rules: s.rules}
	if err = os.MkdirAll(folder.Dir, 0o755); err == nil {
		err = folder.Restore(ctx, s.packs, tree, continues)
	}
	if err == nil {
		err = s.writeNote()
	}
	if err != nil {
		return err
	}
	if s.folder, s.failure = folder, nil; !continues {
		s.news = newsOf(tree, folder.Dir)
	}
	return nil
}

func (s *stay) writeNote() error {
	return s.place.write(note{Workspace: s.lot.ID, Stay: s.number, Token: s.token, Snapshot: &s.latest})
}

// store takes the next snapshot. After a failure it takes none until the calls
// that are under way have left, since the restore that follows undoes theirs too.
func (s *stay) store(life context.Context) (*session.Snapshot, error) {
	ctx, cancel := context.WithCancel(life)
	defer cancel()
	defer context.AfterFunc(s.current, cancel)()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure != nil {
		return nil, s.failure
	}
	tree, err := s.folder.Take(ctx, s.packs)
	if s.place.note().Token != s.token {
		// To go on would make the session's files whatever was left when they were listed.
		err = fmt.Errorf("something has removed %s", s.place)
	}
	if s.failure = err; err != nil {
		return nil, err
	}
	s.latest = session.Snapshot{Number: s.latest.Number + 1, Root: tree.Root}
	_ = s.writeNote() // With an earlier one, the next stay only loses what snapshots leave out.
	return new(s.latest), nil
}

// takeNews returns what the model has yet to be told about a restore.
func (s *stay) takeNews() (news string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	news, s.news = s.news, ""
	return news
}

func newsOf(tree *snapshot.Tree, dir string) string {
	var sentences, missing []string
	if tree.Folder != "" && tree.Folder != dir {
		sentences = append(sentences, fmt.Sprintf("It is now at %s, and no longer at %q.", dir, tree.Folder))
	}
	for _, left := range tree.LeftOut[:min(len(tree.LeftOut), maxNamed)] {
		missing = append(missing, fmt.Sprintf("%q (%s)", filepath.ToSlash(left.Path), left.Reason))
	}
	if more := tree.LeftOutCount - len(missing); more > 0 {
		missing = append(missing, strconv.Itoa(more)+" more")
	}
	if len(missing) > 0 {
		sentences = append(sentences, "These were missing, because snapshots leave them out: "+strings.Join(missing, ", ")+".")
	}
	if len(sentences) == 0 {
		return ""
	}
	return "Ahead of this call, the workspace was restored from a snapshot. " + strings.Join(sentences, " ")
}
