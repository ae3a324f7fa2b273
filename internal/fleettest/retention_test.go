//go:build unix

package fleettest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
)

func TestRestoreIntoANewStoreDropsTheBytesOfPrunedSessions(t *testing.T) {
	parallel(t)
	f := newFleet(t, startServer(t, shippedConfig), patient)
	first := []*node{f.orchestrator().start(), f.gateway().start(), f.keeper().start()}
	for id, command := range map[string]string{"private": "printf 'canary%s' file > a", "private-kept": "echo kept > a"} {
		cmd := promptTo(id, bash(command))
		cmd.Identity.User = id
		f.result(id, cmd)
	}
	f.awaitWakes(0)
	config := filepath.Join(t.TempDir(), "config.yaml")
	f.must(os.WriteFile(config, []byte("retention: {idle: 1ms, every: 100ms, user: private}"), 0o600))
	pruner := f.orchestrator("--config", config).start()
	pruner.Await("session pruned")

	onDisk := func() []string {
		args := f.nats.nodes[0].command.Args
		return testbed.FilesWith(t, args[len(args)-1], "canary")
	}
	if streams, files := testbed.StreamsWith(t, f.admin.NC, "canary"), strings.Join(onDisk(), " "); streams != nil ||
		!strings.Contains(files, filesStream) || strings.Contains(files, "PINION_LOG") {
		t.Fatalf("after the prune the text is in the streams %q and the files %s, want it in no stream, and in the files of the packs but not the log's", streams, files)
	}
	backups := f.backUpSessions()
	for _, n := range append(first, pruner, f.nats.nodes[0]) {
		n.Kill()
	}
	f.nats = startServer(t, shippedConfig)
	f.connectVia(0)
	for _, b := range backups {
		f.restore(b)
	}
	if files := onDisk(); files != nil {
		t.Errorf("after the restore the text is in %q", files)
	}
	if kept, err := os.ReadFile(filepath.Join(f.checkOut("private-kept", f.admin.Packs(wire.Lot{})), "a")); string(kept) != "kept\n" {
		t.Errorf("the other session's file has %q (%v)", kept, err)
	}
}
