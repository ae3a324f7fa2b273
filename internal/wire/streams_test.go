package wire_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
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

func TestSetUpMakesAMissingPartOnlyWhileTheLogIsEmpty(t *testing.T) {
	c := setUp(t)
	must(t, c.JS.DeleteStream(t.Context(), "PINION_LOG_3"))
	must(t, c.SetUp(t.Context(), 0))
	_, err := c.JS.Publish(t.Context(), wire.LogSubject("a"), nil)
	must(t, err)
	must(t, c.JS.DeleteStream(t.Context(), "PINION_LOG_3"))
	if err := c.SetUp(t.Context(), 0); !errors.Is(err, wire.ErrLayout) || !strings.Contains(err.Error(), "lacks its stream PINION_LOG_3") {
		t.Errorf("error = %v, want it to name the missing part", err)
	}
}

func TestSetUpNamesAStreamThatHasItsSubjects(t *testing.T) {
	c := connect(t, testbed.Server(t))
	_, err := c.JS.CreateStream(t.Context(), jetstream.StreamConfig{Name: "OTHER", Subjects: []string{wire.LogSubjects}})
	must(t, err)
	if err := c.SetUp(t.Context(), 0); !errors.Is(err, wire.ErrLayout) || !strings.Contains(err.Error(), "stream OTHER has") {
		t.Errorf("error = %v, want it to name the other stream", err)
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

// An existing stream keeps its subjects, so the parts can never change either.
func TestSubjectsOfThePartsAreFixed(t *testing.T) {
	c := setUp(t)
	for subject, want := range map[string]string{
		"agent.log.0.s": "PINION_LOG_0", "agent.log.15.s": "PINION_LOG_0", "agent.log.16.s": "PINION_LOG_1", "agent.log.31.s": "PINION_LOG_1",
		"agent.log.32.s": "PINION_LOG_2", "agent.log.47.s": "PINION_LOG_2", "agent.log.48.s": "PINION_LOG_3", "agent.log.63.s": "PINION_LOG_3",
		"agent.claims.0.s.1-a": "PINION_CLAIMS_0", "agent.claims.3.s.1-a": "PINION_CLAIMS_3",
	} {
		if got, err := c.JS.StreamNameBySubject(t.Context(), subject); got != want {
			t.Errorf("%s is in %q (%v), want %s", subject, got, err, want)
		}
	}
}
