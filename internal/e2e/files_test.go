//go:build linux

package e2e

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/explain"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
)

// obeying runs a prompt as a command, or reads the file that it names, and answers with the result.
var obeying = llm.ModelFunc(func(ctx context.Context, req llm.Request, emit func(llm.Delta)) (llm.Message, error) {
	last := req.Messages[len(req.Messages)-1]
	reply := llmtest.Reply(bash("c", last.Text()))
	if last.Role == llm.RoleToolResult {
		reply = llmtest.Say(last.Text())
	} else if path, reads := strings.CutPrefix(last.Text(), "read "); reads {
		reply = llmtest.Call("read", `{"path":"`+path+`"}`)
	}
	return llmtest.Script(reply).Stream(ctx, req, emit)
})

// keeping returns a site that can have private workspaces, and the folder that they are in.
func keeping(t *testing.T, onFleet bool) (_ *site, disk string) {
	if !onFleet {
		s := embedded(t, obeying)
		return s, filepath.Join(s.data, "workspaces")
	}
	s, disk := remote(t, obeying), t.TempDir()
	s.launch("nats-server", "orchestrator", "llmgateway")
	s.keeper(disk)
	return s, disk
}

func (s *site) keeper(disk string, more ...string) *testbed.Process {
	p := testbed.Start(s.t, testbed.Command{Path: testbed.Program(s.t, "toolworker"), Args: append([]string{"--nats", s.url, "--workspaces", disk}, more...)})
	p.Await("ready")
	return p
}

// do returns what the model was told of a command.
func (s *site) do(id, command string, flags ...string) string {
	s.t.Helper()
	return s.pinion(0, append([]string{"run", "--session", id, command}, flags...)...).stdout
}

// shell runs a script as the user, in the user's folder.
func (s *site) shell(script, stdin string) string {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Stdin = s.workspace, strings.NewReader(stdin)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.t.TempDir()}
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func findFiles(dir, name string) (found []string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error { // What vanishes is not found.
		if filepath.Base(path) == name {
			found = append(found, path)
		}
		return nil
	})
	return found
}

const commit = "git add -A && git -c user.name=Test -c user.email=test@example.com commit -qm "

func TestFilesFollowTheConversation(t *testing.T) {
	onEitherWorker(t, func(t *testing.T, onFleet bool) {
		s, disk := keeping(t, onFleet)
		s.shell(`git init -q; echo one > a; echo old > gone; echo .env > .gitignore; echo secret > .env; `+commit+`first`, "")
		out := s.pinion(0, "run", "--session", "s", "--upload", ".",
			`echo two > a; rm gone; printf '#!/bin/sh\necho ran\n' > run; chmod +x run; ln -s run link; printf '\033[2J\r\n\377' > odd; `+commit+`second`)
		contains(t, out.stderr, "Uploaded", "Left out: .env")
		equal(t, "the user's file", s.read("a"), "one\n")
		s.pinion(0, "label", "s", s.leaf("s"), "two")
		s.do("s", "echo three > a; mkdir node_modules; touch node_modules/x")

		changed := s.pinion(0, "diff", "s", "--from", "two", "--json")
		equal(t, "the changes", changed.stdout, `{"path":"a","kind":"changed"}`+"\n")
		contains(t, changed.stderr, "Left out: node_modules/")
		s.shell("git apply", s.pinion(0, "diff", "s", "--to", "two").stdout)
		equal(t, "the patched folder", s.shell("cat a; ./link; ls; cat odd", ""), "two\nran\na\nlink\nodd\nrun\n\x1b[2J\r\n\xff")

		complains(t, s.pinion(1, "checkout", "s", "."), "is not empty")
		contains(t, s.pinion(0, "checkout", "s", "out/now").stderr, "Wrote", "Left out: node_modules/")
		equal(t, "the checkout", s.shell("cd out/now; cat a; git status --short", ""), "three\n M a\n")

		contains(t, s.pinion(0, "fork", "s", "--at", "two", "--to", "fork").stderr, "files of that entry")
		contains(t, s.do("fork", "cat a; ./link; git status --short; git fsck && git log --format=%s; echo mine > a"), "two\nran\nsecond\nfirst\n")
		contains(t, s.pinion(0, "rewind", "s", "two", "--keep-files").stderr, "stay as they are")
		contains(t, s.do("s", "cat a"), "three")
		contains(t, s.pinion(0, "rewind", "s", "two").stderr, "has the files that it had there")
		contains(t, s.do("s", "cat a"), "two")
		contains(t, s.pinion(0, "show", "s").stdout, "private workspace", "pinion diff s")

		file, bare := s.pinion(0, "export", "s").stdout, s.pinion(0, "export", "s", "--no-files").stdout
		lacks(t, bare, `"type":"pack"`)
		s.pinion(0, "replay", plant(t, "whole.jsonl", file), "--verify")
		s.pinion(0, "replay", plant(t, "bare.jsonl", bare), "--verify")
		s.pinion(0, "delete", "s", "fork")
		testbed.Eventually(t, "no copy is left on disk", func() bool { return len(findFiles(disk, "odd")) == 0 })
		contains(t, s.importing(0, file, "--session", "copy").stderr, "has a private workspace")
		contains(t, s.do("copy", "cat a; ./link"), "two\nran\n")
		contains(t, s.importing(0, bare, "--session", "bare").stderr, "the copy has none")
		out = s.pinion(1, "diff", "bare")
		complains(t, out, "has no private workspace", "--upload")
		lacks(t, out.stderr, "Waiting")
	})
}

