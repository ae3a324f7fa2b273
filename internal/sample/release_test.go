package sample

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/jsonl"
	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/session/sqlite"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// serverFolder is what nats-server makes in its StoreDir.
const serverFolder = server.JetStreamStoreDir

// stores open the sample in a folder, which they may change, until the test ends.
var stores = map[string]func(t *testing.T, dir string) session.Store{
	"jsonl": func(t *testing.T, dir string) session.Store {
		store, err := jsonl.Open(filepath.Join(dir, "jsonl"))
		must(t, err)
		t.Cleanup(func() { must(t, store.Close()) })
		return store
	},
	"sqlite": func(t *testing.T, dir string) session.Store {
		store, err := sqlite.Open(filepath.Join(dir, "sessions.db"))
		must(t, err)
		t.Cleanup(func() { must(t, store.Close()) })
		return store
	},
	"jetstream": func(t *testing.T, dir string) session.Store { return openServer(t, dir).Store() },
}

func openServer(t *testing.T, dir string) *client.Client {
	// Messages are kept small, so that some commits are blobs.
	s := testbed.Server(t, func(o *server.Options) { o.StoreDir, o.MaxPayload = dir, 3<<10 })
	conn := wire.New(testbed.Dial(t, s.ClientURL()))
	must(t, conn.SetUp(t.Context(), 0))
	return client.New(conn.NC)
}

func unpack(t *testing.T, release string) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(release)))
	archive, err := zip.OpenReader(filepath.Join(release, serverFolder+".zip"))
	must(t, err)
	must(t, os.CopyFS(filepath.Join(dir, serverFolder), archive))
	must(t, archive.Close())
	return dir
}

// describe returns, as JSON, all that a reader can learn of the rich session.
func describe(t *testing.T, store session.Store) []byte {
	var (
		log  = session.New(store, "rich")
		list []events.Event
	)
	must(t, log.CatchUp(t.Context(), func(e events.Event) { list = append(list, e) }))
	// These come by way of the checkpoint.
	state, err := session.ReadState(t.Context(), store, "rich")
	must(t, err)
	lanes, err := harness.Lanes(state)
	must(t, err)
	text, err := json.MarshalIndent(map[string]any{
		"entries": log.Entries(), "usage": log.Usage(), "events": list, "lanes": lanes, "facts": state.Facts(),
	}, "", "\t")
	must(t, err)
	return text
}

// missing names the first part of want that got lacks. A later release may add fields.
func missing(place string, got, want any) string {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for key, value := range want {
			if problem := missing(place+"."+key, fields[key], value); problem != "" {
				return problem
			}
		}
	case []any:
		items, _ := got.([]any)
		if len(items) != len(want) {
			return fmt.Sprintf("%s has %d items, want %d", place, len(items), len(want))
		}
		for i := range want {
			if problem := missing(fmt.Sprintf("%s[%d]", place, i), items[i], want[i]); problem != "" {
				return problem
			}
		}
	default:
		if got != want {
			return fmt.Sprintf("%s = %v, want %v", place, got, want)
		}
	}
	return ""
}

func wantWhole(t *testing.T, store session.Store, dir string) {
	text, err := os.ReadFile(filepath.Join(dir, "rich.json"))
	must(t, err)
	var got, want any
	must(t, json.Unmarshal(text, &want))
	must(t, json.Unmarshal(describe(t, store), &got))
	if problem := missing("session", got, want); problem != "" {
		t.Error(problem)
	}
}

func wantAnswer(t *testing.T, lane *harness.Lane, cmd harness.Command, want string) {
	t.Helper()
	if reply, err := harness.Answer(lane.Run(t.Context(), cmd)); err != nil || reply.Text() != want {
		t.Errorf("answer = %q, %v, want %q", reply.Text(), err, want)
	}
}

func start(t *testing.T, store session.Store) *harness.Harness {
	h, err := Open(t.Context(), store)
	must(t, err)
	t.Cleanup(func() { _ = h.Close(t.Context()) }) // The context has ended by then.
	return h
}

func wantRichToCarryOn(t *testing.T, h *harness.Harness) {
	wantAnswer(t, h.Lane("rich", "side"), harness.Command{Kind: harness.Resume}, "Noted.")
	if reply, err := h.Session("rich").Prompt(t.Context(), "delegate write new.txt", harness.Settings{}); err != nil || reply.Text() != "Done: Done: Wrote new.txt." {
		t.Errorf("answer = %q, %v, want that of the session's agent", reply.Text(), err)
	}
}

func TestSamplesOfEveryReleaseOpenWholeAndCarryOn(t *testing.T) {
	releases, err := filepath.Glob("testdata/[0-9]*")
	if len(releases) == 0 {
		t.Fatalf("there are no samples (%v)", err)
	}
	for _, release := range releases {
		for name, open := range stores {
			t.Run(filepath.Base(release)+"/"+name, func(t *testing.T) {
				dir := unpack(t, release)
				store := open(t, dir)
				wantWhole(t, store, dir)
				h := start(t, store)
				wantRichToCarryOn(t, h)

				waiting := h.Session("waiting")
				_, err := waiting.Approve(t.Context(), "")
				must(t, err)
				testbed.Eventually(t, "the approved run ends", func() bool {
					history, err := waiting.History(t.Context())
					must(t, err)
					return history.Entries[len(history.Entries)-1].Message.Text() == "Done: Wrote later.txt."
				})
			})
		}
		t.Run(filepath.Base(release)+"/files", func(t *testing.T) { wantFilesToOpen(t, unpack(t, release)) })
		t.Run(filepath.Base(release)+"/export", func(t *testing.T) {
			dir, store := unpack(t, release), new(memory.Store)
			file, err := os.ReadFile(filepath.Join(dir, "export.jsonl"))
			must(t, err)
			_, err = harness.Import(t.Context(), store, "rich", bytes.NewReader(file), harness.Settings{})
			must(t, err)
			wantWhole(t, store, dir)
			wantRichToCarryOn(t, start(t, store))
		})
	}
}
