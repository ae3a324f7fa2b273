package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

// An owner may say only what a stored commit proves. The methods here are told what
// it says, with the lock held, and compare that with the log at the same instant.

// The registers by which the witness knows that a command is stored, an attempt declared or given up, and what a lane may do.
const (
	commandRegister   = "command."
	lostRegister      = "lost."
	operationRegister = "op.state."
	settingsRegister  = "settings."
)

// A history is a session as a reader of its log sees it.
type history struct {
	log    *session.Session
	events []events.Event
	// published has the sequences that some owner has published, and transient the events that have none.
	published map[uint64]bool
	transient []events.Event
	// aborts has the ids of those that are stored.
	aborts map[string]bool
	// trails are by lane, and stances by commit.
	trails              map[string]*trail
	stances             map[uint64][]stance
	summaries, branches int
	// writers has each process that has committed, in order, and again if it came back.
	writers  []*Process
	attempts int
	spoiled  bool
	files    *accounts
}

func (w *World) history(id string) *history {
	if w.histories[id] == nil {
		w.histories[id] = &history{
			log: session.New(&w.log, id), published: map[uint64]bool{}, aborts: map[string]bool{},
			trails: map[string]*trail{}, stances: map[uint64][]stance{}, files: newAccounts(),
		}
	}
	return w.histories[id]
}

// Spoil appends a record that no owner wrote, and excuses the session from judgement.
func (w *World) Spoil(id string, record []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	h := w.history(id)
	h.spoiled = true
	if _, err := w.log.Append(context.Background(), id, h.log.Position, record); err != nil {
		w.failf("spoil session %s: %v", id, err)
	}
}

// Writers returns the orchestrators that have committed to a session, in the order of their turns.
func (w *World) Writers(id string) []*Process {
	return read(w, func() []*Process { return slices.Clone(w.history(id).writers) })
}

// Transient returns the transient events that have been published for a session.
func (w *World) Transient(id string) []events.Event {
	return read(w, func() []events.Event { return slices.Clone(w.history(id).transient) })
}

// An attempt is what has been seen of one effect id.
type attempt struct {
	// name stands for the id, which differs between runs of a seed.
	name string
	born time.Time
	lane *trail
	task task
	// call names the tool call, if it is one.
	call string
	// spent is the most that the executor has reported, and result its last word.
	spent  llm.Usage
	result *effect.Result
	// stored says that the result was confirmed or parked.
	stored bool
	// asks says that it is about a deferred reply, which is booked once however many fetch it.
	asks  bool
	visit *visit
}

// attemptAt takes the lock.
func (w *World) attemptAt(ref effect.Ref) *attempt {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.attempts[ref] == nil {
		h := w.history(ref.Session)
		h.attempts++
		by := h.declarer(ref.ID)
		w.attempts[ref] = &attempt{name: fmt.Sprintf("%s#%d", ref.Session, h.attempts), born: time.Now(), lane: by.lane, task: by.task}
	}
	return w.attempts[ref]
}

// sawStart checks that a model that is told to look what a call did will not be overtaken by it.
func (w *World) sawStart(e *Execution) {
	w.executions = append(w.executions, e)
	if e.By.Role == Worker && w.history(e.ref.Session).log.Registers[lostRegister+string(e.ref.ID)] != nil {
		w.failf("at most once: call %s started after it had been given up", e.Name)
	}
	if asked, approved := approval(w.history(e.ref.Session).events, e.Name); e.By.Role == Worker && asked && !approved {
		w.failf("approval: call %s started without one", e.Name)
	}
	a := w.attempts[e.ref]
	if a.lane.name == "" {
		w.failf("intent first: %s started, though no commit declares it", e.Name)
	}
	if e.By.Role == Gateway && a.task.overBudget {
		w.failf("budget: %s was asked for when a budget above it was spent", e.Name)
	}
	if a.visit != nil {
		w.sawVisit(e, a.visit)
	}
	if a.lane.parent != nil {
		w.sawSubagentStart(e, a.lane)
	}
}

// approval says what the log has about a call.
func approval(stored []events.Event, call string) (asked, approved bool) {
	id := ""
	for i := range stored {
		switch e := &stored[i]; {
		case e.Type == events.ApprovalRequest && callOf(e.Args).Name == call:
			id = e.ApprovalID
		case e.Type == events.ApprovalAnswer && e.ApprovalID == id:
			approved = e.Approved
		}
	}
	return id != "", approved
}

func (w *World) sawReport(by *Process, report *effect.Report) {
	a := w.attempts[report.Effect]
	switch result := report.Result; {
	case !by.alive():
	case result != nil:
		a.result, a.spent = result, result.Reply.Usage.Add(result.Tool.Usage)
	case a.result == nil && !report.Usage.IsZero():
		a.spent = report.Usage
	}
}

