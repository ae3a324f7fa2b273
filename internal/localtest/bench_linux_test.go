package localtest

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session/natsstore"
)

// dataFolder returns one that holds session s. The server that fills it need not sync.
func dataFolder(b *testing.B, history past) string {
	dir := b.TempDir()
	s := testbed.Server(b, func(o *server.Options) { o.StoreDir = dir })
	conn := wire.New(testbed.Dial(b, s.ClientURL()))
	must(b, conn.SetUp(b.Context(), 0))
	history.copyTo(b, natsstore.New(conn.NC), "s")
	conn.NC.Close()
	s.Shutdown()
	s.WaitForShutdown()
	return dir
}

// BenchmarkResumeCommand measures the time and the peak resident memory of
// pinion run, with its embedded server, from its start to the first request.
func BenchmarkResumeCommand(b *testing.B) {
	asked, measured := make(chan time.Time), make(chan struct{})
	provider := testbed.NewProvider(b, llm.ModelFunc(func(_ context.Context, _ llm.Request, emit func(llm.Delta)) (llm.Message, error) {
		asked <- time.Now()
		<-measured
		llmtest.Stream(llmtest.Say("Here."), emit)
		return llmtest.Say("Here."), nil
	}))
	compareLengths(b, func(b *testing.B, history past) func() cost {
		command := testbed.Command{
			Path: testbed.Program(b, "pinion"), Env: provider.Env("sk-test"), Dir: b.TempDir(),
			Args: []string{"--data", dataFolder(b, history), "run", "--session", "s", "--model", "openai/scripted", "And now?"},
		}
		return func() (c cost) {
			began := time.Now()
			run := testbed.Start(b, command)
			select {
			case at := <-asked:
				c = cost{time: at.Sub(began), bytes: run.PeakMemory()}
				measured <- struct{}{}
			case <-time.After(testbed.Patience):
				b.Fatal("pinion run made no request")
			}
			if status := run.Wait(); status != 0 {
				b.Fatalf("exit status = %d", status)
			}
			return c
		}
	})
}
