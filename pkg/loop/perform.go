package loop

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/pinion/pinion/internal/deferral"
	"github.com/pinion/pinion/internal/observe"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/tool"
)

// A job is a pending effect, with all that it needs from the Machine.
type job struct {
	effect Effect
	id     string

	request llm.Request
	tool    *tool.Tool
	callID  string
	args    json.RawMessage
	hook    func(context.Context) *Outcome
}

func (d *driver) newJob(e Effect) job {
	d.agent.mu.Lock()
	defer d.agent.mu.Unlock()
	m, j := &d.agent.machine, job{effect: e, id: d.id + "-" + strconv.Itoa(e.Number)}
	switch e.Kind {
	case Equip:
	case CallModel:
		j.request = m.Request()
	case CheckArguments, RunTool:
		call, _ := m.Call(e)
		j.tool, j.callID, j.args = findTool(d.config.Tools, call.Name), call.ID, bytes.Clone(call.Arguments)
	default:
		j.hook = m.BindHook(e, &d.config.Hooks, HookInfo{ID: j.id}, d.config.Tools)
	}
	return j
}

// perform carries out j without touching the Machine, and fills in an empty Outcome.
func (d *driver) perform(j *job, out *Outcome) {
	switch j.effect.Kind {
	case Equip:
		out.Tools, out.System = d.config.Tools, d.system
	case CallModel:
		out.Reply, out.Err = d.callModel(d.ctx, j.id, j.request)
	case CheckArguments:
		out.Args, out.Err = j.tool.Check(j.args)
	case RunTool:
		out.Result = d.callTool(j.tool, tool.Call{ID: j.callID, Key: j.id}, j.effect.Call, j.args)
	default:
		*out = *j.hook(d.ctx)
	}
}

// scope places an effect in the trace of the run.
func (d *driver) scope(effect string) observe.Scope {
	if d.config.Telemetry == nil {
		return observe.Scope{}
	}
	return observe.Scope{Reporter: d.config.Telemetry, Place: observe.PlaceOf("", d.id, d.id), Effect: effect}
}

func (d *driver) callTool(t *tool.Tool, call tool.Call, index int, args json.RawMessage) tool.Result {
	offset := 0
	scope := d.scope(call.Key)
	return scope.Invoke(d.ctx, t, call, args, func(text string) {
		d.agent.deliver(d.ctx, &events.Event{
			Type: events.ToolExecutionUpdate, ToolCallID: call.ID, ToolName: t.Name, CallIndex: index,
			EffectID: call.Key, Text: text, Offset: offset,
		})
		offset += len(text)
	})
}

func (d *driver) callModel(ctx context.Context, id string, req llm.Request) (llm.Message, error) {
	reply, err := d.askModel(ctx, id, req)
	if !deferral.Begins(&reply, err) {
		return reply, err
	}
	ask := func(ctx context.Context, req llm.Request) (llm.Message, error) { return d.askModel(ctx, id, req) }
	return awaitDeferred(ctx, ask, llm.Request{Model: req.Model, Handle: reply.Handle})
}

func (d *driver) askModel(ctx context.Context, id string, req llm.Request) (reply llm.Message, err error) {
	// A delta that comes late would be taken for part of another message.
	var stream struct {
		sync.Mutex
		closed bool
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the model call panicked: %v", p)
		} else if refusal, ok := errors.AsType[*llm.Error](err); ok && refusal == nil {
			err = errors.New("the model returned a nil *llm.Error; for success, return a plain nil")
		}
		stream.Lock()
		defer stream.Unlock()
		stream.closed = true
	}()
	if d.config.APIKey != nil {
		if req.APIKey, err = d.config.APIKey(ctx, req.Model); err != nil {
			return reply, fmt.Errorf("look up the API key: %w", err)
		}
	}
	// The run may have been aborted since the Machine asked, by a subscriber of message_start.
	if err := ctx.Err(); err != nil {
		return reply, err
	}
	scope := d.scope(id)
	return scope.Stream(ctx, d.config.Model, req, func(delta llm.Delta) {
		stream.Lock()
		defer stream.Unlock()
		if !stream.closed {
			d.agent.deliver(ctx, &events.Event{Type: events.MessageUpdate, EffectID: id, Delta: &delta})
		}
	})
}
