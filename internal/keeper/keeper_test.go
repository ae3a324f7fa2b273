package keeper

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/session"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, cfg Config) *Keeper {
	t.Parallel()
	conn := wire.New(testbed.Dial(t, testbed.Server(t).ClientURL()))
	must(t, conn.SetUp(t.Context(), 0))
	cfg.Dir, cfg.Log = t.TempDir(), slog.New(slog.DiscardHandler)
	k, err := New(conn, cfg)
	must(t, err)
	return k
}

// visit makes a call that may change files.
func visit(t *testing.T, k *Keeper, id string, stay uint64, settled session.Snapshot, do func(ctx context.Context, folder string)) *effect.Result {
	call := &effect.Call{Effect: effect.Ref{Session: id}, Stay: &effect.Stay{Workspace: "w", Number: stay, Settled: settled}}
	return k.Visit(t.Context(), t.Context(), call, true, func(ctx context.Context, folder string) *effect.Result {
		do(ctx, folder)
		return new(effect.Result)
	})
}

func writing(t *testing.T, name, content string) func(context.Context, string) {
	return func(_ context.Context, folder string) {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644); err != nil {
			t.Error(err)
		}
	}
}

func wanting(t *testing.T, want string) func(context.Context, string) {
	return func(_ context.Context, folder string) {
		if got := namesIn(folder); got != want {
			t.Errorf("the folder has %q, want %q", got, want)
		}
	}
}

func namesIn(dir string) string {
	var names []string
	found, _ := os.ReadDir(dir)
	for _, entry := range found {
		if entry.Name() != markFile {
			names = append(names, entry.Name())
		}
	}
	return strings.Join(names, " ")
}

var empty session.Snapshot

func TestEvictionTakesTheLongestIdleUntilTheBudgetHoldsAndLosesNothing(t *testing.T) {
	k := open(t, Config{Budget: 2_500_000, Idle: time.Hour})
	large := strings.Repeat("x", 1e6)
	var busy sync.WaitGroup
	entered, leave := make(chan struct{}), make(chan struct{})
	for _, id := range []string{"busy", "oldest", "older", "old"} {
		visit(t, k, id, 1, empty, writing(t, "a", large))
	}
	busy.Go(func() {
		visit(t, k, "busy", 1, empty, func(context.Context, string) { close(entered); <-leave })
	})
	<-entered
	if must(t, k.evict(t.Context())); namesIn(k.Dir) != "busy old older oldest" {
		t.Errorf("with none idle, what is left is %q", namesIn(k.Dir))
	}
	for i, id := range []string{"old", "older", "oldest", "busy"} {
		then := time.Now().Add(-time.Duration(2+i) * time.Hour)
		must(t, os.Chtimes(placeOf(k.Dir, id).path(noteFile), then, then))
	}
	if must(t, k.evict(t.Context())); namesIn(k.Dir) != "busy old" {
		t.Errorf("what is left is %q", namesIn(k.Dir))
	}
	close(leave)
	busy.Wait()

	// The owner has yet to hear of the first snapshot.
	if result := visit(t, k, "oldest", 1, empty, wanting(t, "a")); result.Files.Number != 2 {
		t.Errorf("after an eviction the snapshot is number %d", result.Files.Number)
	}
}

func TestLaterStayStopsTheCallsOfAnEarlierOneAndDropsTheirChanges(t *testing.T) {
	k := open(t, Config{})
	settled := *visit(t, k, "s", 1, empty, writing(t, "settled", "")).Files
	visit(t, k, "s", 1, settled, writing(t, "unsettled", ""))
	var zombie sync.WaitGroup
	entered := make(chan struct{})
	zombie.Go(func() {
		visit(t, k, "s", 1, settled, func(ctx context.Context, folder string) {
			close(entered)
			<-ctx.Done()
			writing(t, "late", "")(ctx, folder)
		})
	})
	<-entered
	visit(t, k, "s", 2, settled, wanting(t, "settled"))
	zombie.Wait()

	// Neither this process nor another on its disk lets a call of the earlier stay in.
	other, err := New(k.conn, k.Config)
	must(t, err)
	for _, k := range []*Keeper{k, other} {
		if result := visit(t, k, "s", 1, empty, func(context.Context, string) { t.Error("it ran") }); !result.Tool.IsError {
			t.Errorf("a stale call gives %+v", result)
		}
	}
	visit(t, k, "s", 2, settled, wanting(t, "settled"))
}

func TestDiskThatIsWipedUnderALivingWorkerIsNeverStoredAsEmpty(t *testing.T) {
	k := open(t, Config{})
	settled := *visit(t, k, "s", 1, empty, writing(t, "a", "")).Files
	must(t, os.RemoveAll(k.Dir))
	visit(t, k, "s", 1, settled, wanting(t, "a"))
	result := visit(t, k, "s", 1, settled, func(_ context.Context, folder string) {
		must(t, os.RemoveAll(k.Dir))
		must(t, os.MkdirAll(folder, 0o755))
	})
	if result.Files != nil || !result.Tool.IsError {
		t.Errorf("the call gives %+v", result)
	}
	visit(t, k, "s", 1, settled, wanting(t, "a"))
}

func TestCallThatWasQueuedForDaysFindsWhatWasSettledMeanwhile(t *testing.T) {
	k := open(t, Config{})
	visit(t, k, "s", 1, empty, writing(t, "a", ""))
	k.shedStays(time.Now().Add(effect.StartWithin))
	if result := visit(t, k, "s", 1, empty, wanting(t, "a")); result.Files.Number != 2 {
		t.Errorf("its snapshot is number %d, want 2", result.Files.Number)
	}
}

func TestFolderWithAUsersFilesIsRefused(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "project"), 0o755))
	if _, err := Prepare(dir); err == nil || namesIn(dir) != "project" {
		t.Errorf("Prepare gives %v, and leaves %q", err, namesIn(dir))
	}
}