func (w *World) sawCommit(by *Process, id string) {
	h := w.history(id)
	before, booked := len(h.events), len(h.log.Usage())
	if err := h.log.CatchUp(context.Background(), func(e events.Event) { h.events = append(h.events, e) }); err != nil {
		w.failf("one writer: after a commit by %s: %v", by.Name, err)
	}
	if n := len(h.writers); n == 0 || h.writers[n-1] != by {
		h.writers = append(h.writers, by)
	}
	h.follow(h.log.Usage()[booked:], h.events[before:])
	if w.options.Private {
		w.followFiles(id, h, h.events[before:])
	}
	for _, lane := range w.lanes {
		for _, o := range lane.orders {
			if o.Kind == harness.Abort && lane.Session == id && !h.aborts[o.ID] && h.log.Registers[commandRegister+o.ID] != nil {
				h.aborts[o.ID] = true
				h.abort(lane.Name)
			}
		}
	}
	if w.options.Trace {
		var types []events.Type
		for _, e := range h.events[before:] {
			types = append(types, e.Type)
		}
		w.tracef("%s STORED commit %d of %s: %v", by.Name, h.log.Commits, id, types)
	}
}

func (w *World) sawEvent(by *Process, e *events.Event) {
	h := w.history(e.Session)
	switch {
	case e.Type.Transient():
		h.transient = append(h.transient, *e)
	case e.Sequence == 0 || e.Sequence > uint64(len(h.events)):
		w.failf("acknowledged means stored: %s published event %d of %s, which is not in the log", by.Name, e.Sequence, e.Session)
	case !sameEvent(e, &h.events[e.Sequence-1]):
		w.failf("%s published %+v, but the replay has %+v", by.Name, *e, h.events[e.Sequence-1])
	default:
		h.published[e.Sequence] = true
	}
}

// sameEvent allows for the one thing that the log forgets: whether an empty list was nil.
func sameEvent(a, b *events.Event) bool {
	return reflect.DeepEqual(a, b) ||
		a.Type == b.Type && a.Lane == b.Lane && a.Time.Equal(b.Time) && bytes.Equal(codec.Marshal(a), codec.Marshal(b))
}

// unstored reports whether a reply says that the command never got as far as the log.
func unstored(reply harness.Reply) bool {
	return errors.Is(reply.Err(), session.ErrFull) || errors.Is(reply.Err(), session.ErrDamaged)
}

func (w *World) sawReply(by *Process, id, command string, reply harness.Reply) {
	// A malformed command is refused alike by every owner, so that needs no commit.
	if !unstored(reply) && reply.Code != "invalid" && w.history(id).log.Registers[commandRegister+command] == nil {
		w.failf("acknowledged means stored: %s answered command %s of %s, which is not in the log", by.Name, command, id)
	}
}

// sawRelease checks that a run has a wake or a timer, without which nobody would take it over.
func (w *World) sawRelease(by *Process, id string) {
	if w.wakes.items[id] != nil || w.history(id).spoiled {
		return
	}
	for _, t := range w.timers.items {
		if t.body.session == id {
			return
		}
	}
	lanes, _ := harness.Lanes(&w.history(id).log.State) // The judge reports what cannot be read.
	for _, lane := range lanes {
		if lane.Running && !w.ended[lane.Route] && len(lane.Approvals) == 0 {
			w.failf("progress: %s left a run of %s/%s without a wake", by.Name, id, lane.Name)
		}
	}
}

// sawConfirmation goes by the ledger, since the scripts give every result some usage.
func (w *World) sawConfirmation(by *Process, ref effect.Ref) {
	a := w.attempts[ref]
	a.stored = true
	if booked := w.booked(ref); !a.asks && !sameUsage(booked, a.spent) {
		w.failf("%s confirmed the result of %s, which spent %+v, when the log had %+v", by.Name, a.name, a.spent, booked)
	}
}

func sameUsage(a, b llm.Usage) bool { return reflect.DeepEqual(a, b) }

func (w *World) booked(ref effect.Ref) (sum llm.Usage) {
	for _, row := range w.history(ref.Session).log.Usage() {
		if row.EffectID == string(ref.ID) {
			sum = sum.Add(row.Usage)
		}
	}
	return sum
}

func (w *World) sawCancel(by *Process, ref effect.Ref) {
	h, a := w.history(ref.Session), w.attempts[ref]
	if a.lane.aborted >= ref.ID.Commit() {
		return
	}
	for i := range h.events {
		if e := &h.events[i]; e.Type == events.Retry && e.EffectID == string(ref.ID) {
			return
		}
	}
	if abandoned := (a.call == "" || w.overran(a.call)) && h.log.Registers[lostRegister+string(ref.ID)] != nil; !abandoned {
		w.failf("%s cancelled %s, though the log has neither an abort nor a new attempt", by.Name, a.name)
	}
}
