package sample

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/memory"
)

var record = flag.String("record", "", "write this release's samples to the new folder testdata/`NUMBER`")

// TestRecord checks what it writes, and keeps that only if it is asked to.
func TestRecord(t *testing.T) {
	ctx, dir, source := t.Context(), t.TempDir(), new(memory.Store)
	h, err := Open(ctx, source)
	must(t, err)
	must(t, errors.Join(Rich(ctx, h, "rich"), Waiting(ctx, h, "waiting"), h.Close(ctx)))
	var export bytes.Buffer
	must(t, harness.Export(ctx, source, "rich", &export))
	must(t, os.WriteFile(filepath.Join(dir, "export.jsonl"), export.Bytes(), 0o644))
	must(t, os.WriteFile(filepath.Join(dir, "rich.json"), describe(t, source), 0o644))

	for name, open := range stores {
		t.Run(name, func(t *testing.T) {
			store := open(t, dir)
			copyLog(t, source, store, "rich")
			copyLog(t, source, store, "waiting")
			wantWhole(t, store, dir)
		})
	}
	t.Run("files", func(t *testing.T) { recordFiles(t, dir) })
	if *record == "" || t.Failed() {
		return
	}
	packServerFolder(t, dir)
	scratch, err := filepath.Glob(filepath.Join(dir, "jsonl", ".pinion-*"))
	must(t, err)
	for _, path := range scratch {
		must(t, os.Remove(path))
	}
	release := filepath.Join("testdata", *record)
	must(t, os.Mkdir(release, 0o755))
	must(t, os.CopyFS(release, os.DirFS(dir)))
}

// packServerFolder makes one file of nats-server's many, some of which are empty folders that git would drop.
func packServerFolder(t *testing.T, dir string) {
	folder := filepath.Join(dir, serverFolder)
	file, err := os.Create(folder + ".zip")
	must(t, err)
	archive := zip.NewWriter(file)
	must(t, errors.Join(archive.AddFS(os.DirFS(folder)), archive.Close(), file.Close(), os.RemoveAll(folder)))
}

// copyLog gives every store the same commits, so that one description serves for all.
func copyLog(t *testing.T, from, to session.Store, id string) {
	var last session.Position
	for record, err := range from.Read(t.Context(), id, 0) {
		must(t, err)
		last, err = to.Append(t.Context(), id, last, record.Data)
		must(t, err)
	}
	log := session.New(to, id)
	must(t, log.CatchUp(t.Context(), nil))
	must(t, log.Checkpoint(t.Context()))
}
