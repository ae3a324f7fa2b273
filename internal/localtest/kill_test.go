package localtest

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session/sqlite"
	"github.com/pinion/pinion/pkg/tool"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "victim" {
		log.Fatal(beVictim(os.Args[2], os.Args[3]))
	}
	testbed.Main(m)
}

// beVictim finishes a call of push, and then stays in calls of push and look until it is killed.
func beVictim(kind, dir string) error {
	store, err := openFiles(kind, dir, sqlite.WithLease(shortLease))
	if err != nil {
		return err
	}
	act := func(ctx context.Context, args struct {
		Quick bool `json:",omitempty"`
	}) (tool.Result, error) {
		if !args.Quick {
			fmt.Println("in call", tool.CallFrom(ctx).ID)
			time.Sleep(testbed.Patience)
		}
		return tool.Text("pushed"), nil
	}
	look := tool.New("look", "Waits.", act)
	look.Replay = tool.ReplaySafe
	h, err := harness.Open(context.Background(), harness.Options{
		Store: store, Model: llmtest.Script(llmtest.Reply(llm.ToolCall("0", "push", `{"Quick":true}`)), pushAndLook),
		Settings: harness.Settings{Model: "m"}, Tools: []tool.Tool{tool.New("push", "Waits.", act), look},
	})
	if err == nil {
		_, err = harness.Answer(h.Session("s").Run(context.Background(), prompt("go")))
	}
	return fmt.Errorf("the victim was not killed: %w", err)
}

func TestProcessKilledInTheMiddleOfATool(t *testing.T) {
	if testing.Short() {
		t.Skip("starts processes")
	}
	t.Parallel()
	self, err := os.Executable()
	must(t, err)
	for _, kind := range []string{"jsonl", "sqlite"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			victim := testbed.Start(t, testbed.Command{Path: self, Args: []string{"victim", kind, dir}})
			victim.Await("in call 1")
			victim.Await("in call 2")
			victim.Kill()

			store, err := openFiles(kind, dir)
			must(t, err)
			t.Cleanup(func() { must(t, store.Close()) })
			push, look := newGate("push", tool.ReplayNever), newGate("look", tool.ReplaySafe)
			close(push.opened)
			close(look.opened)
			lane := open(t, harness.Options{Store: store, Model: llmtest.Script(llmtest.Say("done")), Tools: []tool.Tool{push.tool, look.tool}}).Session("s")
			wantAnswer(t, lane, prompt("go"), "done")
			wantTexts(t, lane, "go", "", "pushed", "", "interrupted", "passed", "done")
			if len(push.started) != 0 {
				t.Error("push started again")
			}
		})
	}
}
