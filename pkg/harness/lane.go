package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
)

// opFormat is the version of op.state, the machine's part included.
const opFormat = 1

// An operation is a run that has not ended. It is what op.state holds.
type operation struct {
	Format int    `json:"v"`
	ID     string `json:"id"`
	Route  string `json:"route"`
	// Opens says that the command that started the run also made its lane.
	Opens bool `json:"opens"`
	// Pinned says that the lane's pool or choice of tools has changed, which is for the next run to follow.
	Pinned bool `json:"pinned"`
	// Machine is the position of the run.
	Machine codec.Raw `json:"machine"`
	Intents []*intent `json:"intents"`
	// Tried has the run's own model and the fallbacks that have taken over from it, if any has.
	Tried []string `json:"tried"`
	// Waiting is the reason that the last waiting event gave, while it holds.
	Waiting string `json:"waiting"`
}

// A lane is a cursor into the session's tree, and the machine that moves it.
type lane struct {
	name     string
	settings Settings
	leaf     string
	machine  *loop.Machine
	op       *operation
	spent    spending
	// fresh says that the lane has yet to accept a command.
	fresh bool

	// dirty says that the registers lag behind the fields above.
	dirty bool
	// tools and held are as the registers have them, and queued as the events do.
	tools  []tool.Spec
	held   map[int]*llm.Message
	queued [2]int

	// asked is when the pool was last asked in vain, and lacked since when it has lacked the tool in question.
	asked, lacked time.Time
	// hooking has the effects whose hooks are running, under a context that an abort ends.
	hooking     map[loop.Effect]bool
	hookContext context.Context
	cancelHooks context.CancelFunc
}

func (l *lane) intents() []*intent {
	if l.op == nil {
		return nil
	}
	return l.op.Intents
}

// gateway and pool name where the operation's effects go now. A route stands in for the default.
func (l *lane) gateway() string { return cmp.Or(l.op.Route, DefaultPool) }

func (l *lane) pool() string {
	if cmp.Or(l.settings.Pool, DefaultPool) == DefaultPool {
		return l.gateway()
	}
	return l.settings.Pool
}

func (l *lane) queueLengths() [2]int {
	return [2]int{l.machine.QueueLen(loop.Steering), l.machine.QueueLen(loop.FollowUp)}
}

// lane returns the named lane. A new one starts where the main lane's last commit left that.
func (o *owner) lane(name string) (*lane, error) {
	if i := slices.IndexFunc(o.lanes, func(l *lane) bool { return l.name == name }); i >= 0 {
		return o.lanes[i], nil
	}
	l, err := loadLane(o.ctx, o.log, name)
	if err != nil {
		return nil, fmt.Errorf("load lane %s of session %s: %w", name, o.wake.Session, err)
	}
	if l.fresh {
		l.settings = o.defaults.with(&l.settings)
	}
	o.lanes = append(o.lanes, l)
	return l, nil
}

func loadLane(ctx context.Context, log *session.Session, name string) (*lane, error) {
	all, origin := log.Registers, name
	if all[settingsPrefix+name] == nil {
		origin = session.MainLane
	}
	l := &lane{name: name, leaf: log.Leaf(origin), hooking: map[loop.Effect]bool{}}
	l.fresh = all[settingsPrefix+name] == nil
	saved, err := savedMachine(all, name)
	if err != nil {
		return nil, err
	}
	if l.op, err = readOperation(all, name); err != nil {
		return nil, err
	}
	if l.op != nil {
		saved.Run = l.op.Machine
	}
	if err := errors.Join(decode(all, settingsPrefix+origin, &l.settings), decode(all, spentPrefix+name, &l.spent)); err != nil {
		return nil, err
	}
	branch, err := log.Context(ctx, l.leaf)
	if err != nil {
		return nil, err
	}
	if l.machine, err = loop.Restore(session.Transcript(branch), saved); err != nil {
		return nil, fmt.Errorf("%w: %w", session.ErrDamaged, err)
	}
	l.tools, l.held, l.queued = saved.Tools, saved.Held, l.queueLengths()
	return l, nil
}

func readOperation(all registers, lane string) (op *operation, err error) {
	if codec.Version(dataOf(all, opPrefix+lane)) > opFormat {
		return nil, session.ErrNewerFormat
	}
	err = decode(all, opPrefix+lane, &op)
	return op, err
}

// savedMachine returns what a lane's machine keeps between operations.
func savedMachine(all registers, lane string) (loop.Saved, error) {
	saved := loop.Saved{Queues: dataOf(all, queuesPrefix+lane), Held: map[int]*llm.Message{}}
	for _, name := range named(all, heldPrefix+lane+".") {
		key, _ := strconv.Atoi(name) // The machine notices any key that it lacks.
		saved.Held[key] = all[heldPrefix+lane+"."+name].Message
	}
	err := decode(all, toolsPrefix+lane, &saved.Tools)
	return saved, err
}

// addEntry adds an entry under the lane's leaf, and returns its id.
func (o *owner) addEntry(l *lane, kind session.EntryType, message *llm.Message) string {
	id := rand.Text()[:12]
	o.draft.Entries = append(o.draft.Entries, session.Entry{Type: kind, ID: id, ParentID: l.leaf, Message: message})
	return id
}

// save puts into the draft the registers of l that have changed.
func (o *owner) save(l *lane) {
	if !l.dirty {
		return
	}
	l.dirty = false
	saved := l.machine.Save()
	o.set(settingsPrefix+l.name, codec.Marshal(&l.settings))
	o.set(queuesPrefix+l.name, saved.Queues)
	if l.spent == (spending{}) {
		o.set(spentPrefix+l.name, nil)
	} else {
		o.set(spentPrefix+l.name, codec.Marshal(&l.spent))
	}
	if l.leaf != "" {
		o.set(session.LeafKey(l.name), []byte(l.leaf))
	}
	if l.op == nil {
		o.set(opPrefix+l.name, nil)
	} else {
		l.op.Machine = saved.Run
		o.set(opPrefix+l.name, codec.Marshal(l.op))
	}
	// The machine replaces its tools and never edits them, so the same slice means the same tools.
	if len(saved.Tools) != len(l.tools) || len(l.tools) > 0 && &saved.Tools[0] != &l.tools[0] {
		o.set(toolsPrefix+l.name, codec.Marshal(saved.Tools))
	}
	for key, message := range saved.Held {
		if l.held[key] == nil {
			o.draft.Registers[heldKey(l.name, key)] = &session.Register{Message: message}
		}
	}
	for key := range l.held {
		if saved.Held[key] == nil {
			o.set(heldKey(l.name, key), nil)
		}
	}
	l.tools, l.held = saved.Tools, saved.Held
}
