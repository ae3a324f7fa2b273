package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/schema"
	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

var billing = client.Durable{Name: "billing"}

func TestConsumeGoesOnAfterEveryEventAndEveryError(t *testing.T) {
	t.Parallel()
	f, ids := newFleet(t, getting, returning("value")), []string{"a", "b"}
	var runs sync.WaitGroup
	for _, id := range ids {
		runs.Go(func() { f.ask(id) })
	}
	runs.Wait()

	// Each reader handles one event and fails on the next, and a name of its own stops cleanly after each.
	refusal, total := errors.New("the database is away"), len(f.stored("a"))+len(f.stored("b"))
	var failing, stopping []client.Update
	runs.Go(func() {
		for len(failing) < total-1 {
			had := len(failing)
			err := f.Consume(f.ctx, client.Durable{Name: "failing"}, func(e client.Delivery) error {
				if len(failing) > had {
					return refusal
				}
				failing = append(failing, client.Update{Event: e.Event})
				return nil
			})
			if !errors.Is(err, refusal) {
				t.Errorf("Consume returns %v, want the handler's error", err)
				return
			}
		}
	})
	defer runs.Wait()
	for range total {
		stopping = append(stopping, f.consume(billing, 1)...)
	}
	runs.Wait()
	f.wantStored(stopping, ids...)
	f.wantStored(append(failing, f.consume(client.Durable{Name: "failing"}, 1)...), ids...)
}

func TestConsumeKeepsItsPlaceThroughAPanicAndSaysWhenItCannot(t *testing.T) {
	t.Parallel()
	f := servicelessFleet(t)
	f.warn("s")
	func() {
		defer func() {
			if p := recover(); p != "a bug" {
				t.Errorf("Consume panics with %v, want the handler's panic", p)
			}
		}()
		f.consumeUntil(billing, func(e client.Delivery) bool {
			if e.Sequence == 2 {
				panic("a bug")
			}
			return false
		})
	}()
	if next := f.consume(billing, 1)[0]; next.Sequence != 2 {
		t.Errorf("event %d follows the panic, want the one that was in hand", next.Sequence)
	}

	ctx, stop := context.WithCancel(f.ctx)
	defer stop()
	err := f.Consume(ctx, billing, func(client.Delivery) error {
		defer stop()
		return wire.New(f.dial()).JS.DeleteStream(f.ctx, "PINION_READERS")
	})
	if !errors.Is(err, client.ErrPlaceNotStored) {
		t.Errorf("a stop without a store gives %v, want ErrPlaceNotStored", err)
	}
}

