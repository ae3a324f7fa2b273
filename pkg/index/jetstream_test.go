package index_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/natsstore"
)

// A natsLog is a server with Pinion's streams.
type natsLog struct {
	server *server.Server
	dir    string
	conn   *wire.Conn
	store  *natsstore.Store
}

func newLog(t *testing.T) *natsLog { return logIn(t, t.TempDir()) }

func logIn(t *testing.T, dir string) *natsLog {
	l := &natsLog{dir: dir, server: testbed.Server(t, func(o *server.Options) { o.StoreDir = dir })}
	nc := testbed.Dial(t, l.server.ClientURL())
	l.conn, l.store = wire.New(nc), natsstore.New(nc)
	must(t, l.conn.SetUp(t.Context(), 0))
	return l
}

func (l *natsLog) streamOf(t *testing.T, id string) jetstream.Stream {
	stream, err := l.conn.JS.Stream(t.Context(), wire.LogStreamOf(id))
	must(t, err)
	return stream
}

// backUp stops the server, copies its files, and starts it again.
func (l *natsLog) backUp(t *testing.T) (copied string) {
	l.server.Shutdown()
	l.server.WaitForShutdown()
	copied = filepath.Join(t.TempDir(), "backup")
	must(t, os.CopyFS(copied, os.DirFS(l.dir)))
	*l = *logIn(t, l.dir)
	return copied
}

type watchedFeed struct {
	watchedStore
	feed session.ChangeFeed
}

func (w *watchedFeed) Changes(ctx context.Context, cursor string) (session.Changes, error) {
	return w.feed.Changes(ctx, cursor)
}

func TestOnlyLogsThatChangedAreRead(t *testing.T) {
	t.Parallel()
	l := newLog(t)
	s := newShelf(t, l.store)
	for i := range 20 {
		s.say(fmt.Sprint("s", i), "apple")
	}
	s.list()
	wantReads := func(after string, sessions int, most int64) {
		t.Helper()
		watched := &watchedFeed{watchedStore{Store: l.store}, l.store}
		s.Store = watched
		if list := s.list(); len(list) != sessions || watched.records.Load() > most {
			t.Errorf("after %s, %d records were read to list %d sessions; want at most %d, and %d", after, watched.records.Load(), len(list), most, sessions)
		}
		s.Store = l.store
	}
	wantReads("nothing", 20, 0)
	l.backUp(t)
	wantReads("a restart", 20, 0)
	s.say("s3", "pear")
	wantReads("a message", 20, 4)
	s.delete("s3")
	wantReads("the deletion of the latest", 19, 3)
	s.delete("s4")
	wantReads("the deletion of another", 18, 3)
}

func TestRestoredStreamIsNoticed(t *testing.T) {
	// The lost future has two commits, so the restored stream is shorter than it, as long, or longer.
	for _, written := range []int{0, 2, 3} {
		t.Run(fmt.Sprint(written, " commits later"), func(t *testing.T) {
			t.Parallel()
			l := newLog(t)
			s := newShelf(t, l.store)
			s.say("a", "kept")
			backup := l.backUp(t)
			s.Store = l.store
			s.say("a", "lost")
			s.say("b", "lost")
			s.wantListed("a", "b")

			s.Store = logIn(t, backup).store
			var want []string
			for i, id := range []string{"a", "b", "c"}[:written] {
				s.say(id, "later")
				want = append([]string{fmt.Sprint(id, "/e", 4+i)}, want...)
			}
			s.wantFound("lost")
			s.wantFound("kept", "a/e1")
			s.wantFound("later", want...)
		})
	}
}

func TestOperatorsChangesToTheStreamAreNoticed(t *testing.T) {
	t.Parallel()
	l := newLog(t)
	s := newShelf(t, l.store)
	for _, id := range []string{"holed", "holed", "holed", "purged", "repaired"} {
		s.say(id, "apple")
	}
	last, err := l.store.Last(t.Context(), "repaired")
	must(t, err)
	junk, err := l.store.Append(t.Context(), "repaired", last, []byte("junk"))
	must(t, err)
	_, err = l.conn.JS.Publish(t.Context(), "agent.log.0.stray", nil)
	must(t, err)
	s.wantListed("holed", "purged", "repaired!")

	must(t, l.streamOf(t, "holed").DeleteMsg(t.Context(), 2))
	must(t, l.streamOf(t, "repaired").DeleteMsg(t.Context(), uint64(junk)))
	must(t, l.streamOf(t, "purged").Purge(t.Context(), jetstream.WithPurgeSubject(wire.LogSubject("purged"))))
	s.wantListed("holed!", "repaired")

	for part := range shard.Parts {
		must(t, l.conn.JS.DeleteStream(t.Context(), wire.LogStream(part)))
	}
	s.wantListed()
	must(t, l.conn.SetUp(t.Context(), 0))
	s.say("anew", "apple")
	s.wantFound("apple", "anew/e6")
}
