package harness

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/quota"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// tick is how often an owner looks at the clock, unless it only listens to executors.
	tick = 100 * time.Millisecond
	// linger is how long an owner with nothing to do waits for a command, such as
	// the one for which it was woken, before it lets the session go.
	linger = 200 * time.Millisecond
	// checkpointEvery bounds the commits that a reader of the registers has to read.
	checkpointEvery = 256
	// An owner acts on its own word for proofLife after it last knew its commit to
	// be the session's last, and checks that every proofEvery in any case.
	proofLife  = time.Second
	proofEvery = 5 * time.Second
)

// ErrNewerMessage ends an ownership, since the session needs an orchestrator of a later release.
//
// Wiring for package orchestrator.
var ErrNewerMessage = errors.New("a later release sent the session a message; upgrade this orchestrator")

// An owner is the one goroutine that runs a session.
type owner struct {
	*Config
	// ctx ends with the ownership, and process when the orchestrator does.
	ctx, process context.Context
	stop         context.CancelFunc
	wake         Wake
	log          *session.Session
	inbox        chan *Input
	lanes        []*lane
	// recalled has the commands that the log had when it was last asked for a shelved one.
	recalled registers

	// draft collects writes until something has to leave the process, and then is what must wait for them.
	draft   session.Commit
	then    []func()
	journal journal
	// unwanted are the attempts that the draft gives up, and that should stop.
	unwanted []effect.ID
	// failure keeps a draft from being stored that was made without something that could not be read.
	failure error

	// posted is what the user's line was last told. repost says that the line may have changed, or may be wrong.
	posted []quota.Run
	repost bool
	total  dayTotal
	// turns are those of the calls that no worker has yet. nudged says that one may have come.
	turns  map[effect.ID]*quota.Turn
	nudged chan struct{}

	// shown is what [Config.Waiting] was last given.
	shown []Wait

	// seated says that the owner's epoch is stored.
	seated bool
	// restored says that the claims of the last owner's calls may be lost.
	restored     bool
	proven       time.Time
	counted      time.Time
	busy         time.Time
	arriving     []<-chan struct{}
	checkpointed uint64
}

func newOwner(ctx context.Context, cfg *Config, wake Wake, log *session.Session, inbox chan *Input) *owner {
	now := time.Now()
	o := &owner{
		Config: cfg, process: ctx, wake: wake, log: log, inbox: inbox,
		draft: session.Commit{Registers: registers{}}, counted: now, busy: now, checkpointed: log.Commits,
		repost: wake.Takeover, turns: map[effect.ID]*quota.Turn{}, nudged: make(chan struct{}, 1),
	}
	o.ctx, o.stop = context.WithCancel(ctx)
	return o
}

func (o *owner) run() (Ending, error) {
	defer o.stop()
	defer o.leaveTurns()
	if err := o.takeSeat(); err != nil {
		return Retry, err
	}
	clock := time.NewTimer(tick)
	defer clock.Stop()
	for looked := time.Now(); ; {
		clock.Reset(o.pace() - time.Since(looked))
		var inputs []*Input
		ticked := false
		select {
		case input := <-o.inbox:
			inputs = append(inputs, input)
		case <-clock.C:
			ticked = true
		case <-o.nudged:
		case <-o.Drain:
		case <-o.ctx.Done():
		}
		// A select chooses at random. What is ready is taken in a fixed order instead,
		// so that an owner that was held up hears what it missed before it looks at the clock.
		if o.ctx.Err() != nil {
			return Abandon, nil
		}
		o.countTime()
		err := o.listen(inputs)
		if ticked = ready(clock.C) || ticked; ticked {
			looked = time.Now()
		}
		switch {
		case errors.Is(err, ErrNewerMessage):
			return o.handBack()
		case err != nil:
		case ready(o.Drain):
			return o.handOver()
		case ticked && !o.needed() && !o.expecting() && o.setTimers():
			return Release, o.leave()
		case ticked:
			err = o.onTick()
		}
		if err != nil {
			return Retry, err
		}
	}
}

func ready[T any](c <-chan T) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// listen takes inputs and all else that arrived during the last commit, so that they share the next.
func (o *owner) listen(inputs []*Input) error {
	for range len(o.inbox) {
		inputs = append(inputs, <-o.inbox)
	}
	for _, input := range inputs {
		if err := o.receive(input); err != nil {
			return err
		}
	}
	return o.flush()
}

