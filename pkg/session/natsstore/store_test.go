package natsstore_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/orchestrator"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/natsstore"
	"github.com/pinion/pinion/pkg/session/storetest"
)

// A rig has a writer and a reader, which in a cluster are on different servers.
type rig struct {
	*testing.T
	conn           *wire.Conn
	writer, reader *natsstore.Store
}

func newRig(t *testing.T, servers ...*server.Server) *rig {
	r := &rig{T: t, conn: wire.New(testbed.Dial(t, servers[0].ClientURL()))}
	r.writer, r.reader = natsstore.New(r.conn.NC), natsstore.New(testbed.Dial(t, servers[len(servers)-1].ClientURL()))
	testbed.Eventually(t, "the streams have leaders", func() bool {
		err := r.conn.SetUp(t.Context(), 0)
		for _, stream := range []string{wire.LogStream(0), wire.LogStream(1), wire.LogStream(2), wire.LogStream(3), "PINION_BLOBS", "KV_" + wire.RegistersBucket} {
			if err == nil {
				_, err = r.conn.Last(t.Context(), stream, "none")
			}
		}
		return err == nil
	})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) append(id string, after session.Position, data []byte) session.Position {
	r.Helper()
	position, err := r.writer.Append(r.Context(), id, after, data)
	r.must(err)
	return position
}

func (r *rig) read(id string, after session.Position) (records [][]byte, _ error) {
	for record, err := range r.reader.Read(r.Context(), id, after) {
		if err != nil {
			return records, err
		}
		records = append(records, record.Data)
	}
	return records, nil
}

func (r *rig) wantLog(id string, after session.Position, want ...[]byte) {
	r.Helper()
	if got, err := r.read(id, after); err != nil || !slices.EqualFunc(got, want, bytes.Equal) {
		r.Errorf("log %s after %d has %d records and the error %v; want the %d that were written", id, after, len(got), err, len(want))
	}
}

func (r *rig) reconfigureLog(change func(*jetstream.StreamConfig)) {
	for part := range shard.Parts {
		stream, err := r.conn.JS.Stream(r.Context(), wire.LogStream(part))
		r.must(err)
		change(&stream.CachedInfo().Config)
		_, err = r.conn.JS.UpdateStream(r.Context(), stream.CachedInfo().Config)
		r.must(err)
	}
}

func TestSessionsAreNotListedWithoutAPartOfTheLog(t *testing.T) {
	r := newRig(t, testbed.Server(t))
	_, err := r.writer.Append(t.Context(), "a", 0, []byte("record"))
	r.must(err)
	r.must(r.conn.JS.DeleteStream(t.Context(), wire.LogStream(0)))
	if ids, err := r.reader.Sessions(t.Context()); !errors.Is(err, wire.ErrLayout) {
		t.Errorf("Sessions = %q, %v, want ErrLayout", ids, err)
	}
}

func TestContractInACluster(t *testing.T) {
	t.Parallel()
	r := newRig(t, testbed.Cluster(t)...)
	storetest.Run(t, storetest.Backend{Store: r.writer, Reader: r.reader, Rival: r.reader})
	readsInBatches(r)
}

func TestContractOnOneServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	start := func() *server.Server { return testbed.Server(t, func(o *server.Options) { o.StoreDir = dir }) }
	first := start()
	storetest.Run(t, storetest.Backend{Store: newRig(t, first).writer, Reopen: func() session.Store {
		first.Shutdown()
		first.WaitForShutdown()
		return newRig(t, start()).writer
	}})
}

func readsInBatches(r *rig) {
	var (
		at      session.Position
		written [][]byte
	)
	// Those that just fit a message are more than one batch holds.
	for i, size := range []int{r.conn.Room() + 1, r.conn.Room(), r.conn.Room(), r.conn.Room(), r.conn.Room(), r.conn.Room()} {
		written = append(written, bytes.Repeat([]byte{byte(i)}, size))
		at = r.append("batches", at, written[i])
	}
	for i := range 600 {
		written = append(written, fmt.Append(nil, i))
		at = r.append("batches", at, fmt.Append(nil, i))
	}
	r.wantLog("batches", 0, written...)
	// A log of this length is purged, and not overwritten.
	r.must(r.writer.Trim(r.Context(), "batches", at))
	r.wantLog("batches", 0, written[len(written)-1])
}

