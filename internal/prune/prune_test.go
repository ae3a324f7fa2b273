package prune_test

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/prune"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/memory"
	"github.com/pinion/pinion/pkg/session/natsstore"
)

var running = register("op.state.main", map[string]int{"v": 1})

func TestRuleChoosesWhatMeetsAllOfIt(t *testing.T) {
	r := &rig{TB: t, store: new(memory.Store)}
	red, month := map[string]string{"team": "red"}, time.Now().Add(-30*day)
	r.plant("old", user("u-17").With(red), 31*day, "")
	r.plant("new", user("u-17"), 29*day, "")
	r.plant("nobodys", user("").With(red), 31*day, "")
	for _, id := range []string{"running", "damaged", "importing"} {
		r.plant(id, user("u-42"), 31*day, "")
	}
	r.commit("running", &session.Commit{Registers: running})
	r.commit("importing", &session.Commit{Unfinished: true})
	last, _ := r.store.Last(t.Context(), "damaged")
	_, err := r.store.Append(t.Context(), "damaged", last, []byte("garbage"))
	r.must(err)

	for want, rule := range map[string]prune.Rule{
		"damaged! nobodys old": {Before: month},
		"new old":              {Identity: user("u-17")},
		"old":                  {Before: month, Identity: user("u-17")},
		"nobodys old":          {Identity: user("").With(red)},
		"damaged! running!":    {Identity: user("u-42")},
		"":                     {Identity: user("u-42").With(red)},
	} {
		r.same(fmt.Sprintf("a dry run of %+v", rule), strings.Join(r.prune(rule, true), " "), want)
	}
	for _, rule := range []prune.Rule{{}, {Identity: session.Identity{Labels: map[string]string{"team": ""}}}} {
		if ids, err := fates(t.Context(), r.store, rule, false); err == nil {
			t.Errorf("%+v deletes %q, want an error", rule, ids)
		}
	}
	r.same("a prune of all", r.prune(prune.Rule{Before: time.Now()}, false), []string{"damaged!", "new", "nobodys", "old", "running!"})
	r.same("what stays", []bool{r.exists("old"), r.exists("running"), r.exists("importing")}, []bool{false, true, true})
}

// An overtakenStore lets something else happen just ahead of its first Append.
type overtakenStore struct {
	session.Store
	first func()
}

func (s overtakenStore) Append(ctx context.Context, id string, after session.Position, data []byte) (session.Position, error) {
	s.first()
	return s.Store.Append(ctx, id, after, data)
}

func TestSessionThatChangesOnceItIsChosenStays(t *testing.T) {
	for name, c := range map[string]struct {
		rule   prune.Rule
		change func(*rig)
	}{
		"it runs":     {prune.Rule{Identity: user("u-17")}, func(r *rig) { r.commit("s", &session.Commit{Registers: running}) }},
		"it was used": {prune.Rule{Before: time.Now().Add(-day)}, func(r *rig) { r.commit("s", new(session.Commit)) }},
		"it is another's": {prune.Rule{Identity: user("u-17")}, func(r *rig) {
			r.must(harness.Delete(r.Context(), r.store, "s"))
			r.plant("s", user("u-42"), 2*day, "")
		}},
	} {
		r, changed := &rig{TB: t, store: new(memory.Store)}, false
		r.plant("s", user("u-17"), 2*day, "")
		_, err := fates(t.Context(), overtakenStore{r.store, sync.OnceFunc(func() { c.change(r); changed = true })}, c.rule, false)
		r.must(err)
		r.same(name+", and stays", changed && r.exists("s"), true)
	}
}

// A mortal is a connection whose process dies just ahead of some write to JetStream, or message to the workers.
type mortal struct {
	net.Conn
	writes int
	die    context.CancelFunc
}

var write = regexp.MustCompile(`PUB (agent\.|\$KV|\$O|\$JS\.API\.STREAM\.(PURGE|MSG\.DELETE))`)

func (m *mortal) Dial(network, address string) (_ net.Conn, err error) {
	m.Conn, err = new(net.Dialer).DialContext(context.Background(), network, address)
	return m, err
}

func (m *mortal) Write(data []byte) (int, error) {
	if m.writes -= len(write.FindAllIndex(data, -1)); m.writes < 0 {
		m.die()
		return 0, net.ErrClosed
	}
	return m.Conn.Write(data)
}