// takeSeat picks up the operations that the last owner left. Without any, the
// epoch waits for the first commit that has another reason.
func (o *owner) takeSeat() error {
	if o.wake.Takeover {
		// The last owner may have died between its commit and this.
		o.publish(o.log.LatestEvents())
	}
	for _, name := range named(o.log.Registers, opPrefix) {
		l, err := o.lane(name)
		if err != nil {
			return err
		}
		if o.restored {
			l.distrustClaims()
			o.save(l)
		}
		if o.wake.Takeover || o.restored {
			o.emit(l, events.Event{Type: events.Takeover, Reason: "Another orchestrator has taken the run over."})
		}
	}
	if o.showWaits(); len(o.lanes) == 0 {
		return nil
	}
	// The names of subagents are random, and must not decide who goes first, or no simulated run could be repeated.
	slices.SortStableFunc(o.lanes, func(a, b *lane) int {
		first, _ := a.root()
		second, _ := b.root()
		return cmp.Compare(first.name, second.name)
	})
	if err := o.commit(); err != nil {
		return err
	}
	o.posted, _ = o.requests()
	o.repost = true
	for _, l := range o.lanes {
		o.inherit(l)
	}
	return o.flush()
}

func (o *owner) receive(input *Input) error {
	switch {
	case input.Newer:
		return ErrNewerMessage
	case input.hook != nil:
		o.resolve(input.hook.lane, input.hook.effect, input.hook.outcome)
		return nil
	case input.Command != nil && input.Command.Kind == Ring:
		return o.onRing(input.Reply)
	case input.Command != nil:
		return o.onCommand(input.Command, input.Reply)
	case input.Glance != nil:
		o.then = append(o.then, func() { input.Show(o.sight(input.Glance)) })
		return nil
	case input.Report != nil:
		return o.onReport(input.Report, input.Answer)
	default:
		o.arriving = append(slices.DeleteFunc(o.arriving, ready), input.Arriving)
		return nil
	}
}

func (o *owner) onTick() error {
	if len(o.draft.Events) == 0 {
		o.draft.Events = nil // A session that waits keeps no room for them.
	}
	if o.needed() {
		if err := o.prove(proofEvery); errors.Is(err, session.ErrFenced) {
			return err
		}
	}
	for _, l := range o.lanes {
		if l.op == nil {
			continue
		}
		for _, in := range slices.Clone(l.op.Intents) {
			o.watch(l, in)
		}
		if l.stalled() && time.Since(l.asked) >= askEvery {
			o.advance(l)
		}
	}
	return o.flush()
}

// flush stores the draft, and then lets out what waited for it.
func (o *owner) flush() error {
	// What one lane settles may end another's call, or start another lane.
	for changed := true; changed && o.failure == nil; {
		changed = false
		for _, l := range o.lanes {
			changed = o.delegate(l) || o.settleNeedless(l) || changed
		}
	}
	if o.failure != nil {
		return o.failure
	}
	limits := o.userLimits()
	o.openTab(limits)
	for _, l := range o.lanes {
		o.declare(l, limits)
	}
	for _, l := range o.lanes {
		o.requestSlot(l, limits)
	}
	for _, l := range o.lanes {
		o.save(l)
	}
	if !o.draft.Empty() {
		if err := o.commit(); err != nil {
			return err
		}
	}
	for _, do := range o.then {
		do()
	}
	if len(o.unwanted) > 0 {
		go keepCancelling(o.process, o.Config, o.wake.Session, o.unwanted)
	}
	o.then, o.unwanted = nil, nil
	o.lanes = slices.DeleteFunc(o.lanes, func(l *lane) bool { return l.op == nil && o.log.Registers[parentPrefix+l.name] != nil })
	o.endTurns()
	for _, l := range o.lanes {
		o.startEffects(l)
	}
	if o.showWaits(); o.log.Commits-o.checkpointed >= checkpointEvery {
		o.checkpoint()
	}
	if changed, err := o.postSlots(limits); !changed {
		return err
	}
	return o.flush()
}