func (s *site) leaf(id string) string {
	entries := records[struct{ ID string }](s.t, s.pinion(0, "show", id, "--json").stdout)
	return entries[len(entries)-1].ID
}

const (
	makeScript = `printf '#!/bin/sh\necho ran\n' > run; chmod +x run; ln -s run link`
	hang       = "touch unsettled; sleep 300"
)

func awaitHang(t *testing.T, disk string) {
	testbed.Eventually(t, "the command runs", func() bool { return len(findFiles(disk, "unsettled")) > 0 })
}

func TestResumeAfterAKillHasTheSettledFiles(t *testing.T) {
	begin(t)
	s, disk := keeping(t, false)
	s.do("s", makeScript, "--upload", ".")
	run := s.start("run", "--session", "s", hang)
	awaitHang(t, disk)
	run.Kill()
	contains(t, s.pinion(0, "resume", "s").stdout, "interrupted", "gone or partly kept")
	contains(t, s.do("s", "./link; ls; echo end"), "ran\nlink\nrun\nend")
}

func TestFilesOutliveTheirWorkerAndItsDisk(t *testing.T) {
	begin(t)
	s, disk := remote(t, obeying), t.TempDir()
	s.launch("nats-server", "llmgateway")
	s.service("orchestrator", "--heartbeat", "200ms", "--silence", "2s").Await("ready")
	first := testbed.Start(t, testbed.Command{
		Path: testbed.Program(t, "toolworker"), Args: []string{"--nats", s.url, "--workspaces", disk, "--heartbeat", "200ms"},
	})
	first.Await("ready")
	s.do("s", makeScript)
	run := s.start("run", "--session", "s", hang)
	awaitHang(t, disk)
	first.Kill()
	must(t, os.RemoveAll(disk))
	contains(t, finish(t, run, 0).stdout, "gone or partly kept")

	s.service("toolworker").Await("ready")
	run = s.start("run", "--session", "s", "./link; ls; echo end")
	run.Await("--workspaces DIR")
	contains(t, s.pinion(0, "explain", "s").stdout, "private workspace", "Start one with: toolworker --pool default --workspaces DIR")
	s.keeper(t.TempDir())
	contains(t, finish(t, run, 0).stdout, "ran\nlink\nrun\nend")
}

func TestSessionsSeeOnlyTheirOwnFilesAndSkills(t *testing.T) {
	onEitherWorker(t, func(t *testing.T, onFleet bool) {
		s, disk := keeping(t, onFleet)
		s.shell(`echo Mind the walrus. > AGENTS.md; echo classified > secret; mkdir -p .agents/skills/tides
printf -- '---\nname: tides\ndescription: Knows the tides.\n---\nHigh at noon.\n' > .agents/skills/tides/SKILL.md`, "")
		contains(t, s.do("a", "read secret", "--upload", "."), "classified")
		system := llm.SystemPrompt(s.request(0))
		contains(t, system, "Mind the walrus.", "Knows the tides.")
		skill := findFiles(disk, "SKILL.md")[0]
		contains(t, system, strings.TrimPrefix(skill, filepath.Dir(findFiles(disk, "secret")[0])+"/"))
		contains(t, s.do("a", "read "+skill), "High at noon.")

		secret, asked := findFiles(disk, "secret")[0], len(s.provider.Requests())
		lacks(t, s.do("b", "cat "+secret+"; echo x > "+secret, "--upload", t.TempDir())+s.do("b", "read "+secret), "classified")
		lacks(t, llm.SystemPrompt(s.request(asked)), "walrus", "tides")
		contains(t, s.do("a", "cat "+secret), "classified")
		s.pinion(0, "run", "--session", "a", "--skill", "tides", "go")
		contains(t, strings.Join(outline(s.stored("a")), "\n"), "High at noon.\n")
	})
}

