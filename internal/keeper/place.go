package keeper

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/pinion/pinion/internal/snapshot"
	"github.com/pinion/pinion/pkg/session"
)

// A place is the folder of one session. Of all that it has, tools see only two folders.
type place string

const (
	filesFolder = "files"
	stateFolder = "state"
	lockFile    = "lock"
	noteFile    = "note.json"
	// trashPrefix can begin no session's name.
	trashPrefix = ".trash-"
)

func placeOf(dir, session string) place { return place(filepath.Join(dir, session)) }

func (p place) path(name string) string { return filepath.Join(string(p), name) }

func (p place) files() string { return p.path(filesFolder) }

// StateOf returns the folder beside a workspace for what tools keep about it, such as build caches.
// It is evicted with the workspace, and removed whenever that loses what snapshots leave out.
func StateOf(workspace string) string { return place(filepath.Dir(workspace)).path(stateFolder) }

// A note says what a place was last made into. It need not survive a crash, since a restore checks every file.
type note struct {
	Workspace string `json:"workspace"`
	Stay      uint64 `json:"stay"`
	// Token names one restore.
	Token    string            `json:"token"`
	Snapshot *session.Snapshot `json:"snapshot"`
}

func (p place) note() (n note) {
	// A note that is missing or torn says nothing.
	if data, _ := os.ReadFile(p.path(noteFile)); json.Unmarshal(data, &n) != nil {
		return note{}
	}
	return n
}

func (p place) write(n note) error {
	data, _ := json.Marshal(n) // Strings and numbers always encode.
	// Truncating in place would show a call that enters an empty note, and make ext4 wait for the disk.
	file, err := os.OpenFile(p.path(noteFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Truncate(int64(len(data)))
	}
	return errors.Join(err, file.Close())
}

func (p place) startOver(n note) error {
	if err := p.write(n); err != nil {
		return err
	}
	// The whole folder may have been cleared under a running worker.
	return errors.Join(mark(filepath.Dir(string(p))), snapshot.RemoveAll(p.path(stateFolder)))
}

// share takes the lock beside other calls, and own takes it alone. Without an error, nil says that it is taken.
// They make the place if need be. One kind of lock serves goroutines and processes alike.
func (p place) share() (release func(), _ error) { return p.lock((*flock.Flock).TryRLock) }

func (p place) own() (release func(), _ error) { return p.lock((*flock.Flock).TryLock) }

func (p place) lock(try func(*flock.Flock) (bool, error)) (release func(), _ error) {
	if err := os.MkdirAll(string(p), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(p.path(lockFile))
	if locked, err := try(lock); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if !locked {
		return nil, err
	}
	release = func() { _ = lock.Unlock() }
	held, _ := lock.Stat()
	if there, err := os.Stat(lock.Path()); err != nil || !os.SameFile(held, there) {
		release() // It has just been evicted.
		return nil, nil
	}
	return release, nil
}

// discard removes a place if no call is in it, and unwanted agrees once that is certain.
func (p place) discard(unwanted func() bool) (discarded bool, _ error) {
	if _, err := os.Stat(string(p)); err != nil {
		return false, nil
	}
	release, err := p.own()
	if release == nil {
		return false, err
	}
	trash := filepath.Join(filepath.Dir(string(p)), trashPrefix+rand.Text())
	if discarded = unwanted(); discarded {
		err = os.Rename(string(p), trash)
	}
	if release(); !discarded || err != nil {
		return false, err
	}
	return true, snapshot.RemoveAll(trash)
}