func (o *owner) commit() error {
	if !o.seated || o.log.Commits%checkpointEvery == 0 {
		o.set(epochKey, codec.Marshal(epoch{Wake: o.wake.Number}))
		o.expire(commandPrefix, commandLife)
		o.expire(shelfPrefix, commandLife)
		o.expire(lostPrefix, effect.ClaimLife)
	}
	o.shelveCommands()
	o.shelveSubagents()
	began := time.Now()
	o.sealJournal()
	if err := o.log.Commit(o.ctx, &o.draft); err != nil {
		return err
	}
	clear(o.draft.Events) // The log has its own copies, and events are large.
	o.draft = session.Commit{Registers: registers{}, Events: o.draft.Events[:0]}
	o.seated, o.proven, o.busy = true, began, time.Now()
	o.publish(o.log.LatestEvents())
	return nil
}

func (o *owner) publish(list []events.Event) {
	for i := range list {
		o.Fleet.Publish(&list[i])
	}
}

// forPeople are the events of a subagent that whoever follows its root lane has to see.
var forPeople = []events.Type{events.LaneOpen, events.Waiting, events.Warning, events.ApprovalRequest, events.ApprovalAnswer}

func (o *owner) emit(l *lane, e events.Event) {
	if e.Lane = cmp.Or(e.Lane, l.name); l.op != nil {
		l.op.sign(&e)
	}
	if e.Type == events.AgentStart || e.Type == events.Takeover {
		e.Process = o.Name
	}
	if root, _ := l.root(); root != l && slices.Contains(forPeople, e.Type) {
		e.RootLane = root.name
	}
	if o.draft.Events = append(o.draft.Events, e); o.Telemetry != nil {
		o.tell(l, e)
	}
}

// prove returns nil if the owner's commit was the session's last within the given time.
func (o *owner) prove(within time.Duration) error {
	began := time.Now()
	if began.Sub(o.proven) < within {
		return nil
	}
	err := o.log.Verify(o.ctx)
	if err == nil {
		o.proven = began
	}
	return err
}

// checkpoint may fail, since that only makes readers read more of the log.
func (o *owner) checkpoint() {
	o.checkpointed = o.log.Commits
	if err := o.log.Checkpoint(o.ctx); err != nil && o.ctx.Err() == nil {
		o.Log.Warn("checkpoint not stored", "session", o.wake.Session, "error", err)
	}
}

// needed reports whether any operation can go on without another command or a timer.
func (o *owner) needed() bool {
	return slices.ContainsFunc(o.lanes, func(l *lane) bool {
		return l.op != nil && !o.stranded(l) && !l.passive() && !l.asleep() && !l.inLine()
	})
}

// expecting reports whether a command is on its way, or may be.
func (o *owner) expecting() bool {
	o.arriving = slices.DeleteFunc(o.arriving, ready)
	return time.Since(o.busy) < linger || len(o.arriving) > 0 || len(o.inbox) > 0
}

// leave makes it safe to release the wake. That takes an epoch even if nothing
// happened: another holder of the same wake must not start a run under it.
func (o *owner) leave() error {
	if !o.seated {
		if err := o.commit(); err != nil {
			return err
		}
	}
	o.checkpoint()
	return nil
}

// handBack leaves as carefully as a drain does, or each owner that is too old would cost a request one of its attempts.
func (o *owner) handBack() (Ending, error) {
	if err := o.flush(); err != nil || !o.seated {
		return Retry, cmp.Or(err, ErrNewerMessage)
	}
	ending, err := o.handOver()
	return ending, cmp.Or(err, ErrNewerMessage)
}

func (o *owner) handOver() (Ending, error) {
	if !o.needed() && o.setTimers() {
		return Release, o.leave()
	}
	for _, l := range o.lanes {
		for _, in := range l.intents() {
			switch {
			case in.untaken(), in.seen.taker != "" && !in.seen.whole:
				in.Unstarted, l.dirty = true, true
			case in.seen.started:
				if l.note(in); in.seen.silence >= 2*o.heartbeat() {
					in.Last.Silence = in.seen.silence
				}
			}
		}
		o.save(l)
	}
	if o.draft.Empty() {
		return Replace, nil
	}
	return Replace, o.commit()
}
