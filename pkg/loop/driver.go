package loop

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/telemetry"
)

// A driver carries one run of an Agent's Machine to its end, in memory. Only the
// goroutine in run takes steps, so events are delivered in the order of the steps.
type driver struct {
	agent *Agent
	// config is the Agent's as the run began, with the tools that the run has now.
	config Config
	system *string
	// id makes the names of this run's effects unique.
	id string
	// first is the length of the transcript before the run.
	first int
	now   time.Time

	ctx    context.Context
	cancel context.CancelFunc

	// finished brings the outcomes of the inFlight effects that have a goroutine.
	finished chan completion
	inFlight int
	// cause is the error behind a failed reply, which holds only its text.
	cause error

	// added and err may be read once done is closed.
	added []llm.Message
	err   error
	done  chan struct{}
}

type completion struct {
	effect  Effect
	outcome *Outcome
}

// insideKey marks the contexts that come from one run.
type insideKey struct{ run *driver }

// begin makes the Agent busy with the run that start begins. The caller must run the driver.
func (a *Agent) begin(ctx context.Context, start func(*Machine, Options) error) (*driver, error) {
	d := &driver{agent: a, id: rand.Text(), now: time.Now(), done: make(chan struct{})}
	d.ctx, d.cancel = context.WithCancel(context.WithValue(ctx, insideKey{d}, true))
	err := a.whileIdle(func() error {
		// A run that cannot answer should neither store a prompt nor take from a queue.
		if err := d.ctx.Err(); err != nil {
			return err
		}
		if d.config = a.config; d.config.Model == nil {
			return errNoModel
		}
		opts := Options{ModelID: d.config.ModelID, Thinking: d.config.Thinking, ToolExecution: d.config.ToolExecution, Hooks: &d.config.Hooks}
		if err := start(&a.machine, opts); err != nil {
			return err
		}
		d.system, d.first = a.system, len(a.machine.transcript)
		a.current, a.err = d, nil
		return nil
	})
	if err != nil {
		d.cancel()
		return nil, err
	}
	return d, nil
}

func (d *driver) run() {
	defer d.close()
	var last completion
	inline, began := new(Outcome), d.now
	for {
		step, ok := d.step(last)
		if !ok && d.inFlight == 0 {
			return
		}
		for i := range step.Events {
			e := &step.Events[i]
			if d.agent.deliver(d.ctx, e); e.Type == events.AgentEnd {
				scope := d.scope("")
				scope.Ended(d.ctx, telemetry.Span{Began: began, Model: d.config.ModelID}, e)
			}
		}
		last = completion{}
		switch {
		case !ok:
			last = <-d.finished
			d.inFlight--
		case len(step.Effects) == 1 && d.inFlight == 0:
			// The Machine can do nothing until it has this outcome, so a goroutine would only cost time.
			*inline = Outcome{}
			last = completion{step.Effects[0], inline}
			j := d.newJob(last.effect)
			d.perform(&j, inline)
		default:
			for _, e := range step.Effects {
				d.spawn(e)
			}
		}
	}
}

// step resolves the effect that has just ended or, if there is none, takes the Machine's next step.
func (d *driver) step(last completion) (step Step, ok bool) {
	a := d.agent
	a.mu.Lock()
	defer a.mu.Unlock()
	// Only effects and subscribers take time, and the clock costs as much as a step.
	if last.outcome != nil || a.subscribers != nil {
		d.now = time.Now()
	}
	if d.ctx.Err() != nil {
		a.machine.Abort()
	}
	if last.outcome != nil {
		d.note(last)
		return a.machine.Resolve(d.now, last.effect, last.outcome), true
	}
	if step, ok = a.machine.Next(d.now); ok && !a.machine.Running() {
		d.conclude(&step.Events[len(step.Events)-1])
	}
	return step, ok
}

// note keeps what the Machine does not: the code of new tools, and errors as values.
func (d *driver) note(c completion) {
	if c.outcome.Tools != nil {
		d.config.Tools = c.outcome.Tools
	}
	switch c.effect.Kind {
	case CallModel, finishTurn, prepareNextTurn, prepareRequest, buildContext:
		if c.outcome.Err != nil {
			d.cause = c.outcome.Err
		}
	}
}

// conclude takes the run's result from its agent_end.
func (d *driver) conclude(end *events.Event) {
	d.added = end.Messages
	switch {
	case end.Outcome == events.Failed && d.cause != nil:
		d.err = fmt.Errorf("%w: %w", ErrFailed, d.cause)
	case end.Outcome == events.Failed:
		d.err = fmt.Errorf("%w: %w", ErrFailed, end.Message.Err())
	case end.Outcome == events.Aborted && d.ctx.Err() != nil:
		cause := context.Cause(d.ctx)
		if !errors.Is(cause, d.ctx.Err()) {
			cause = fmt.Errorf("%w: %w", d.ctx.Err(), cause)
		}
		d.err = fmt.Errorf("%w: %w", ErrAborted, cause)
	case end.Outcome == events.Aborted:
		d.err = ErrAborted
	}
	d.agent.err = d.err
	// The transcript has the prompt by now, unless it was set again during the run.
	if d.agent.system == d.system {
		d.agent.system = nil
	}
}

var errGoexit = errors.New("its goroutine exited before it returned")

func (d *driver) spawn(e Effect) {
	if d.finished == nil {
		d.finished = make(chan completion)
	}
	d.inFlight++
	j := d.newJob(e)
	go func() {
		// A test's t.Fatal in a tool ends this goroutine, which must not hang the run.
		c := completion{e, &Outcome{Err: errGoexit}}
		defer func() { d.finished <- c }()
		out := new(Outcome)
		d.perform(&j, out)
		c.outcome = out
	}()
}

func (d *driver) close() {
	d.cancel()
	for ; d.inFlight > 0; d.inFlight-- {
		<-d.finished
	}
	a := d.agent
	a.mu.Lock()
	defer a.mu.Unlock()
	if m := &a.machine; m.Running() {
		// The program's code ended the goroutine that took the steps. That must
		// neither pass for success nor leave the Agent busy for good.
		d.added, d.err = m.Transcript()[d.first:], fmt.Errorf("%w: %w", ErrFailed, errGoexit)
		m.run, a.progress, a.err = nil, progress{}, d.err
		m.sweep()
	}
	a.current = nil
	close(d.done)
}
