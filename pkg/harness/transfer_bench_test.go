package harness_test

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session/memory"
)

// piFile has entries of about 1 kB, and a compaction after every hundred.
func piFile(entries int) []byte {
	file, parent := []byte(`{"type":"session","version":3}`+"\n"), ""
	for i := range entries {
		fields := fmt.Sprintf(`"type":"message","message":{"role":"user","content":%q}`, strings.Repeat("word ", 200))
		if i%100 == 99 {
			fields = fmt.Sprintf(`"type":"compaction","summary":"So far.","firstKeptEntryId":"e%d"`, i-10)
		}
		file, parent = fmt.Appendf(file, `{%s,"id":"e%d","parentId":%q}`+"\n", fields, i, parent), fmt.Sprint("e", i)
	}
	return file
}

func BenchmarkTransfer(b *testing.B) {
	for _, entries := range []int{10_000, 100_000} {
		ctx, fromPi, exported := b.Context(), piFile(entries), new(bytes.Buffer)
		importInto := func(store *memory.Store, file []byte) error {
			_, err := harness.Import(ctx, store, "s", bytes.NewReader(file), harness.Settings{})
			return err
		}
		store, forks := new(memory.Store), 0
		if err := importInto(store, fromPi); err != nil || harness.Export(ctx, store, "s", exported) != nil {
			b.Fatal("cannot prepare the session: ", err)
		}
		run := func(name string, work func() error) {
			b.Run(fmt.Sprint(name, "/", entries), func(b *testing.B) {
				for b.Loop() {
					if err := work(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		run("export", func() error { return harness.Export(ctx, store, "s", io.Discard) })
		run("import", func() error { return importInto(new(memory.Store), exported.Bytes()) })
		run("pi", func() error { return importInto(new(memory.Store), fromPi) })
		run("fork", func() error {
			forks++
			_, err := harness.Fork(ctx, store, harness.Forking{Session: "s", To: fmt.Sprint("fork", forks)})
			return err
		})
	}
}
