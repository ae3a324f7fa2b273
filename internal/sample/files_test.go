package sample

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/pinion/pinion/internal/gateway"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/orchestrator"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
	"github.com/pinion/pinion/pkg/worker"
)

// exportWithFiles makes a session whose workspace begins with a script and a link, and then gets a file.
func exportWithFiles(t *testing.T) []byte {
	ctx, url, quiet := t.Context(), testbed.Server(t).ClientURL(), slog.New(slog.DiscardHandler)
	keep := func(service interface{ Shutdown(context.Context) error }, err error) {
		must(t, err)
		t.Cleanup(func() { _ = service.Shutdown(ctx) }) // The context has ended by then.
	}
	write := tool.New("write", "Writes a file.", func(ctx context.Context, args struct {
		Path string `json:"path"`
	}) (tool.Result, error) {
		return tool.Text("Wrote it."), os.WriteFile(filepath.Join(tool.CallFrom(ctx).Folder, args.Path), []byte("new\n"), 0o644)
	})
	write.Files = tool.ChangesFiles
	keep(orchestrator.Start(ctx, testbed.Dial(t, url), orchestrator.Config{Log: quiet}))
	keep(gateway.Start(testbed.Dial(t, url), gateway.Config{Model: llm.ModelFunc(obey), Log: quiet}))
	keep(worker.Start(testbed.Dial(t, url), worker.Config{Tools: []tool.Tool{write}, Workspaces: &worker.Workspaces{Dir: t.TempDir()}, Log: quiet}))

	c, seed := client.New(testbed.Dial(t, url)), t.TempDir()
	must(t, errors.Join(os.WriteFile(filepath.Join(seed, "run"), []byte("#!/bin/sh\n"), 0o755), os.Symlink("run", filepath.Join(seed, "link"))))
	upload, err := c.Upload(ctx, "files", seed, client.UploadRules{})
	must(t, err)
	wantAnswer(t, c.Session("files"), harness.Command{
		Kind: harness.Prompt, Messages: []llm.Message{llm.User("write café.txt")}, Upload: &upload.Root, Settings: harness.Settings{Model: "scripted/large"},
	}, "Done: Wrote it.")
	var export bytes.Buffer
	must(t, harness.Export(ctx, c.Store(), "files", &export))
	return export.Bytes()
}

// recordFiles leaves a fork of a deleted session, which has every kind of object.
func recordFiles(t *testing.T, dir string) {
	export, store := exportWithFiles(t), openServer(t, dir).Store()
	must(t, os.WriteFile(filepath.Join(dir, "files.jsonl"), export, 0o644))
	must(t, errors.Join(
		failure(harness.Import(t.Context(), store, "source", bytes.NewReader(export), harness.Settings{})),
		failure(harness.Fork(t.Context(), store, harness.Forking{Session: "source", To: "files"})),
		harness.Delete(t.Context(), store, "source"),
	))
}

func wantFiles(t *testing.T, c *client.Client, id string) {
	ctx, dir := t.Context(), t.TempDir()
	seed, err := c.Session(id).Files(ctx, "")
	must(t, err)
	status, err := c.Session(id).Status(ctx)
	must(t, err)
	last, err := c.Session(id).Files(ctx, status.Leaf)
	must(t, err)
	diff, err := c.Diff(ctx, seed, last)
	must(t, errors.Join(err, failure(c.Checkout(ctx, *status.Files, dir))))
	if len(diff.Changes) != 1 || diff.Changes[0] != (client.Change{Path: "café.txt", Kind: "added"}) {
		t.Errorf("changes = %v, want one new file", diff.Changes)
	}
	script, err := os.ReadFile(filepath.Join(dir, "link"))
	must(t, err)
	if info, err := os.Lstat(filepath.Join(dir, "run")); err != nil || info.Mode()&0o100 == 0 || string(script) != "#!/bin/sh\n" {
		t.Errorf("the script is %q (%v), want one that can be run", script, err)
	}
}

func wantFilesToOpen(t *testing.T, dir string) {
	ctx, c := t.Context(), openServer(t, dir)
	wantFiles(t, c, "files")
	must(t, harness.Delete(ctx, c.Store(), "files"))
	if lots, err := c.Store().(session.FileStore).Lots(ctx, "source"); err != nil || len(lots) > 0 {
		t.Errorf("lots of the source = %v, %v, want none", lots, err)
	}
	export, err := os.ReadFile(filepath.Join(dir, "files.jsonl"))
	must(t, err)
	must(t, failure(harness.Import(ctx, c.Store(), "copy", bytes.NewReader(export), harness.Settings{})))
	wantFiles(t, c, "copy")
}
