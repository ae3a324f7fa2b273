package orchestrator

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/testbed"
)

// A lease is still held after its release, while its session's notices are removed.
func TestReleasedLeaseDoesNotKeepOthersFromBeingRenewed(t *testing.T) {
	const wakes = 40
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	nc := testbed.Dial(t, testbed.Server(t).ClientURL())
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	js, err := jetstream.New(nc)
	must(err)
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "wakes", Storage: jetstream.MemoryStorage})
	must(err)
	consumer, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "owners", AckWait: time.Hour})
	must(err)

	var all leases
	unrenewed := map[string]bool{}
	for i := range wakes {
		_, err := js.Publish(ctx, "wakes", nil)
		must(err)
		msg, err := consumer.Next(jetstream.FetchContext(ctx))
		must(err)
		all.held.Store(uint64(i), &lease{Msg: msg})
		if i%2 == 0 {
			must(msg.DoubleAck(ctx))
		} else {
			unrenewed[msg.Reply()] = true
		}
	}

	renewals, err := nc.SubscribeSync("$JS.ACK.>")
	must(err)
	go all.renew(ctx, nc, 30*time.Millisecond)
	for len(unrenewed) > 0 {
		renewal, err := renewals.NextMsgWithContext(ctx)
		if err != nil {
			t.Fatalf("%d of %d leases were never renewed: %v", len(unrenewed), wakes/2, err)
		}
		delete(unrenewed, renewal.Subject)
	}
}
