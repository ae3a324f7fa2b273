//go:build unix

package client_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/tool"
	"github.com/pinion/pinion/pkg/worker"
)

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func TestFilesMoveToAnotherWorkerAndTheModelIsToldWhatIsMissing(t *testing.T) {
	f := keepingFleet(t)
	stop, s := f.keeper(f.disk()), f.Session("s")
	f.want(s, "bash echo 'echo hi' >x; chmod +x x; ln -s x link; mkdir empty node_modules; echo '*.log' >.gitignore; touch a.log node_modules/m", "")
	f.want(f.Session("other"), "look ls -A", "")
	stop()

	f.keeper(f.disk())
	wantText(t, f.do(s, "look ./link; ls -F"), "hi\nempty/\nlink@\nx*\n[", `"a.log" (ignored)`, `"node_modules/" (a cache)`, "It is now at")
	if again := f.do(s, "look echo again"); again != "again" {
		t.Errorf("the next result is %q", again)
	}
}

func TestParallelCallsSeeOneFolderAndTheHighestSnapshotWins(t *testing.T) {
	f := keepingFleet(t)
	stops, s := []func(){f.keeper(f.disk()), f.keeper(f.disk()), f.keeper(f.disk())}, f.Session("s")
	var calls []string
	for _, name := range strings.Fields("a b c d e f") {
		calls = append(calls, "bash touch "+name+"; until [ $(ls | wc -l) -ge 6 ]; do sleep 0.01; done; touch "+name+"2")
	}
	numbers := map[uint64]bool{}
	for e, err := range s.Run(f.ctx, prompt(strings.Join(calls, "\n"))) {
		if f.must(err); e.Type == events.ToolExecutionEnd {
			numbers[e.FilesNumber] = true
		}
	}
	if latest := f.status(s).Files; len(numbers) != 6 || numbers[0] || latest.Number != 6 {
		t.Errorf("the calls settled the snapshots %v, and the latest is %v", numbers, latest)
	}
	for _, stop := range stops {
		stop()
	}
	f.keeper(f.disk())
	f.want(s, "look ls | wc -l", "12")
}

func TestReadStoresNothing(t *testing.T) {
	f := keepingFleet(t)
	f.keeper(f.disk())
	s := f.Session("s")
	f.want(s, "bash echo 1 >a", "")
	_, _, before := f.bucket()
	f.want(s, "look cat a", "1")
	number := f.status(s).Files.Number
	f.want(s, "bash cat a", "1")
	if _, _, after := f.bucket(); after != before || number != 1 {
		t.Errorf("the bucket went from %d to %d bytes, and after the read the snapshot was number %d", before, after, number)
	}
}

func TestWorkerThatComesBackServesNothingStale(t *testing.T) {
	f := keepingFleet(t)
	first, s := f.disk(), f.Session("s")
	stop := f.keeper(first)
	f.want(s, "bash echo 1 >a; echo 1 >old; mkdir node_modules; echo 1 >node_modules/m", "")
	stop()

	// A folder that has seen the latest snapshot keeps its caches, and nothing else that the snapshot lacks.
	files := filepath.Join(first.Dir, "s", "files")
	f.must(errors.Join(os.WriteFile(filepath.Join(files, "a"), []byte("7\n"), 0o644), os.WriteFile(filepath.Join(files, "stray"), nil, 0o644)))
	stop = f.keeper(first)
	if got := f.do(s, "look cat a node_modules/m; ls"); got != "1\n1\na\nnode_modules\nold" {
		t.Errorf("on its own disk the session has %q", got)
	}
	stop()

	stop = f.keeper(f.disk())
	f.want(s, "bash echo 2 >a; rm old", "")
	stop()
	f.keeper(first)
	f.want(s, "look cat a; ls", "2\na")
}

