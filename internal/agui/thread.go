package agui

import (
	"fmt"
	"slices"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

// A thread is a session's main lane as a front end should have it.
//
// A reply needs its id before it has an entry, and every server must come to the same one. So it is named after the
// message that it follows, and numbered among the replies to that. Its calls are named after it, since models repeat ids.
type thread struct {
	// status is as of the snapshot, but for the approvals that the request has answered.
	status harness.LaneStatus
	// stored are the messages from the root to the leaf, and queued those from front ends that have yet to follow.
	stored, queued []message
	// runs has the keys of the runs that have brought a message, to any branch.
	runs map[string]bool
	// grounding is the last that the model was given, unless it has been compacted away.
	grounding string
	// last is the last message of the lane, shown or not.
	last llm.Message

	nodes map[string]*node
	// leaf is the last entry that holds a message.
	leaf string
	// open are the calls of the last reply that lack a result.
	open []openCall
}

type node struct {
	session.Entry
	// anchor is the nearest entry that holds a message, this one included. It counts the replies that follow it.
	anchor  string
	replies int
	replyID string
}

type openCall struct {
	id, providerID string
	index          int
}

func newThread(tree *harness.Tree) *thread {
	t := &thread{runs: map[string]bool{}, nodes: map[string]*node{"": {}}}
	for _, lane := range tree.Lanes {
		if lane.Name == session.MainLane {
			t.status = lane
		}
	}
	for _, entry := range tree.Entries {
		t.note(entry)
	}
	t.moveTo(t.status.Leaf)
	t.queue(slices.Concat(t.status.Results, t.status.Incoming, t.status.Steering))
	return t
}

func (t *thread) messages() []message { return slices.Concat(t.stored, t.queued) }

// replyID returns the id of the next reply to the message in an entry.
func (t *thread) replyID(anchor string) string {
	return fmt.Sprintf("%s-%d", anchor, t.nodes[anchor].replies+1)
}

// note adds an entry to the tree.
func (t *thread) note(entry session.Entry) *node {
	n := &node{Entry: entry}
	if parent := t.nodes[entry.ParentID]; parent != nil {
		n.anchor = parent.anchor
	}
	if entry.Type == session.EntryMessage {
		if from := originOf(entry.Message); from != nil {
			t.runs[from.Run] = true
		} else if entry.Message.Role == llm.RoleAssistant {
			n.replyID = t.replyID(n.anchor)
			t.nodes[n.anchor].replies++
		}
		n.anchor = entry.ID
	}
	t.nodes[entry.ID] = n
	return n
}

func (t *thread) moveTo(entry string) {
	var branch []*node
	for n := t.nodes[entry]; n != nil && n.ID != ""; n = t.nodes[n.ParentID] {
		branch = append(branch, n)
	}
	t.stored, t.open, t.leaf, t.grounding, t.last = nil, nil, "", "", llm.Message{}
	for _, n := range slices.Backward(branch) {
		t.extend(n)
	}
}

// add takes a message that the run has just stored, and returns what a front end sees of it.
func (t *thread) add(entry string, m *llm.Message) []message {
	added := t.extend(t.note(session.Entry{Type: session.EntryMessage, ID: entry, ParentID: t.leaf, Message: m}))
	if len(added) > 0 {
		if i := slices.IndexFunc(t.queued, func(q message) bool { return q.ID == added[0].ID }); i == 0 {
			t.queued = t.queued[1:]
		} else if i > 0 {
			t.queued = slices.Delete(t.queued, i, i+1)
		}
	}
	return added
}

func (t *thread) extend(n *node) []message {
	if n.Type == session.EntryCompaction {
		t.grounding = ""
	}
	if n.Type != session.EntryMessage {
		return nil
	}
	t.leaf, t.last = n.ID, *n.Message
	var added []message
	switch m, from := n.Message, originOf(n.Message); {
	case from != nil && from.ID == "":
		t.grounding = m.Text()
	case from != nil && from.Call == "":
		added = []message{asPosted(from.ID, m)}
	case m.Role == llm.RoleUser:
		added = []message{asPosted(n.ID, m)}
	case m.Role == llm.RoleAssistant:
		added, t.open = messagesOf(n.replyID, piecesOf(n.replyID, m)), nil
		for i, block := range m.Content {
			if block.Type == llm.BlockToolCall && !m.Failed() {
				t.open = append(t.open, openCall{pieceID(n.replyID, i, block.Type), block.ID, len(t.open)})
			}
		}
	case m.Role == llm.RoleToolResult:
		if i := slices.IndexFunc(t.open, func(c openCall) bool { return c.providerID == m.ToolCallID }); i >= 0 {
			added = []message{asPosted(n.ID, m)}
			if added[0].ToolCallID = t.open[i].id; from != nil {
				added[0].ID = from.ID
			}
			t.open = slices.Delete(t.open, i, i+1)
		}
	}
	for i := range added {
		added[i].entry, added[i].parent = n.ID, n.ParentID
	}
	t.stored = append(t.stored, added...)
	return added
}

func (t *thread) queue(messages []llm.Message) {
	for i := range messages {
		from := originOf(&messages[i])
		if from == nil || from.ID == "" {
			continue
		}
		m, at := asPosted(from.ID, &messages[i]), len(t.queued)
		if from.Call != "" { // A result is stored ahead of any steering.
			m.ToolCallID = from.Call
			for at > 0 && t.queued[at-1].Role != roleTool {
				at--
			}
		}
		t.runs[from.Run], t.queued = true, slices.Insert(t.queued, at, m)
	}
}

// asPosted is the inverse of [storable].
func asPosted(id string, m *llm.Message) message {
	out := message{ID: id, Role: string(m.Role), Content: contentOf(m.Content), ToolCallID: m.ToolCallID}
	if m.Role == llm.RoleToolResult {
		out.Role = roleTool
	}
	if m.IsError {
		out.Metadata = object{"pinion": object{"isError": true}} // TOOL_CALL_RESULT has no field for it.
	}
	for _, call := range m.ToolCalls() {
		out.ToolCalls = append(out.ToolCalls, toolCall{call.ID, "function", function{call.Name, string(call.Arguments)}})
	}
	return out
}

// callOf returns the id of the call that an approval is about, unless a front end does not have it.
func (t *thread) callOf(approval *harness.Approval) string {
	i := slices.IndexFunc(t.open, func(c openCall) bool { return c.index == approval.CallIndex })
	if i < 0 || approval.Subagent != "" {
		return ""
	}
	return t.open[i].id
}
