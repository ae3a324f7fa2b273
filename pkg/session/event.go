package session

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
)

// A storedEvent is an event without the messages that the log has anyway.
type storedEvent struct {
	Type events.Type `json:"type"`
	Lane string      `json:"lane"`
	// Entry (counted from 1) or Register names the event's message within its commit.
	Entry    int          `json:"entry"`
	Register string       `json:"register"`
	Data     events.Event `json:"data"`
}

// messageOf returns the field of e that holds its own message.
func messageOf(e *events.Event) **llm.Message {
	if e.Type == events.ToolExecutionEnd || e.Type == events.LateResult {
		return &e.Result
	}
	return &e.Message
}

func storeEvents(c *Commit) []storedEvent {
	places := make(map[*llm.Message]storedEvent, len(c.Entries))
	for key, register := range c.Registers {
		if register != nil && register.Message != nil {
			places[register.Message] = storedEvent{Register: key}
		}
	}
	for i := range c.Entries {
		places[c.Entries[i].Message] = storedEvent{Entry: i + 1}
	}
	delete(places, nil)

	stored := make([]storedEvent, len(c.Events))
	for i, e := range c.Events {
		switch e.Type {
		case events.TurnEnd, events.AgentEnd:
			e.Message, e.ToolResults, e.Messages = nil, nil, nil
		case events.ToolExecutionStart:
			e.Args = nil
		}
		s, found := places[*messageOf(&e)]
		if found {
			*messageOf(&e) = nil
		}
		s.Type, s.Lane, s.Data = e.Type, e.Lane, e
		stored[i] = s
	}
	return stored
}

// A turn is what the events of a lane have shown since its latest reply.
type turn struct {
	reply   *llm.Message
	calls   []llm.Block
	results []llm.Message
	// origin is the position before the reply's commit, and earliest that of the turn
	// before, of which the same commit may have events.
	origin, earliest Position
	// ended says that the run has.
	ended bool
}

// eventsOf is the inverse of storeEvents. The writer and every reader get their
// events from here, so a replay cannot differ from what was published.
func (s *Session) eventsOf(c *storedCommit) ([]events.Event, error) {
	maps.DeleteFunc(s.turns, func(_ string, t *turn) bool { return t.ended })
	list := make([]events.Event, len(c.Events))
	for i := range c.Events {
		stored, e := &c.Events[i], &list[i]
		*e = stored.Data
		e.Type, e.Session, e.Lane = stored.Type, s.id, stored.Lane
		e.Time, e.Sequence = time.UnixMilli(c.Time).UTC(), c.FirstEvent+uint64(i)

		register := c.Writes.Registers[stored.Register]
		switch {
		case stored.Entry > 0 && stored.Entry <= len(c.Writes.Entries):
			entry := &c.Writes.Entries[stored.Entry-1]
			*messageOf(e), e.EntryID = entry.Message, entry.ID
		case register != nil:
			*messageOf(e) = register.Message
		case stored.Entry != 0 || stored.Register != "":
			return nil, fmt.Errorf("%w: event %d names a message that is not there", ErrDamaged, e.Sequence)
		}
		if m := e.Message; e.Type == events.MessageEnd && m != nil && m.Role == llm.RoleAssistant {
			s.beginTurn(e.Lane, m)
		} else if t := s.turns[e.Lane]; t != nil {
			t.complete(e)
		}
	}
	return list, nil
}

func (s *Session) beginTurn(lane string, reply *llm.Message) {
	t := &turn{reply: reply, calls: reply.ToolCalls(), origin: s.previous, earliest: s.previous}
	switch last := s.turns[lane]; {
	case last != nil && last.origin == t.origin:
		t.earliest = last.earliest
	case last != nil:
		t.earliest = last.origin
	}
	s.turns[lane] = t
}

// complete learns from e, or fills in what e repeats from earlier events.
func (t *turn) complete(e *events.Event) {
	switch e.Type {
	case events.MessageEnd:
		if m := e.Message; m != nil && m.Role == llm.RoleToolResult {
			t.results = append(t.results, *m)
		}
	case events.ToolExecutionStart:
		if e.CallIndex >= 0 && e.CallIndex < len(t.calls) {
			e.Args = t.calls[e.CallIndex].Arguments
		}
	case events.TurnEnd:
		e.Message, e.ToolResults = t.reply, slices.Clip(t.results)
	case events.AgentEnd:
		e.Message, t.ended = t.reply, true
	}
}
