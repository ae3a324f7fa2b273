package wire_test

import (
	"errors"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sync/errgroup"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
)

func TestSetUpLeavesAnOperatorsLimits(t *testing.T) {
	c := setUp(t)
	config := streamOf(t, c, wire.LogStreamOf("s")).CachedInfo().Config
	config.MaxBytes = 1 << 20
	_, err := c.JS.UpdateStream(t.Context(), config)
	must(t, err)
	must(t, c.SetUp(t.Context(), 0))
	if got := streamOf(t, c, wire.LogStreamOf("s")).CachedInfo().Config.MaxBytes; got != config.MaxBytes {
		t.Errorf("the limit is %d, want %d", got, config.MaxBytes)
	}
}

func TestOrchestratorsMaySetUpAtOnce(t *testing.T) {
	t.Parallel()
	s := testbed.Server(t)
	var group errgroup.Group
	for range 4 {
		c := connect(t, s)
		group.Go(func() error { return c.SetUp(t.Context(), 0) })
	}
	must(t, group.Wait())
}

func TestServerWithoutJetStreamIsNamed(t *testing.T) {
	t.Parallel()
	c := connect(t, testbed.Server(t, func(o *server.Options) { o.JetStream = false }))
	_, readErr := c.Last(t.Context(), wire.LogStreamOf("s"), wire.LogSubject("s"))
	for _, err := range []error{c.SetUp(t.Context(), 0), readErr} {
		if !errors.Is(err, wire.ErrNoJetStream) {
			t.Errorf("error = %v, want ErrNoJetStream", err)
		}
	}
}

// Stored logs are found by their subjects, so the hash can never change. This is FNV-1a of "a", 0xe40c292c.
func TestLogSubjectIsFixed(t *testing.T) {
	if got, want := wire.LogSubject("a"), "agent.log.44.a"; got != want {
		t.Errorf("subject = %s, want %s", got, want)
	}
}
