package harness

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
)

// machineEvents are the durable events that the state machine decides.
var machineEvents = []events.Type{
	events.AgentStart, events.AgentEnd, events.TurnStart, events.TurnEnd,
	events.MessageStart, events.MessageEnd, events.ToolExecutionStart, events.ToolExecutionEnd,
}

// redo gives a lane's machine its part of a commit's journal, and compares what it does with what the commit stores.
func (v *verifier) redo(name string, c *session.Commit, parts journal) (err error) {
	l := v.lanes[name]
	if l == nil {
		// A lane that a fork or an import has made begins as it is stored.
		from, journaled := v.log.Registers, slices.ContainsFunc(parts, func(part journalPart) bool { return part.Lane == name })
		if journaled || v.before[settingsPrefix+name] != nil || c.Registers[opPrefix+name] != nil {
			from = v.before
		}
		if l, err = loadLane(v.ctx, v.log, from, name); err != nil {
			return err
		}
		v.lanes[name] = l
	}
	var decided []events.Event
	for i := range parts {
		switch part := &parts[i]; {
		case part.Lane != name:
		case part.MovedTo != nil:
			l.history, err = v.log.Context(v.ctx, *part.MovedTo)
			l.machine.Replace(session.Transcript(l.history))
		case part.Inputs != nil:
			var given loop.Journal
			if given, err = part.open(c, v.log.Registers); err == nil {
				err = l.machine.Redo(given, v.log.Updated, func(step loop.Step) { decided = append(decided, step.Events...) })
			}
		}
		if err != nil {
			return err
		}
	}
	recorded := slices.DeleteFunc(slices.Clone(c.Events), func(e events.Event) bool {
		return e.Lane != name || !slices.Contains(machineEvents, e.Type)
	})
	if err := sameEvents(recorded, decided); err != nil {
		return err
	}
	if err := v.sameTranscript(l, len(c.Entries)); err != nil {
		return err
	}
	if v.log.Registers[opPrefix+name] == nil && v.log.Registers[parentPrefix+name] != nil {
		delete(v.lanes, name) // There may be thousands of subagents.
	}
	return v.sameState(l)
}

func sameEvents(recorded, decided []events.Event) error {
	for i := range max(len(recorded), len(decided)) {
		switch {
		case i == len(recorded):
			return fmt.Errorf("the state machine goes on with %s, which the log lacks", outline(&decided[i]))
		case i == len(decided):
			return fmt.Errorf("event %d is %s, which the state machine does not come to", recorded[i].Sequence, outline(&recorded[i]))
		case outline(&recorded[i]) != outline(&decided[i]):
			return fmt.Errorf("event %d is %s, where the state machine has %s", recorded[i].Sequence, outline(&recorded[i]), outline(&decided[i]))
		case !sameMessage(recorded[i].Result, decided[i].Result), recorded[i].Type == events.MessageEnd && !sameMessage(recorded[i].Message, decided[i].Message):
			return fmt.Errorf("event %d, %s, has another message than the state machine gives it", recorded[i].Sequence, outline(&recorded[i]))
		}
	}
	return nil
}

// outline words the decision in an event.
func outline(e *events.Event) string {
	switch e.Type {
	case events.MessageStart, events.MessageEnd:
		return fmt.Sprintf("%s of %.40q", e.Type, orZero(e.Message).Role)
	case events.ToolExecutionStart, events.ToolExecutionEnd:
		return fmt.Sprintf("%s of call %d (%.140q, %.140q)", e.Type, e.CallIndex, e.ToolName, e.ToolCallID)
	case events.AgentEnd:
		return fmt.Sprintf("%s (%.40s, %d messages, %d and %d queued)", e.Type, e.Outcome, e.MessageCount, e.Steering, e.FollowUps)
	}
	return string(e.Type)
}

// sameMessage ignores the time, of which a commit has only one.
func sameMessage(a, b *llm.Message) bool {
	if a == nil || b == nil {
		return a == b
	}
	x, y := *a, *b
	x.Timestamp, y.Timestamp = 0, 0
	return bytes.Equal(codec.Marshal(&x), codec.Marshal(&y))
}

// sameTranscript goes back from the leaf over the entries that a commit may have added, and one more.
func (v *verifier) sameTranscript(l *lane, added int) error {
	transcript, id := l.machine.Transcript(), v.log.Leaf(l.name)
	for ; id != "" && added >= 0; added-- {
		entry := v.log.Entry(id)
		switch last := len(transcript) - 1; {
		case entry == nil:
			return fmt.Errorf("its leaf is %w: %.140q", session.ErrNoEntry, id)
		case entry.Type == session.EntryCompaction:
			return nil
		case entry.Type != session.EntryMessage && entry.Type != session.EntryBranchSummary:
		case last < 0 || !sameMessage(entry.Message, &transcript[last]):
			return fmt.Errorf("entry %.140s is not what the state machine has in its place", id)
		default:
			transcript = transcript[:last]
		}
		id = entry.ParentID
	}
	if id == "" && len(transcript) > 0 {
		return errors.New("its branch lacks messages that the state machine has")
	}
	return nil
}

// sameState checks that an owner who recovered from the registers would wait for the same things.
func (v *verifier) sameState(l *lane) error {
	stored, op, err := restoreMachine(v.log.Registers, l.name, l.machine.Transcript())
	switch {
	case err != nil:
		return err
	case stored.Running() != l.machine.Running(), op != nil && !stored.Running() && op.Summary == nil:
		return errors.New("its registers and the state machine disagree on whether an operation is under way")
	case !slices.Equal(stored.Pending(), l.machine.Pending()):
		return fmt.Errorf("its registers wait for %v, and the state machine for %v", stored.Pending(), l.machine.Pending())
	case (&lane{machine: stored}).queueLengths() != l.queueLengths():
		return errors.New("its registers and the state machine disagree on what is queued")
	}
	for _, in := range orZero(op).Intents {
		if op.Summary == nil && !slices.Contains(stored.Pending(), in.Effect) {
			return fmt.Errorf("it declares %v, which the state machine has not asked for", in.Effect)
		}
	}
	return nil
}
