//go:build unix

package coding_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/pinion/pinion/pkg/coding"
	"github.com/pinion/pinion/pkg/coding/envtest"
)

func TestLocalIsAnEnv(t *testing.T) {
	envtest.Run(t, func(t *testing.T) coding.Env { return newWorkspace(t).env })
}

func TestWorkspaceMayBeNamedThroughALink(t *testing.T) {
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(t.TempDir(), link))
	w := openWorkspace(t, coding.LocalConfig{Workspace: link})
	w.succeed("write", args{"path": link + "/file", "content": "text"})
	if got := w.succeed("bash", args{"command": "cat file"}).Text(); got != "text" {
		t.Errorf("cat printed %q, want text", got)
	}
}

func TestOpenLocalNamesWhatIsWrong(t *testing.T) {
	w := newWorkspace(t)
	w.put("file", "")
	for phrase, cfg := range map[string]coding.LocalConfig{
		"no such file":        {Workspace: filepath.Join(w.dir, "missing")},
		"not a directory":     {Workspace: filepath.Join(w.dir, "file")},
		`"TOKEN" to commands`: {PassEnv: []string{"TOKEN=secret"}},
		"stay in the gateway": {PassEnv: []string{"OPENAI_API_KEY"}},
	} {
		if _, err := coding.OpenLocal(cfg); err == nil {
			t.Errorf("OpenLocal(%+v) succeeded, want an error with %q", cfg, phrase)
		} else {
			wantPhrases(t, err.Error(), phrase)
		}
	}
}

func saveOutput(t *testing.T, env coding.Env) string {
	t.Helper()
	path, file, err := env.CreateOutput(t.Context())
	must(t, err)
	must(t, file.Close())
	return path
}

func TestStateFolderShowsOnlySavedOutput(t *testing.T) {
	state := newWorkspace(t)
	w := openWorkspace(t, coding.LocalConfig{StateDir: state.dir})
	if entries, err := os.ReadDir(state.dir); err != nil || len(entries) > 0 {
		t.Errorf("state folder after OpenLocal = %v, %v; want it empty", entries, err)
	}
	path := saveOutput(t, w.env)
	state.put("token", "secret")
	must(t, os.Symlink("../token", filepath.Join(filepath.Dir(path), "bash-link.log")))

	w.succeed("read", args{"path": path})
	w.fail("write", args{"path": path, "content": ""}, "outside the workspace")
	w.fail("read", args{"path": filepath.Join(state.dir, "token")}, "outside the workspace")
	w.fail("read", args{"path": filepath.Join(filepath.Dir(path), "bash-link.log")}, "outside the workspace")
}

func TestOldestSavedOutputIsDeleted(t *testing.T) {
	env := newWorkspace(t).env
	oldest := saveOutput(t, env)
	must(t, os.Chtimes(oldest, time.Time{}, time.Now().Add(-time.Hour)))
	for range 200 {
		saveOutput(t, env)
	}
	entries, err := os.ReadDir(filepath.Dir(oldest))
	must(t, err)
	if _, err := os.Stat(oldest); len(entries) != 200 || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%d files are kept, and the oldest's error = %v; want 200, and it gone", len(entries), err)
	}
}

func TestSavedOutputLeavesRoomForTheLargestNextOne(t *testing.T) {
	env := newWorkspace(t).env
	var paths []string
	for i := range 9 {
		paths = append(paths, saveOutput(t, env))
		must(t, os.Truncate(paths[i], 64<<20))
		must(t, os.Chtimes(paths[i], time.Time{}, time.Now().Add(time.Duration(i-9)*time.Minute)))
	}
	for i, path := range paths {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) != (i == 0) {
			t.Errorf("file %d: error = %v; want the last 512 MiB kept, and no more", i, err)
		}
	}
}

func TestCloseRemovesOnlyATemporaryStateFolder(t *testing.T) {
	for _, stateDir := range []string{"", t.TempDir()} {
		env, err := coding.OpenLocal(coding.LocalConfig{StateDir: stateDir})
		must(t, err)
		path := saveOutput(t, env)
		must(t, env.Close())
		if _, err := os.Stat(path); (err == nil) != (stateDir != "") {
			t.Errorf("StateDir %q: saved output after Close: error = %v", stateDir, err)
		}
	}
}

func TestReplacedFileKeepsItsOwner(t *testing.T) {
	w := newWorkspace(t)
	w.put("file", "old")
	path := filepath.Join(w.dir, "file")
	if err := os.Chown(path, 1234, 5678); err != nil {
		t.Skipf("this user cannot give a file away: %v", err)
	}
	w.succeed("edit", edits("file", "old", "new"))
	var stat syscall.Stat_t
	if must(t, syscall.Stat(path, &stat)); stat.Uid != 1234 || stat.Gid != 5678 {
		t.Errorf("owner = %d:%d, want 1234:5678", stat.Uid, stat.Gid)
	}
}
