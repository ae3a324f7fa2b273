package wire_test

import (
	"testing"

	"github.com/pinion/pinion/internal/wire"
)

func TestBatchComesOnceAndAsTheLeaderHasIt(t *testing.T) {
	c, subject := setUp(t), wire.LogSubject("s")
	for range 10 {
		_, err := c.JS.Publish(t.Context(), subject, []byte("commit"))
		must(t, err)
	}
	before := c.NC.Stats().InMsgs
	batch, err := c.Following(t.Context(), wire.LogStreamOf("s"), wire.LogSubjects, 2)
	must(t, err)
	if received := c.NC.Stats().InMsgs - before; len(batch) != 8 || received != 9 {
		t.Fatalf("a batch of %d took %d messages, want 8 and one that ends it", len(batch), received)
	}
	want, err := c.LastCommit(t.Context(), "s")
	must(t, err)
	if got := batch[7]; got.Sequence != want.Sequence || got.Subject != subject || !got.Time.Equal(want.Time) || string(got.Data) != "commit" {
		t.Errorf("the last message is %+v, want %+v", got, want)
	}
}