func TestConsumeFiltersAndSaysWhoseSessionItIs(t *testing.T) {
	t.Parallel()
	f := newFleet(t, getting, returning(strings.Repeat("large ", 200_000)))
	run := func(plan string) {
		cmd := prompt("go")
		cmd.Settings.ContextWindow, cmd.Identity = new(10_000_000), session.Identity{User: "u1", Labels: map[string]string{"plan": plan}}
		_, err := harness.Answer(f.Session("s").Run(f.ctx, cmd))
		f.must(err)
	}
	run("free")
	ends := client.Durable{Name: "ends", Types: []events.Type{events.TurnEnd, events.AgentEnd}, From: client.FromNow}
	first := f.consumer(ends, func(e client.Delivery) error { return fmt.Errorf("%s is from before the name", e.ID()) })
	f.awaitDurable("ends", readers(1))
	first.stop()
	f.must(first.wait())
	run("team")
	run("team")
	run("free")

	var got []string
	stored := f.stored("s")
	ends.Types = []events.Type{events.AgentEnd, events.TurnEnd, events.AgentEnd}
	f.consumeUntil(ends, func(e client.Delivery) bool {
		if encoded(t, &e.Event) != stored[e.Sequence-1] {
			t.Errorf("event %s is not whole", e.ID())
		}
		line, err := e.CloudEvent()
		f.must(err)
		var parsed struct {
			Data struct{ Identity session.Identity }
		}
		f.must(errors.Join(schema.CheckEvent(line), json.Unmarshal(line, &parsed)))
		if !reflect.DeepEqual(parsed.Data.Identity, e.Identity) {
			t.Errorf("the JSON has %+v, want %+v", parsed.Data.Identity, e.Identity)
		}
		if e.Type != events.TurnEnd {
			got = append(got, fmt.Sprint(e.Type, " ", e.Identity.User, " ", e.Identity.Labels["plan"]))
		}
		return len(got) == 3
	})
	if got, want := strings.Join(got, ", "), "agent_end u1 team, agent_end u1 team, agent_end u1 free"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestReadersShareANameAndNoneOvertakesASlowOne(t *testing.T) {
	t.Parallel()
	f, all := servicelessFleet(t), &tally{by: map[string]int{}}
	var ids []string
	for i := range 2 * shard.Count {
		ids = append(ids, fmt.Sprint("s", i))
	}
	// The first session is then in the shard that a reader would give up first.
	slices.SortFunc(ids, func(a, b string) int { return shard.Of(a) - shard.Of(b) })
	for _, id := range ids {
		f.warn(id)
	}
	stuck, release := make(chan struct{}), make(chan struct{})
	free := sync.OnceFunc(func() { close(release) })
	defer free()
	slow := f.consumer(billing, func(e client.Delivery) error {
		if e.Session == ids[0] && e.Sequence == 2 {
			close(stuck)
			<-release
		}
		return all.handler("slow")(e)
	})
	<-stuck
	// The slow one is told to stop, and keeps its event for longer than a dead one would keep its share.
	slow.stop()
	f.warn(ids[0])
	second, third := f.consumer(billing, all.handler("second")), f.consumer(billing, all.handler("third"))
	testbed.Eventually(t, "those who join have shares", func() bool { return all.count("second") > 0 && all.count("third") > 0 })
	conn, began := wire.New(f.dial()), time.Now()
	testbed.Eventually(t, "the others have had time to find it dead", func() bool {
		stored, _ := conn.Roster(f.ctx, billing.Name)
		return stored != nil && stored.Time.Sub(began) > 6*time.Second
	})
	free()
	f.must(slow.wait())

	// Shares move while commits come.
	for i, id := range ids {
		if f.warn(id); i == len(ids)/2 {
			second.stop()
			f.consumer(billing, all.handler("fourth"))
		}
	}
	f.must(second.wait())
	f.warn("last")
	f.awaitDurable(billing.Name, func(s client.DurableStatus) bool { return s.Readers == 2 && s.Backlog == 0 })
	third.stop()
	f.must(third.wait())
	all.mu.Lock()
	defer all.mu.Unlock()
	f.wantStored(all.updates, ids...)
}

func TestConsumePassesOverDamagedAndDeletedSessionsButNoNewerFormat(t *testing.T) {
	t.Parallel()
	f := newFleet(t, getting, returning("value"))
	var notices []string
	f.Notice = func(sentence string) { notices = append(notices, sentence) }
	f.ask("deleted")
	f.consume(billing, 2)
	f.must(harness.Delete(f.ctx, f.Store(), "deleted"))
	f.ask("deleted")
	f.warn("damaged")
	f.plant("damaged", []byte("garbage"))
	f.plant("damaged", nil)
	f.plant("empty", nil)
	f.warn("sound")
	f.wantStored(f.consume(billing, len(f.stored("deleted"))+6), "deleted", "sound")
	if len(notices) != 2 || !strings.Contains(notices[0], "session damaged") {
		t.Errorf("notices = %q, want one for each damaged session", notices)
	}

	// By its first event the reader has the records of this deletion in hand, but not what went before them.
	f.warn("sound")
	f.ask("deleted")
	f.warn("last")
	notices = nil
	f.consumeUntil(billing, func(e client.Delivery) bool {
		if e.Session == "sound" && e.Sequence == 4 {
			f.must(harness.Delete(f.ctx, f.Store(), "deleted"))
		}
		return e.Session == "last" && e.Sequence == 3
	})
	if len(notices) > 0 {
		t.Errorf("a deletion brought the notices %q", notices)
	}

	f.plant("sound", newerRecord)
	f.warn("last")
	for range 2 {
		err := f.Consume(f.ctx, billing, func(e client.Delivery) error { return fmt.Errorf("got to %s", e.ID()) })
		if !errors.Is(err, session.ErrNewerFormat) || !strings.Contains(err.Error(), "session sound") {
			t.Errorf("error = %v, want ErrNewerFormat with its session", err)
		}
	}
}

func TestDurableNamesAreListedAndRemoved(t *testing.T) {
	t.Parallel()
	f := servicelessFleet(t)
	for _, id := range []string{"a", "b", "c"} {
		f.warn(id)
	}
	f.consume(billing, 3)
	status := f.awaitDurable("billing", readers(0))
	if status.Backlog != 2 || status.Oldest.IsZero() {
		t.Errorf("status = %+v, want a backlog of two commits", status)
	}
	heir := client.Durable{Name: "heir", Types: []events.Type{events.Warning}, From: status.Cursor}
	f.wantStored(f.consume(heir, 6), "b", "c")

	reading := f.consumer(billing, func(client.Delivery) error { return nil })
	f.awaitDurable("billing", func(s client.DurableStatus) bool { return s.Readers == 1 && s.Backlog == 0 })
	if err := f.RemoveDurable(f.ctx, "billing"); err == nil {
		t.Error("a name was removed under its reader")
	}
	f.must(wire.New(f.dial()).DropRoster(f.ctx, "billing"))
	if err := reading.wait(); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("the reader of a lost name ends with %v", err)
	}
	f.must(f.RemoveDurable(f.ctx, "heir"))
	if err := f.RemoveDurable(f.ctx, "heir"); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("a second removal gives %v", err)
	}
	f.must(wire.New(f.dial()).ReplaceRoster(f.ctx, "spoilt", 0, []byte("garbage")))
	if list, err := f.Durables(f.ctx); err != nil || len(list) != 1 || list[0].Problem == "" {
		t.Errorf("list = %+v, %v; want only the name that cannot be read", list, err)
	}
	f.must(f.RemoveDurable(f.ctx, "spoilt"))
	f.wantStored(f.consume(billing, 9), "a", "b", "c")
}

func TestConsumeRefuses(t *testing.T) {
	t.Parallel()
	f := servicelessFleet(t)
	f.warn("s")
	backup, err := f.Store().Last(f.ctx, "s")
	f.must(err)
	f.warn("s")
	f.consume(billing, 6)
	f.rollBack("s", backup)
	var tries sync.WaitGroup
	defer tries.Wait()
	for want, d := range map[string]client.Durable{
		"1 to 128 letters":       {Name: "a.*"},
		`the type "agent_ned"`:   {Name: "new", Types: []events.Type{"agent_ned"}},
		"never stored":           {Name: "new", Types: []events.Type{events.MessageUpdate}},
		"not from a watch":       {Name: "new", From: "yesterday"},
		"it began with (all)":    {Name: "billing", Types: []events.Type{events.AgentEnd}},
		"as after a restore; re": billing,
	} {
		tries.Go(func() {
			err := f.Consume(f.ctx, d, func(e client.Delivery) error { return fmt.Errorf("got %s", e.ID()) })
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%+v gives %v, want %q", d, err, want)
			}
		})
	}
}