func TestPruneThatDiesAtAnyWriteFinishesWhenRunAgain(t *testing.T) {
	const maxPayload = 64 << 10
	r := onJetStream(t, func(o *server.Options) { o.MaxPayload = maxPayload })
	r.plant("kept", user("u-42"), 2*day, "plain")
	rule, large := prune.Rule{Before: time.Now().Add(-day), Identity: user("u-17")}, "secret"+strings.Repeat(" ", maxPayload)
	for writes, survived := 0, false; !survived; writes++ {
		// The id is used again, so each round's totals join the earlier ones.
		r.plant("s", user("u-17"), 2*day, large)
		r.must(r.conn().Packs(wire.Lot{Session: "s", ID: fmt.Sprint("lot", writes)}).Put(t.Context(), "pack", []byte("secret")))
		r.queue("kept", writes)
		r.queue("s", writes)
		before := r.usage(user("u-17"))
		r.same("the input of the first day", before[0].Input, int64(writes+1))

		ctx, die := context.WithCancel(t.Context())
		_, err := fates(ctx, natsstore.New(r.dial(nats.SetCustomDialer(&mortal{writes: writes, die: die}), nats.NoReconnect())), rule, false)
		survived = err == nil
		die()
		r.same(fmt.Sprint("usage after ", writes, " writes"), r.usage(user("u-17")), before)
		if again := r.prune(rule, false); len(again) == 0 != survived || survived && writes < 10 {
			t.Fatalf("after %d writes, the error is %v, and the next prune deletes %q", writes, err, again)
		}
		r.same("usage in the end", r.usage(user("u-17")), before)
		r.same("the streams with content, which are the other session's", testbed.StreamsWith(t, r.deployment.Conn(), "secret"), []string{"KV_PINION_REGISTERS", wire.LogStreamOf("kept")})
		r.same("the streams with its call", testbed.StreamsWith(t, r.deployment.Conn(), "args of s"), []string(nil))
		r.same("the streams with the other's", testbed.StreamsWith(t, r.deployment.Conn(), "args of kept"), []string{"PINION_TOOLS"})
	}
	r.same("the other user's session", r.prune(prune.Rule{Identity: user("u-42")}, false), []string{"kept"})
	r.same("the streams with content", testbed.StreamsWith(t, r.deployment.Conn(), "secret"), []string(nil))
}

func TestPrunesAtOnceCountUsageOnce(t *testing.T) {
	r, red := onJetStream(t), user("").With(map[string]string{"team": "red"})
	for i := range 12 {
		r.plant(fmt.Sprint("s", i), user(fmt.Sprint("u", i%2)).With([]map[string]string{red.Labels, nil, nil}[i%3]), day, "secret")
	}
	all, labelled := r.usage(user("")), r.usage(red)
	var prunes sync.WaitGroup
	for range 3 {
		prunes.Go(func() {
			if _, err := fates(t.Context(), r.store, prune.Rule{Before: time.Now()}, false); err != nil {
				t.Error(err)
			}
		})
	}
	r.same("usage meanwhile", r.usage(user("")), all)
	prunes.Wait()
	r.same("usage", r.usage(user("")), all)
	r.same("usage with a label", r.usage(red), labelled)
	r.same("what is left to do", r.prune(prune.Rule{Before: time.Now()}, true), []string(nil))
	r.same("the streams with content", testbed.StreamsWith(t, r.deployment.Conn(), "secret"), []string(nil))
}

// BenchmarkPrune looks at 10,000 sessions of 12 KB, and then deletes 100 of them.
func BenchmarkPrune(b *testing.B) {
	r := onJetStream(b)
	for i := range 10_000 {
		r.plant(fmt.Sprint("s", i), user(fmt.Sprint("u", i%100)), day, strings.Repeat("word ", 2400))
	}
	for i := 0; b.Loop(); i++ {
		rule, began := prune.Rule{Identity: user(fmt.Sprint("u", i))}, time.Now()
		r.prune(rule, true)
		looking := time.Since(began)
		deleted := len(r.prune(rule, false))
		b.ReportMetric(looking.Seconds(), "s/look")
		b.ReportMetric(float64((time.Since(began)-2*looking).Milliseconds())/float64(deleted), "ms/deletion")
	}
}

func FuzzAgeIsNeverNegativeOrChanged(f *testing.F) {
	for _, seed := range []string{"30d", "65535d", "1h30m", "6m", "-1h", "0", "+0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		age, err := prune.ParseIdle(text)
		if err != nil {
			return
		}
		// Any unit will do, but a bare number has none.
		if again, err := command.ParseAge(age.String()); age < 0 || err != nil || again != age || !strings.ContainsAny(text, "dhms") {
			t.Fatalf("%q = %v, which reads as %v, %v", text, age, again, err)
		}
	})
}
