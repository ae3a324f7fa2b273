package command

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/providerkey"
)

func TestProgramWithoutAGatewayLetsSectionsPassAndClosesTheirKeys(t *testing.T) {
	status, got := execute(t, `
data: &name ALIASED_KEY
providers:
  a: {key-env: PLAIN_KEY, of-a-later-release: true}
  a: {key-env: *name}
  b: {key-file: keys/b}
models: [wrong]`)
	if status != 0 {
		t.Fatalf("status %d and %q, want the sections left to a gateway", status, got)
	}
	if !providerkey.IsVariable("PLAIN_KEY") || !providerkey.IsVariable("ALIASED_KEY") {
		t.Error("a variable that holds a key is open to tools")
	}
	if files := providerkey.Files(); !slices.ContainsFunc(files, func(path string) bool { return strings.HasSuffix(path, "pinion/keys/b") }) {
		t.Errorf("key files = %q, want the one beside the config file", files)
	}
}

func TestSectionsCanComeThroughAPipe(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("has no /dev/fd")
	}
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close() //nolint:errcheck // It was only read.
	_, _ = w.WriteString("agents: {scout: }")
	_ = w.Close()
	var found []Value
	cmd := &cobra.Command{Run: func(cmd *cobra.Command, _ []string) { found = ConfigOf(cmd).Section("agents", &err).Members() }}
	cmd.SetArgs([]string{"--config", fmt.Sprint("/dev/fd/", r.Fd())})
	if status := Execute(cmd); status != 0 || err != nil || len(found) != 1 || found[0].Name != "scout" {
		t.Errorf("status %d, members %v and error %v; want the one agent", status, found, err)
	}
}
