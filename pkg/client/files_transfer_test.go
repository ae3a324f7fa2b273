//go:build unix

package client_test

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/memory"
)

func (f *fleet) export(id string) string {
	var file bytes.Buffer
	f.must(harness.Export(f.ctx, f.Store(), id, &file))
	return file.String()
}

func TestImportHasFilesOfItsOwn(t *testing.T) {
	f := keepingFleet(t)
	f.keeper(f.disk())
	f.do(f.Session("s"), "bash echo one > a")
	first := f.status(f.Session("s")).Leaf
	f.do(f.Session("s"), "bash echo two > a")
	file := f.export("s")
	_, err := harness.Import(f.ctx, f.Store(), "copy", strings.NewReader(file), harness.Settings{})
	f.must(errors.Join(err, harness.Delete(f.ctx, f.Store(), "s")))
	if again := f.export("copy"); again != strings.Replace(file, `"session":"s"`, `"session":"copy"`, 1) {
		t.Error("the copy exports other lines")
	}
	f.want(f.Session("copy"), "look cat a", "two")
	f.must(f.Session("copy").Rewind(f.ctx, first))
	f.want(f.Session("copy"), "look cat a", "one")
}

// The store has every pack all along, for the original.
func TestImportTakesNoPackOnTrust(t *testing.T) {
	f := keepingFleet(t)
	f.keeper(f.disk())
	f.do(f.Session("s"), "bash echo one > a")
	f.do(f.Session("s"), "bash echo two > b")
	file := f.export("s")
	_, before, _ := f.bucket()
	ids := regexp.MustCompile(`"pack":\{"id":"(\w+)"`).FindAllStringSubmatch(file, -1)
	if len(ids) != 2 {
		t.Fatalf("the export has %d packs, want 2", len(ids))
	}
	for cause, bad := range map[string]string{
		"is missing": strings.Replace(file, ids[1][0], `"pack":{"id":"other"`, 1),
		"pack":       strings.NewReplacer(ids[0][0], ids[1][0], ids[1][0], ids[0][0]).Replace(file),
	} {
		_, err := harness.Import(f.ctx, f.Store(), "copy", strings.NewReader(bad), harness.Settings{})
		if !errors.Is(err, harness.ErrBadFile) || !strings.Contains(err.Error(), cause) {
			t.Errorf("import: %v, want a bad file and %q", err, cause)
		}
	}
	if _, after, _ := f.bucket(); len(after) != len(before) {
		t.Errorf("the bucket has %d objects, want %d", len(after), len(before))
	}
	if _, err := f.Session("copy").Status(f.ctx); !errors.Is(err, harness.ErrNotFound) {
		t.Errorf("the copy: %v, want none", err)
	}
}

func TestCopyWithoutPacksNamesNoSnapshot(t *testing.T) {
	f := keepingFleet(t)
	f.keeper(f.disk())
	f.do(f.Session("s"), "bash echo one > a")
	var bare bytes.Buffer
	f.must(harness.ExportWithoutFiles(f.ctx, f.Store(), "s", &bare))
	for store, file := range map[session.Store]string{f.Store(): bare.String(), new(memory.Store): f.export("s")} {
		imported, err := harness.Import(f.ctx, store, "copy", strings.NewReader(file), harness.Settings{})
		f.must(err)
		log := session.New(store, "copy")
		f.must(log.CatchUp(f.ctx, nil))
		if !imported.WithoutFiles || log.Registers["files"] != nil || slices.ContainsFunc(log.Entries(), func(e session.Entry) bool { return e.Files != nil }) {
			t.Errorf("the copy in a %T still speaks of files", store)
		}
	}
}