func TestDiffDoesNotRemoveAFileThatHasOutgrownTheLimit(t *testing.T) {
	begin(t)
	s, _ := keeping(t, false)
	s.write("data", "small")
	s.do("s", "seq 9999 > data", "--upload", ".", "--max-file-size", "1K")
	out := s.pinion(0, "diff", "s")
	equal(t, "the patch", out.stdout, "")
	contains(t, out.stderr, "Left out: data")
}

func TestCheckoutNamesTheHooksAndSettingsOfGitThatTheSessionWrote(t *testing.T) {
	begin(t)
	s, _ := keeping(t, false)
	s.shell("git init -q; mkdir -p .git/hooks; echo true > .git/hooks/pre-push; touch a; "+commit+"first", "")
	s.do("s", "git branch config; touch config; "+commit+"second", "--upload", ".")
	lacks(t, s.pinion(0, "checkout", "s", "plain").stderr, "git")
	s.do("s", "git init -q inner; mkdir -p inner/.git/hooks other; echo true > inner/.git/hooks/post-checkout; echo gitdir: .. > other/.git")
	contains(t, s.pinion(0, "checkout", "s", "hooked").stderr, "before you run git there: inner/.git/config, inner/.git/hooks/post-checkout, other/.git.")
}

func TestExplainNamesTheWaitsForAPrivateWorkspace(t *testing.T) {
	begin(t)
	s, disk := remote(t, obeying), t.TempDir()
	s.launch("nats-server", "orchestrator", "llmgateway")
	s.keeper(disk, "--slots", "1")
	s.keeper(t.TempDir(), "--pool", "gpu")
	holds := s.start("run", "--session", "s", "touch unsettled; until [ -e gate ]; do sleep 0.02; done; echo settled > a")
	awaitHang(t, disk)
	queued := s.start("run", "--session", "other", "true")
	moves := s.start("run", "--session", "s", "--lane", "side", "--pool", "gpu", "cat a")
	moves.Await("have to move")
	contains(t, s.pinion(0, "explain", "s", "--lane", "side").stdout, "is waiting", "have to move to another worker", "it starts when they have ended")
	s.explained("other", waits(explain.WorkersBusy), "has a free slot", "another would not help it")

	must(t, os.WriteFile(filepath.Join(disk, "s", "files", "gate"), nil, 0o644))
	finish(t, holds, 0)
	finish(t, queued, 0)
	contains(t, finish(t, moves, 0).stdout, "settled")
}

func TestMistakesWithPrivateWorkspaces(t *testing.T) {
	begin(t)
	s, _ := keeping(t, false)
	s.write("file", "mine")
	complains(t, s.pinion(2, "run", "--upload", "file", "true"), "not a folder")
	complains(t, s.pinion(2, "run", "--upload", ".", "--workspace", ".", "true"), "give one of them")
	complains(t, s.pinion(2, "run", "--upload", ".", "--max-file-size", "9", "true"), "unit")
	complains(t, s.pinion(1, "diff", "typo"), "typo not found")
	s.do("s", "true", "--upload", ".")
	complains(t, s.pinion(2, "run", "--session", "s", "--upload", ".", "true"), "has its files already")
	complains(t, s.pinion(2, "run", "--session", "s", "--workspace", ".", "true"), "pinion checkout s")
	complains(t, s.pinion(2, "diff", "s", "--from", ""), "--from is empty")
	out := s.pinion(1, "checkout", "s", "out", "--at", "typo")
	complains(t, out, "no such entry", "pinion tree s")
	lacks(t, out.stderr, "Waiting")
	complains(t, s.pinion(1, "checkout", "s", "file"), "not a directory")
	equal(t, "the user's folder", s.shell("ls; cat file", ""), "file\nmine")

	worker := func(status int, env []string, args ...string) printed {
		return finish(t, testbed.Start(t, testbed.Command{
			Path: testbed.Program(t, "toolworker"), Args: append(args, "--nats", "nats://127.0.0.1:"+reservePort(t)), Env: env,
		}), status)
	}
	contains(t, worker(2, []string{"PINION_WORKSPACE=" + t.TempDir(), "PINION_WORKSPACES=" + t.TempDir()}).stderr, "give one of them")
	contains(t, worker(2, nil, "--workspaces", s.workspace).stderr, "empty")
	equal(t, "the user's folder", s.shell("ls -A", ""), "file\n")
}
