package localtest

import (
	"context"
	"crypto/rand"
	"path/filepath"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/jsonl"
	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/session/natsstore"
	"github.com/pinion/pinion/pkg/session/sqlite"
)

// A place has one session, and is opened anew as a process that starts would.
type place struct {
	id   string
	open func(testing.TB) (store session.Store, release func())
}

// A backend prepares what its places share, and returns the way to make one.
type backend struct {
	name    string
	prepare func(testing.TB) func(testing.TB) place
}

var backends = []backend{
	{"memory", func(testing.TB) func(testing.TB) place { return inMemory }},
	{"jsonl", inFiles("jsonl")},
	{"sqlite", inFiles("sqlite")},
	{"jetstream", onJetStream},
}

func inMemory(testing.TB) place {
	store := new(memory.Store)
	return place{"s", func(testing.TB) (session.Store, func()) { return store, func() {} }}
}

type fileStore interface {
	session.Store
	Close() error
}

// shortLease is how long a killed process keeps a database.
const shortLease = time.Second

func openFiles(kind, dir string, options ...sqlite.Option) (fileStore, error) {
	if kind == "jsonl" {
		return jsonl.Open(dir)
	}
	return sqlite.Open(filepath.Join(dir, "sessions.db"), options...)
}

func inFiles(kind string) func(testing.TB) func(testing.TB) place {
	return func(testing.TB) func(testing.TB) place {
		return func(t testing.TB) place {
			dir := t.TempDir()
			return place{"s", func(t testing.TB) (session.Store, func()) {
				store, err := openFiles(kind, dir)
				must(t, err)
				return store, func() { must(t, store.Close()) }
			}}
		}
	}
}

func jetStream(t testing.TB) *wire.Conn {
	conn := wire.New(testbed.Dial(t, testbed.Server(t).ClientURL()))
	must(t, conn.SetUp(t.Context(), 0))
	return conn
}

func onJetStream(t testing.TB) func(testing.TB) place {
	conn := jetStream(t)
	return func(testing.TB) place {
		id := rand.Text()
		return place{id, func(testing.TB) (session.Store, func()) { return oneSession{natsstore.New(conn.NC), id}, func() {} }}
	}
}

// oneSession keeps the harnesses that share a server from carrying on each other's runs.
type oneSession struct {
	session.Store
	id string
}

func (s oneSession) Sessions(context.Context) ([]string, error) { return []string{s.id}, nil }
