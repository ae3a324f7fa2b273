package gateway

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/internal/catalogue"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
)

func TestDeadClientStopsTheModel(t *testing.T) {
	t.Parallel()
	model := newHalting()
	r := newRig(t, Config{Model: model, Heartbeat: heartbeat})
	nc := r.dial()
	begin(t, t.Context(), client.New(nc).Model())
	nc.Close()
	await(t, "the model stops", model.cancelled)
	r.awaitIdle()
}

func TestDeadGatewayInterruptsWithThePartialReply(t *testing.T) {
	eachTransport(t, func(t *testing.T, connect func(*rig) llm.Model) {
		r := newRig(t, Config{Model: newHalting(), Heartbeat: heartbeat})
		done := begin(t, t.Context(), connect(r))
		r.nc.Close()
		must(t, r.web.Close())
		wantEnd(t, done, firstHalf, llm.ErrorInterrupted)
	})
}

// A fault stands between a client's second turn and the gateway. It is given that turn, the
// one before and its answer, and returns the answer that the client gets, if any.
type fault func(ask func([]byte) []byte, turn, lastTurn, lastAnswer []byte) []byte

// bridge returns a connection to another server, whose messages reach r's gateway by way of f.
func bridge(r *rig, f fault) *nats.Conn {
	url, far := testbed.Server(r.T).ClientURL(), r.dial()
	near := testbed.Dial(r.T, url)
	var (
		mu                   sync.Mutex
		requests             int
		lastTurn, lastAnswer []byte
	)
	pass := func(msg *nats.Msg) {
		mu.Lock()
		defer mu.Unlock()
		ask := func(data []byte) []byte {
			if answer, err := far.RequestWithContext(r.Context(), msg.Subject, data); err == nil {
				return answer.Data
			}
			return nil
		}
		if requests++; requests == 3 { // The first opened the pipe.
			lastAnswer = f(ask, msg.Data, lastTurn, lastAnswer)
		} else {
			lastAnswer = ask(msg.Data)
		}
		if lastTurn = msg.Data; lastAnswer != nil {
			_ = msg.Respond(lastAnswer)
		}
	}
	_, err := near.Subscribe("agent.proxy.>", func(msg *nats.Msg) {
		if msg.Reply == "" {
			_ = far.Publish(msg.Subject, msg.Data)
		} else {
			go pass(msg)
		}
	})
	must(r.T, errors.Join(err, near.Flush()))
	return testbed.Dial(r.T, url)
}

func TestLostOrMisplacedMessageInterrupts(t *testing.T) {
	t.Parallel()
	type asker = func([]byte) []byte
	text := strings.Repeat(strings.Repeat("x", 999)+" ", 200) // It takes several turns.
	for name, f := range map[string]fault{
		"none":         func(ask asker, turn, _, _ []byte) []byte { return ask(turn) },
		"turn lost":    func(asker, []byte, []byte, []byte) []byte { return nil },
		"answer lost":  func(ask asker, turn, _, _ []byte) []byte { ask(turn); return nil },
		"turn doubled": func(ask asker, turn, _, _ []byte) []byte { ask(turn); return ask(turn) },
		"old turn":     func(ask asker, _, lastTurn, _ []byte) []byte { return ask(lastTurn) },
		"old answer":   func(ask asker, turn, _, lastAnswer []byte) []byte { ask(turn); return lastAnswer },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, Config{Model: llmtest.Script(llmtest.Say(text)), Heartbeat: heartbeat})
			reply, err := client.New(bridge(r, f)).Model().Stream(t.Context(), hello, nil)
			if name == "none" && (err != nil || reply.Text() != text) {
				t.Errorf("got %d bytes, %v; want the whole reply", len(reply.Text()), err)
			}
			if name != "none" && (kindOf(err) != llm.ErrorInterrupted || !strings.HasPrefix(text, reply.Text())) {
				t.Errorf("got %d bytes, %v; want a start of the reply, interrupted", len(reply.Text()), err)
			}
			r.awaitIdle()
		})
	}
}

type listing struct {
	llm.Model
	models []catalogue.Model
}

func (l listing) Usable(context.Context) []catalogue.Model { return l.models }

func TestLongListOfModelsArrivesWhole(t *testing.T) {
	t.Parallel()
	want := []catalogue.Model{{Name: "p/free", Prices: new(catalogue.Prices), Images: new(false)}}
	for i := range 1100 {
		want = append(want, catalogue.Model{Name: fmt.Sprint("p/", i, strings.Repeat("m", 1000))})
	}
	r := newRig(t, Config{Model: listing{models: want}})
	if got, err := AskModels(t.Context(), r.dial()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %d models, %v; want the gateway's %d", len(got), err, len(want))
	}
	r.awaitIdle()
}

func TestGatewayOfOneProcessServesNoProxy(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{Model: llmtest.Script(llmtest.Say("Spent.")), Route: "process-a"})
	if _, err := r.overNATS().Stream(t.Context(), hello, nil); err == nil || err.Error() != wire.ErrNoGateway.Error() || r.web != nil {
		t.Errorf("error = %v, and the HTTP server is %v; want neither proxy", err, r.web)
	}
	if _, err := AskModels(t.Context(), r.dial()); !errors.Is(err, wire.ErrNoGateway) {
		t.Errorf("AskModels: error = %v, want no gateway", err)
	}
}
