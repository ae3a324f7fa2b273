//go:build unix

package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/coding"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/skills"
	"github.com/pinion/pinion/pkg/tool"
	"github.com/pinion/pinion/pkg/worker"
)

// obeying calls a tool for each line of a prompt, which has its name and a script, and answers with the results.
var obeying = llm.ModelFunc(func(_ context.Context, req llm.Request, _ func(llm.Delta)) (llm.Message, error) {
	var results []string
	for _, m := range slices.Backward(req.Messages) {
		if m.Role == llm.RoleToolResult {
			results = slices.Insert(results, 0, m.Text())
			continue
		}
		if len(results) > 0 {
			return llmtest.Say(strings.Join(results, "|") + "."), nil
		}
		if len(req.Tools) == 0 {
			return llmtest.Say("A summary."), nil
		}
		if m.Text() == "system" {
			return llmtest.Say(llm.SystemPrompt(req.Messages)), nil
		}
		var calls []llm.Block
		for line := range strings.SplitSeq(m.Text(), "\n") {
			name, script, _ := strings.Cut(line, " ")
			args, _ := json.Marshal(map[string]string{"Script": script})
			calls = append(calls, llm.ToolCall("c", name, string(args)))
		}
		return llmtest.Reply(calls...), nil
	}
	return llm.Message{}, errors.New("no prompt")
})

func shell(name string, use tool.FileUse) tool.Tool {
	t := tool.New(name, "Runs a script.", func(ctx context.Context, args struct{ Script string }) (tool.Result, error) {
		cmd := exec.CommandContext(ctx, "sh", "-c", args.Script)
		cmd.Dir = tool.CallFrom(ctx).Folder
		out, err := cmd.CombinedOutput()
		return tool.Result{Content: []llm.Block{llm.Text(strings.TrimSpace(string(out)))}, IsError: err != nil}, nil
	})
	t.Files = use
	return t
}

func keepingFleet(t *testing.T) *fleet {
	t.Parallel()
	return newFleet(t, obeying)
}

// keeper starts a worker of private workspaces, and returns what stops it.
func (f *fleet) keeper(cfg worker.Workspaces) (stop func()) {
	w := f.work(worker.Config{
		Tools: []tool.Tool{shell("bash", tool.ChangesFiles), shell("look", tool.ReadsFiles)}, Workspaces: &cfg,
		Brief: func(ctx context.Context, q skills.Query) *skills.Briefing {
			env, err := coding.OpenLocal(coding.LocalConfig{Workspace: q.Folder})
			if err != nil {
				panic(err)
			}
			return env.Brief(ctx, q)
		},
	})
	testbed.Eventually(f.t, "the worker is heard", func() bool {
		names, _ := f.ToolNames(f.ctx, harness.DefaultPool)
		return slices.Contains(names, "bash")
	})
	return func() { f.must(w.Shutdown(f.ctx)) }
}

func (f *fleet) disk() worker.Workspaces { return worker.Workspaces{Dir: f.t.TempDir()} }

// do returns the results of a prompt's calls.
func (f *fleet) do(lane *client.Lane, calls ...string) string {
	f.t.Helper()
	reply, err := lane.Prompt(f.ctx, strings.Join(calls, "\n"), settings)
	f.must(err)
	return strings.TrimSuffix(reply.Text(), ".")
}

// want ignores what the model is told about a restore.
func (f *fleet) want(lane *client.Lane, call, output string) {
	f.t.Helper()
	if got, _, _ := strings.Cut(f.do(lane, call), "\n[Ahead of this call"); strings.TrimSpace(got) != output {
		f.t.Errorf("%s gives %q, want %q", call, got, output)
	}
}

func (f *fleet) status(lane *client.Lane) harness.LaneStatus {
	f.t.Helper()
	status, err := lane.Status(f.ctx)
	f.must(err)
	return status
}

func (f *fleet) fork(from, entry, to string) *client.Lane {
	f.t.Helper()
	_, err := harness.Fork(f.ctx, f.Store(), harness.Forking{Session: from, Entry: entry, To: to})
	f.must(err)
	return f.Session(to)
}

func (f *fleet) folder(files map[string]string) string {
	dir := f.t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		f.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	}
	return dir
}

// bucket is the Object Store as any NATS client sees it.
func (f *fleet) bucket() (_ jetstream.ObjectStore, objects []*jetstream.ObjectInfo, size uint64) {
	f.t.Helper()
	store, err := wire.New(f.dial()).JS.ObjectStore(f.ctx, wire.FilesBucket)
	f.must(err)
	if objects, err = store.List(f.ctx); !errors.Is(err, jetstream.ErrNoObjectsFound) {
		f.must(err)
	}
	status, err := store.Status(f.ctx)
	f.must(err)
	return store, objects, status.Size()
}
