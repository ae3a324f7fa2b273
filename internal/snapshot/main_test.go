//go:build unix

package snapshot_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/pinion/pinion/internal/snapshot"
	st "github.com/pinion/pinion/internal/snapshot/snapshottest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line overrides these.
	_ = flag.Set("rapid.checks", "30")
	syscall.Umask(0o022)
	os.Exit(m.Run())
}

// No mode stops root, so a run as root does the tests in which modes matter again as nobody.
func TestAsAnOrdinaryUser(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("all tests run as an ordinary user")
	}
	t.Parallel()
	dir, err := os.MkdirTemp("", "snapshot")
	must(t, err)
	defer os.RemoveAll(dir) //nolint:errcheck // It is temporary.
	must(t, os.Chmod(dir, 0o777))
	self, err := os.Executable()
	must(t, err)
	program, err := os.ReadFile(self)
	must(t, err)
	// A child that another test forks meanwhile would hold the copy open for writing, and it could not be run.
	syscall.ForkLock.RLock()
	err = os.WriteFile(filepath.Join(dir, "test"), program, 0o755)
	syscall.ForkLock.RUnlock()
	must(t, err)

	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "test"), "-test.run=RoundTrip|ReadOnly|Unreadable", "-rapid.seed=2", "-rapid.checks=15")
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "TMPDIR="+dir, "GOCOVERDIR="+dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	if out, err := cmd.CombinedOutput(); cmd.Process == nil {
		t.Skipf("cannot run as another user here: %v", err)
	} else if err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func must(t st.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

type tb interface {
	st.TB
	Cleanup(func())
	Context() context.Context
}

// folder returns a new Folder that has these files.
func folder(t tb, files st.Files) *snapshot.Folder {
	t.Helper()
	dir, err := os.MkdirTemp("", "snapshot")
	must(t, err)
	t.Cleanup(func() { must(t, snapshot.RemoveAll(dir)) })
	f := &snapshot.Folder{Dir: filepath.Join(dir, "folder"), Portable: true}
	must(t, os.Mkdir(f.Dir, 0o755))
	files.Write(t, f.Dir)
	return f
}

func take(t tb, f *snapshot.Folder, sink snapshot.Sink) *snapshot.Tree {
	t.Helper()
	tree, err := f.Take(t.Context(), sink)
	must(t, err)
	return tree
}

func restore(t tb, f *snapshot.Folder, source snapshot.Source, root string) error {
	tree, err := snapshot.Load(t.Context(), source, root)
	if err != nil {
		return err
	}
	return f.Restore(t.Context(), source, tree, false)
}

// filesOf returns what a restore of root into an empty folder gives.
func filesOf(t tb, source snapshot.Source, root string) st.Files {
	t.Helper()
	f := folder(t, nil)
	must(t, restore(t, f, source, root))
	return st.Read(t, f.Dir)
}

// numbered returns n small files in one folder.
func numbered(n int) st.Files {
	files := st.Files{}
	for i := range n {
		files[fmt.Sprintf("file%d", i)] = st.File(fmt.Sprint("content ", i))
	}
	return files
}

func git(t testing.TB, dir string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	cmd := exec.CommandContext(t.Context(), "git", args...)
	cmd.Dir, cmd.Stdout = dir, io.Discard
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	cmd.Stderr = t.Output()
	must(t, cmd.Run())
}