func TestRewindAndForkBringTheFilesOfTheirEntry(t *testing.T) {
	f := keepingFleet(t)
	f.keeper(f.disk())
	s := f.Session("s")
	f.want(s, "bash echo 1 >a", "")
	one := f.status(s).Leaf
	f.want(s, "bash echo 2 >a; touch b", "")
	two := f.status(s).Leaf

	fork := f.fork("s", one, "fork")
	f.want(fork, "bash cat a; ls; echo forked >a", "1\na")
	f.want(s, "look cat a", "2")

	f.must(s.Rewind(f.ctx, one))
	f.want(s, "look cat a; ls", "1\na")
	f.must(s.Rewind(f.ctx, two))
	f.want(s, "look cat a; ls", "2\na\nb")
	_, err := s.Send(f.ctx, client.Command{Kind: harness.Rewind, Entry: one, KeepFiles: true})
	f.must(err)
	f.want(s, "look cat a", "2")
	f.want(f.fork("s", "", "kept"), "look cat a", "2")
	f.must(s.Rewind(f.ctx, ""))
	f.want(s, "look ls", "")
	f.want(fork, "look cat a", "forked")
	for _, id := range []string{"s", "fork"} {
		_, err := harness.Verify(f.ctx, f.Store(), id)
		f.must(err)
	}
}

func TestCompactionCarriesTheFilesOfItsBranch(t *testing.T) {
	f := keepingFleet(t)
	f.keeper(f.disk())
	s := f.Session("s")
	f.want(s, "bash echo 1 >a", "")
	f.do(s, "look seq 3000")
	f.do(s, "look true")
	_, err := harness.Answer(s.Run(f.ctx, client.Command{Kind: harness.Compact, Settings: client.Settings{KeepRecentTokens: new(10)}}))
	f.must(err)
	compaction := f.status(s).Leaf
	f.want(s, "bash echo 2 >a", "")
	f.must(s.Rewind(f.ctx, compaction))
	f.want(s, "look cat a", "1")
}

func TestLanesShareTheWorkspaceSoNoneIsRewoundUnderAnother(t *testing.T) {
	f := keepingFleet(t)
	disk := f.disk()
	f.keeper(disk)
	main, side := f.Session("s"), f.Lane("s", "side")
	f.want(main, "bash echo 1 >a", "")
	f.want(side, "bash cat a; echo 2 >a", "1")
	f.want(main, "look cat a", "2")

	gate := filepath.Join(t.TempDir(), "gate")
	_, err := side.Send(f.ctx, prompt("bash until [ -e "+gate+" ]; do sleep 0.01; done"))
	f.must(err)
	leaf := f.status(main).Leaf
	if err := main.Rewind(f.ctx, ""); !errors.Is(err, loop.ErrBusy) || f.status(main).Leaf != leaf {
		t.Errorf("a rewind beside a running lane gives %v", err)
	}
	f.must(os.WriteFile(gate, nil, 0o644))
	testbed.Eventually(t, "the other lane ends", func() bool { return !f.status(side).Running })
	f.must(main.Rewind(f.ctx, ""))
	f.want(side, "look ls", "")
}

func TestCallWhoseFilesCannotBeStoredIsUndone(t *testing.T) {
	f := keepingFleet(t)
	f.keeper(worker.Workspaces{Dir: t.TempDir(), MaxTotal: 1000})
	s := f.Session("s")
	f.want(s, "bash echo 1 >a", "")
	wantText(t, f.do(s, "bash echo 2 >a; seq 1000 >big; echo ran"), "ran\n[", "could not be stored", "goes back to its last snapshot")
	f.want(s, "bash cat a; ls", "1\na")
}

func TestDamagedSnapshotFailsTheCallUntilARewind(t *testing.T) {
	f := keepingFleet(t)
	stop, s := f.keeper(f.disk()), f.Session("s")
	f.want(s, "bash echo 1 >a", "")
	sound := f.status(s).Leaf
	f.want(s, "bash echo 2 >a", "")
	stop()
	_, objects, _ := f.bucket()
	conn, last := wire.New(f.dial()), objects[len(objects)-1]
	data, err := conn.Object(f.ctx, last.Name)
	f.must(err)
	data[0] ^= 1
	f.must(errors.Join(conn.RemoveObject(f.ctx, last.Name), conn.PutObject(f.ctx, last.Name, data)))

	f.keeper(f.disk())
	wantText(t, f.do(s, "look cat a"), "did not run", "damaged", "rewinds")
	f.must(s.Rewind(f.ctx, sound))
	f.want(s, "look cat a", "1")
}

