package loop

import (
	"maps"

	"github.com/pinion/pinion/pkg/llm"
)

// A phase names what a run does next. The names are stored.
type phase string

const (
	phaseEquip      phase = "equip"
	phaseStart      phase = "start"
	phaseTurn       phase = "turn"
	phaseIncoming   phase = "incoming"
	phasePrepare    phase = "prepare"
	phaseBuild      phase = "build"
	phaseRequest    phase = "request"
	phaseCalls      phase = "calls"
	phaseFinish     phase = "finish"
	phaseTurnEnd    phase = "turn_end"
	phaseDecide     phase = "decide"
	phaseNext       phase = "next"
	phaseLateSteer  phase = "late_steer"
	phaseEnd        phase = "end"
	phaseStopped    phase = "stopped"
	phaseEmptyReply phase = "empty_reply"
)

var phases = []phase{
	phaseEquip, phaseStart, phaseTurn, phaseIncoming, phasePrepare, phaseBuild, phaseRequest,
	phaseCalls, phaseFinish, phaseTurnEnd, phaseDecide, phaseNext, phaseLateSteer, phaseEnd, phaseStopped, phaseEmptyReply,
}

// A run is the whole position of a run. It is stored after every effect, so it
// holds no message: it names them by their place in the transcript, or by their
// key among the held ones.
type run struct {
	Phase      phase             `json:"phase"`
	ModelID    string            `json:"model"`
	Thinking   llm.ThinkingLevel `json:"thinking"`
	Sequential bool              `json:"sequential"`
	Hooks      []EffectKind      `json:"hooks"`
	Refreshes  bool              `json:"refreshes"`
	Aborted    bool              `json:"aborted"`

	// First is the place of the run's first message, and Turns the number of turns begun.
	First int `json:"first"`
	Turns int `json:"turns"`
	// Replaced counts the run's messages that were in a transcript before this one.
	Replaced int `json:"replaced"`
	// Again says that the coming reply has had its message_start.
	Again bool `json:"again"`

	// Incoming are the held messages that open the coming turn.
	Incoming []int `json:"incoming"`
	// Steered says that the coming turn has had its share of the queues.
	Steered bool `json:"steered"`
	// Failure is the text of a failed hook. The coming turn answers with it, and ends the run.
	Failure string `json:"failure"`
	// Stop is the reason why no further turn may begin.
	Stop string `json:"stop"`

	// The context is Context, which a hook chose, and then the transcript from Since on.
	Context []span `json:"context"`
	Since   int    `json:"since"`
	// Built is what the context hooks made of it for the latest request.
	Built []span `json:"built"`

	// Reply is the place of this turn's reply.
	Reply    int      `json:"reply"`
	Batch    batch    `json:"batch"`
	Decision Decision `json:"decision"`

	Pending []Effect `json:"pending"`
	Effects int      `json:"effects"`
}

// hold keeps a message that is not in the transcript, and returns its key, which is never zero.
func (m *Machine) hold(message *llm.Message) int {
	if m.held == nil {
		m.held = map[int]*llm.Message{}
	}
	key := m.queues.LastKey + 1
	m.queues.LastKey, m.held[key] = key, message
	return key
}

func (m *Machine) release(key int) *llm.Message {
	message := m.held[key]
	delete(m.held, key)
	return message
}

func (m *Machine) keysInUse() map[int]bool {
	lists := [][]int{m.queues.Steering.Keys, m.queues.FollowUp.Keys}
	if r := m.run; r != nil {
		lists = append(lists, r.Incoming, heldIn(r.Context), heldIn(r.Built))
		for _, c := range r.Batch.Calls {
			lists = append(lists, []int{c.Args, c.Result})
		}
	}
	keys := map[int]bool{}
	for _, list := range lists {
		for _, key := range list {
			keys[key] = true
		}
	}
	delete(keys, 0)
	return keys
}

// sweep drops the held messages that nothing names any more.
func (m *Machine) sweep() {
	if len(m.held) > 0 {
		used := m.keysInUse()
		maps.DeleteFunc(m.held, func(key int, _ *llm.Message) bool { return !used[key] })
	}
}
