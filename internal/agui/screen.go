package agui

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
)

// blank stands in for reasoning that was taken back. A client keeps its own reasoning unless a snapshot has some.
var blank = message{ID: "pinion-no-reasoning", Role: roleReasoning}

// A screen writes events, and knows the messages that a front end has made of them.
type screen struct {
	out bytes.Buffer
	// legacy says that the front end is older than 1.0.
	legacy bool

	shown    []message
	hasBlank bool
	// behind says that the thread has messages that no event has told of.
	behind bool
	// posted are the front end's own messages, by id. A snapshot gives them back as they came, and so its instructions.
	posted       map[string]message
	instructions []message
}

func newScreen(in *input) *screen {
	s := &screen{legacy: in.ProtocolVersion == "", instructions: in.instructions, posted: map[string]message{}}
	for _, m := range in.conversation {
		if m.ID == blank.ID {
			s.hasBlank = true
		} else {
			s.shown, s.posted[m.ID] = append(s.shown, m), m
		}
	}
	return s
}

func (s *screen) emit(kind string, fields object) {
	fields["type"] = kind
	s.out.WriteString("data: ")
	s.out.Write(encode(fields))
	s.out.WriteString("\n\n")
}

func (s *screen) flush(w io.Writer) error {
	_, err := s.out.WriteTo(w)
	return err
}

func (s *screen) result(m message) {
	event := object{"messageId": m.ID, "role": m.Role, "toolCallId": m.ToolCallID, "content": s.readable(m).Content}
	if m.Metadata != nil {
		event["metadata"] = m.Metadata
	}
	s.emit("TOOL_CALL_RESULT", event)
	s.shown = append(s.shown, m)
}

// readable leaves out the images that a front end would refuse.
func (s *screen) readable(m message) message {
	if s.legacy {
		m.Content = textContent(m.Content.text())
	}
	return m
}

func isReasoning(m message) bool { return m.Role == roleReasoning }

// sync makes the front end's messages equal to want, if they are not.
func (s *screen) sync(want []message) {
	s.behind = false
	if slices.EqualFunc(s.shown, want, same) && (!s.hasBlank || !slices.ContainsFunc(want, isReasoning)) {
		return
	}
	// A snapshot moves nothing that a client has, so what is out of place has to go first.
	wanted := map[string]bool{}
	for i := range want {
		wanted[want[i].ID] = true
	}
	inPlace := 0
	for _, m := range s.shown {
		if !wanted[m.ID] {
			continue
		} else if inPlace == len(want) || m.ID != want[inPlace].ID {
			s.snapshot(slices.Clone(want[:inPlace]))
			break
		}
		inPlace++
	}
	s.snapshot(want)
}

func (s *screen) snapshot(messages []message) {
	list := []json.RawMessage{}
	for _, m := range s.instructions {
		list = append(list, m.posted)
	}
	for _, m := range messages {
		if own, found := s.posted[m.ID]; found && same(own, m) {
			list = append(list, own.posted)
		} else {
			list = append(list, encode(s.readable(m)))
		}
	}
	if s.hasBlank = (s.hasBlank || slices.ContainsFunc(s.shown, isReasoning)) && !slices.ContainsFunc(messages, isReasoning); s.hasBlank {
		list = append(list, encode(blank))
	}
	s.emit("MESSAGES_SNAPSHOT", object{"messages": list})
	s.shown = messages
}