func TestUploadSeedsTheWorkspaceAndItsBriefingOnce(t *testing.T) {
	f := keepingFleet(t)
	f.keeper(f.disk())
	dir := f.folder(map[string]string{
		"NOTES.md": "Use tabs.", ".gitignore": ".env", ".env": "secret", "key": "secret",
		"tools/lint/SKILL.md": "---\nname: lint\ndescription: Lints.\n---\nRun it.",
	})
	f.must(errors.Join(os.Symlink("NOTES.md", dir+"/AGENTS.md"), os.Mkdir(dir+"/.agents", 0o755), os.Symlink("../tools", dir+"/.agents/skills")))
	upload, err := f.Upload(f.ctx, "s", dir, client.UploadRules{Hidden: []string{"key"}})
	f.must(err)
	s, order := f.Session("s"), prompt("system")
	order.Upload = &upload.Root
	reply, err := harness.Answer(s.Run(f.ctx, order))
	f.must(err)
	wantText(t, reply.Text(), "Use tabs.", "<location>.agents/skills/lint/SKILL.md<")
	wantText(t, f.do(s, "bash ls -A; rm NOTES.md"), ".agents\n.gitignore\nAGENTS.md\nNOTES.md\ntools\n[", `".env" (ignored)`)

	if _, err := s.Send(f.ctx, order); !errors.Is(err, harness.ErrHasFiles) {
		t.Errorf("a second upload gives %v", err)
	}
	f.must(s.Rewind(f.ctx, ""))
	f.want(s, "look cat AGENTS.md", "Use tabs.")
}

func TestPrivateFilesNeverMeetASharedFolder(t *testing.T) {
	f := keepingFleet(t)
	upload, err := f.Upload(f.ctx, "refused", f.folder(map[string]string{"a": "1"}), client.UploadRules{})
	f.must(err)
	order := prompt("look cat a")
	order.Upload = &upload.Root
	if _, err := f.Session("refused").Send(f.ctx, order); err == nil || !strings.Contains(err.Error(), "--workspaces") {
		t.Errorf("an upload to a pool without private workspaces gives %v", err)
	}

	stop, s := f.keeper(f.disk()), f.Session("s")
	f.work(worker.Config{Tools: []tool.Tool{shell("look", tool.ReadsFiles)}})
	f.want(s, "bash echo 1 >a", "")
	stop()
	for e, err := range s.Run(f.ctx, prompt("look cat a")) {
		switch f.must(err); e.Type {
		case events.Waiting:
			wantText(t, e.Reason, "private workspace", "--workspaces")
			f.keeper(f.disk())
		case events.ToolExecutionEnd:
			wantText(t, e.Result.Text(), "1\n[Ahead")
		}
	}
}

func TestDiffKeepsAFileThatHasOutgrownTheLimitBehindManyIgnoredOnes(t *testing.T) {
	f := keepingFleet(t)
	f.keeper(worker.Workspaces{Dir: t.TempDir(), MaxFile: 100, LeaveOut: []string{"*.o"}})
	s := f.Session("s")
	f.want(s, "bash echo small >z", "")
	before := *f.status(s).Files
	f.want(s, "bash touch $(seq -f %g.o 150); seq 999 >z", "")
	diff, err := f.Diff(f.ctx, before, *f.status(s).Files)
	if f.must(err); len(diff.Changes) > 0 {
		t.Errorf("the changes are %v", diff.Changes)
	}
	wantText(t, strings.Join(diff.LeftOut, "\n"), "z (too large)")
}
