//go:build unix

package fleettest

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/pinion/pinion/internal/snapshot"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
)

const (
	filesStream = "OBJ_" + wire.FilesBucket
	// privatePool has the workers that keep private workspaces, and runs the sessions whose ids begin with its name.
	privatePool = "private"
)

func isPrivate(id string) bool { return strings.HasPrefix(id, privatePool) }

// promptTo sends a session's calls to the pool that its id names.
func promptTo(id, text string) client.Command {
	cmd := promptOf(text)
	if isPrivate(id) {
		cmd.Settings.Pool = privatePool
	}
	return cmd
}

// keeper is a worker with a disk of its own. Its commands can also reach the fleet's workspace, for gates and ledgers.
func (f *fleet) keeper() *node {
	disk := filepath.Join(f.TempDir(), "workspaces")
	n := f.service(testbed.Program(f, "toolworker"), "worker", nil, "--pool", privatePool, "--workspaces", disk, "--allow-write", f.workspace)
	n.name, n.disk = "keeper", disk
	return n
}

// lose kills a keeper, and takes its disk. The folder is moved, since a command may outlive its worker for a moment.
func (f *fleet) lose(keeper *node) {
	keeper.Kill()
	if err := os.Rename(keeper.disk, filepath.Join(f.TempDir(), "lost")); !os.IsNotExist(err) {
		f.must(err)
	}
}

func bash(command string) string { return call("bash", object{"command": command}) }

// gate is [gated] for a command in a private workspace.
func (f *fleet) gate(name string) string { return gated(filepath.Join(f.workspace, name)) }

// result runs a command of one call, and returns the call's result.
func (f *fleet) result(id string, cmd client.Command) (result llm.Message) {
	f.Helper()
	for e, err := range f.client.Session(id).Run(f.patience(), cmd) {
		if f.must(err); e.Type == events.ToolExecutionEnd {
			result = *e.Result
		}
	}
	return result
}

// withoutNews leaves out what a result says about a restore.
func withoutNews(text string) string {
	text, _, _ = strings.Cut(text, "[Ahead of this call")
	return strings.TrimSpace(text)
}

// wantOutput compares the words that a command prints.
func (f *fleet) wantOutput(id, command, want string) {
	f.Helper()
	result := f.result(id, promptTo(id, bash(command)))
	if got := strings.Join(strings.Fields(withoutNews(result.Text())), " "); result.IsError || got != want {
		f.Errorf("in session %s, %q gives %q, want %q", id, command, result.Text(), want)
	}
}

// checkOut restores a session's latest snapshot with a client's rights.
func (f *fleet) checkOut(id string, packs snapshot.Source) (dir string) {
	f.Helper()
	status, err := f.client.Session(id).Status(f.patience())
	f.must(err)
	if dir = f.TempDir(); status.Files != nil {
		tree, err := snapshot.Load(f.patience(), packs, status.Files.Root)
		f.must(err)
		f.must((&snapshot.Folder{Dir: dir}).Restore(f.patience(), packs, tree, false))
	}
	return dir
}
