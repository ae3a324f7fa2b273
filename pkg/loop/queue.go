package loop

import (
	"fmt"

	"github.com/pinion/pinion/pkg/llm"
)

// A Queue holds messages until a run can take them.
type Queue string

// The two queues.
const (
	// Steering is taken between turns, once the running tools have finished.
	Steering Queue = "steering"
	// FollowUp is taken when the run would otherwise end.
	FollowUp Queue = "followUp"
)

// QueueMode says how much of a queue one turn takes. The empty mode is [OneAtATime].
type QueueMode string

// The queue modes.
const (
	OneAtATime QueueMode = "one-at-a-time"
	All        QueueMode = "all"
)

// maxQueued bounds each queue.
const maxQueued = 1000

// ErrQueueFull refuses a message for a queue that is at its limit.
var ErrQueueFull = fmt.Errorf("the queue holds %d messages already; let a run take some, or clear it", maxQueued)

type queues struct {
	Steering queue `json:"steering"`
	FollowUp queue `json:"followUp"`
	// LastKey is the latest key of a held message. It lives here because it outlasts runs.
	LastKey int `json:"lastKey"`
}

type queue struct {
	Mode QueueMode `json:"mode"`
	Keys []int     `json:"keys"`
}

func (m *Machine) queue(q Queue) *queue {
	if q == Steering {
		return &m.queues.Steering
	}
	return &m.queues.FollowUp
}

// Enqueue adds a message to q. It never starts a run.
func (m *Machine) Enqueue(q Queue, message llm.Message) error {
	if err := message.Validate(); err != nil {
		return err
	}
	if m.QueueLen(q) >= maxQueued {
		return ErrQueueFull
	}
	m.queue(q).Keys = append(m.queue(q).Keys, m.hold(&message))
	m.note(input{Kind: giveEnqueue, Queue: q}, &message)
	return nil
}

// QueueLen returns the number of messages in q.
func (m *Machine) QueueLen(q Queue) int { return len(m.queue(q).Keys) }

// Queued returns copies of the messages in q, oldest first.
func (m *Machine) Queued(q Queue) []llm.Message {
	var messages []llm.Message
	for _, key := range m.queue(q).Keys {
		messages = append(messages, m.held[key].Clone())
	}
	return messages
}

// Clear empties q.
func (m *Machine) Clear(q Queue) {
	for _, key := range m.queue(q).Keys {
		m.release(key)
	}
	m.queue(q).Keys = nil
	m.note(input{Kind: giveClear, Queue: q})
}

// SetQueueMode sets how much of q each turn takes from now on.
func (m *Machine) SetQueueMode(q Queue, mode QueueMode) {
	if m.queue(q).Mode != mode {
		m.queue(q).Mode = mode
		m.note(input{Kind: giveMode, Queue: q, Text: string(mode)})
	}
}

// take moves one turn's share of q to the incoming messages. An aborted run
// takes nothing, because it would never answer it.
func (m *Machine) take(q Queue) bool {
	from := m.queue(q)
	if len(from.Keys) == 0 || m.run.Aborted {
		return false
	}
	n := 1
	if from.Mode == All {
		n = len(from.Keys)
	}
	m.run.Incoming = append(m.run.Incoming, from.Keys[:n]...)
	from.Keys = from.Keys[n:]
	return true
}