func TestStoreWithoutStreamsIsEmpty(t *testing.T) {
	store := natsstore.New(testbed.Dial(t, testbed.Server(t).ClientURL()))
	ids, listErr := store.Sessions(t.Context())
	last, lastErr := store.Last(t.Context(), "s")
	if len(ids) > 0 || last != 0 || listErr != nil || lastErr != nil {
		t.Errorf("sessions = %q, %v and last = %d, %v; want none", ids, listErr, last, lastErr)
	}
	if _, err := store.Append(t.Context(), "s", 0, []byte("a")); !errors.Is(err, wire.ErrNoStream) {
		t.Errorf("append: error = %v, want ErrNoStream", err)
	}
}

func TestNewerLayoutIsRefused(t *testing.T) {
	r := newRig(t, testbed.Server(t))
	r.reconfigureLog(func(c *jetstream.StreamConfig) {
		if got := c.Metadata["pinion.format"]; got != "1" {
			t.Errorf("the stream's format is %q, want 1", got)
		}
		c.Metadata["pinion.format"] = "2"
	})
	_, readErr := r.read("s", 0)
	_, listErr := r.reader.Sessions(t.Context())
	_, stateErr := session.ReadState(t.Context(), r.reader, "s")
	_, startErr := orchestrator.Start(t.Context(), r.conn.NC, orchestrator.Config{})
	commitErr := session.New(r.writer, "s").Commit(t.Context(), new(session.Commit))
	for _, err := range []error{readErr, listErr, stateErr, startErr, commitErr, r.writer.Trim(t.Context(), "s", 1)} {
		if !errors.Is(err, session.ErrNewerFormat) || !strings.Contains(err.Error(), "version 2") {
			t.Errorf("error = %v, want ErrNewerFormat and the version", err)
		}
	}
}

func TestLogIsReadFromTheLeaderWhereReplicasDoNotAnswer(t *testing.T) {
	r := newRig(t, testbed.Server(t))
	r.append("s", r.append("s", 0, []byte("a")), []byte("b"))
	r.reconfigureLog(func(c *jetstream.StreamConfig) { c.AllowDirect = false })
	r.wantLog("s", 0, []byte("a"), []byte("b"))
}

func TestFullLogRefusesAndDropsNothing(t *testing.T) {
	r := newRig(t, testbed.Server(t))
	r.reconfigureLog(func(c *jetstream.StreamConfig) { c.MaxBytes = 1000 })
	at := r.append("s", 0, make([]byte, 600))
	if _, err := r.writer.Append(t.Context(), "s", at, make([]byte, 600)); !errors.Is(err, session.ErrFull) {
		t.Errorf("error = %v, want ErrFull", err)
	}
	r.wantLog("s", 0, make([]byte, 600))
}

func TestLostBlobIsDamage(t *testing.T) {
	r := newRig(t, testbed.Server(t))
	r.append("s", 0, make([]byte, 2<<20))
	blobs, err := r.conn.JS.Stream(t.Context(), "PINION_BLOBS")
	r.must(err)
	r.must(blobs.DeleteMsg(t.Context(), 2))
	if _, err := r.read("s", 0); !errors.Is(err, session.ErrDamaged) {
		t.Errorf("error = %v, want ErrDamaged", err)
	}
	// Such a session can still be deleted.
	last, err := r.writer.Last(t.Context(), "s")
	r.must(err)
	r.must(r.writer.Trim(t.Context(), "s", r.append("s", last, []byte("tombstone"))))
	r.wantLog("s", 0, []byte("tombstone"))
}
