package api

import (
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func streamed(events []gjson.Result) (text string) {
	for _, e := range events {
		text += e.Get("data.delta.text").String()
	}
	return text
}

func (f *front) logOf(session string) []string {
	f.t.Helper()
	return durable(f.watch("/sessions/" + session + "/events?follow=false").until(""))
}

func TestReconnectAfterEveryEventLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	fleet := newFleet(t)
	fronts := []*front{fleet.front(), fleet.front()}
	fronts[0].run("s", "call")
	fronts[0].ok("POST /sessions/s/prompt", `{"text":"hold"}`)
	fleet.awaitHeld()

	var seen []gjson.Result
	for cursor, ends, held := "", 0, true; ends < 2; {
		w := fronts[len(seen)%2].watch("/sessions/s/events?after=0", "Last-Event-ID: "+cursor)
		if held && streamed(seen) == "first half, " {
			held = false
			fleet.release <- struct{}{} // The cursor is in the middle of the reply.
		}
		e, more := w.next()
		if !more {
			t.Fatal("the stream has ended")
		}
		if seen, cursor = append(seen, e), w.cursor; e.Get("type").String() == "pinion.agent_end" {
			ends++
		} else if e.Get("data.delta.text").String() == "second half" {
			close(fleet.release)
		}
		must(t, w.body.Close())
	}
	equal(t, "durable events", durable(seen), fronts[1].logOf("s"))
	equal(t, "streamed text", streamed(seen), "first half, second half")
}

func TestWatcherBeginsWithASnapshotAndTheTextSoFar(t *testing.T) {
	t.Parallel()
	f := newFleet(t).front()
	early := f.watch("/sessions/s/events")
	equal(t, "lanes of a session that is not there", early.until("snapshot")[0].Get("data.state.lanes").Raw, "[]")
	f.ok("POST /sessions/s/prompt", `{"text":"hold"}`)
	f.awaitHeld()

	late, now := f.watch("/sessions/s/events"), f.watch("/sessions/s/events?after=now")
	seen := late.until("message_update")
	equal(t, "the snapshot's lane runs", seen[0].Get("data.state.lanes.0.running").Bool(), true)
	equal(t, "text so far", streamed(seen), "first half, ")
	equal(t, "durable events from now", durable(now.until("message_update")), nil)
	close(f.release)
	rest, all := durable(late.until("agent_end")), durable(early.until("agent_end"))
	equal(t, "the early watcher's events", all, f.logOf("s"))
	equal(t, "the late watcher's events", rest, all[seen[0].Get("after").Int():])
}

func TestNowIsFixedBeforeTheStreamBegins(t *testing.T) {
	t.Parallel()
	f := newFleet(t).front()
	f.run("s", "one")
	before := len(f.logOf("s"))
	w := f.watch("/sessions/s/events?after=now")
	_, err := w.lines.ReadString('\n')
	must(t, err)
	id, err := w.lines.ReadString('\n')
	must(t, err)
	equal(t, "the opening id", id, "id: "+strconv.Itoa(before)+"\n")
	f.run("s", "two")
	equal(t, "events", durable(w.until("agent_end")), f.logOf("s")[before:])
}

func TestEventIsWholeAtItsDataref(t *testing.T) {
	t.Parallel()
	f := newFleet(t).front()
	bare, err := f.api.Deployment.Conn().SubscribeSync("agent.events.s.main.agent_end")
	must(t, err)
	f.run("s", "large")
	msg, err := bare.NextMsgWithContext(f.ctx)
	must(t, err)
	whole := f.ok("GET "+gjson.GetBytes(msg.Data, "dataref").String(), "")
	equal(t, "id", whole.get("id"), gjson.GetBytes(msg.Data, "id").String())
	equal(t, "bytes of the reply", len(whole.get("data.message.content.0.text")), 1200<<10)
	equal(t, "by its padded sequence", f.get("/sessions/s/events/"+whole.get("sequence"), "id"), whole.get("id"))
	for _, sequence := range []string{"0", "999", "18446744073709551615"} {
		f.refused("not_found", "event "+sequence, "GET /sessions/s/events/"+sequence, "")
	}
	f.refused("bad_cursor", "before 999", "GET /sessions/s/events", "", "Last-Event-ID: 999")
	f.refused("bad_cursor", "snapshot", "GET /sessions/s/events?after=1~x", "")
	f.refused("bad_cursor", "snapshot", "GET /sessions/s/events?after=1~%0Dx.0.0", "")
}

func TestQuietStreamIsKeptAlive(t *testing.T) {
	t.Parallel()
	f := newFleet(t).front(func(s *Server, _ *http.Server) { s.keepAlive = 20 * time.Millisecond })
	w := f.watch("/sessions/s/events?after=0")
	for comments := 0; comments < 2; {
		line, err := w.lines.ReadString('\n')
		if must(t, err); strings.HasPrefix(line, ":") {
			comments++
		}
	}
}

func TestStalledReaderIsDroppedAndCatchesUp(t *testing.T) {
	t.Parallel()
	fleet, dropped := newFleet(t), make(chan struct{})
	f, impatient := fleet.front(), fleet.front(func(s *Server, web *http.Server) {
		s.stallLimit = 200 * time.Millisecond
		web.ConnState = func(conn net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				_ = conn.(*net.TCPConn).SetWriteBuffer(4 << 10) // Or the kernel could hold all the events.
			case http.StateClosed:
				close(dropped)
			}
		}
	})
	stalled := impatient.watch("/sessions/s/events?after=0")
	equal(t, "outcome", f.run("s", "large").get("result.outcome"), "completed")
	select {
	case <-dropped:
	case <-f.ctx.Done():
		t.Fatal("the reader was never dropped")
	}
	seen := durable(stalled.until(""))
	seen = append(seen, durable(f.watch("/sessions/s/events?after=0", "Last-Event-ID: "+stalled.cursor).until("agent_end"))...)
	if want := f.logOf("s"); !slices.Equal(seen, want) {
		t.Errorf("it has %d events, which are not the log's %d", len(seen), len(want))
	}
}

func TestEndOfStreamsLeavesTheRunAlone(t *testing.T) {
	t.Parallel()
	fleet := newFleet(t)
	leaving, staying := fleet.front(), fleet.front()
	w := leaving.watch("/sessions/s/events?after=0")
	var wait sync.WaitGroup
	wait.Go(func() {
		leaving.refused("unavailable", "is stopping", "POST /sessions/s/prompt?wait=true", `{"text":"hold"}`, "Idempotency-Key: k")
	})
	fleet.awaitHeld()
	leaving.api.EndStreams()
	wait.Wait()
	seen := durable(w.until(""))

	close(fleet.release)
	again := staying.ok("POST /sessions/s/prompt?wait=true", `{"text":"hold"}`, "Idempotency-Key: k")
	equal(t, "answer", again.get("result.text"), "first half, second half")
	rest := durable(staying.watch("/sessions/s/events?follow=false", "Last-Event-ID: "+w.cursor).until(""))
	equal(t, "events", append(seen, rest...), staying.logOf("s"))
}
