package pi

import (
	"slices"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

const (
	// unbounded is a window that cuts no summary short, as pi cuts none.
	unbounded = 1 << 28
	// overhead is about the memory that a copy takes besides its text.
	overhead = 512
)

// An edit changes what a model is given of an earlier message.
type edit struct {
	target  string
	omits   bool
	content []llm.Block
}

// keep gives a compaction the copies that make it self-contained. In pi it points back instead.
func (r *reader) keep(n *node, rec *record) error {
	if rec.SystemMessage != nil {
		n.prompt = prompt{}.with(rec.SystemMessage)
	}
	n.System = n.prompt.opening(n.at)
	r.spendOn(n.prompt)

	if rec.RetainedTail != nil {
		for i := range rec.RetainedTail {
			m, err := rec.RetainedTail[i].convert(n.at)
			if err != nil {
				return err
			}
			n.Kept = appendCopy(n.Kept, *m)
		}
		return nil
	}
	// Like pi, keep nothing if the entry is not on this branch.
	if first := r.nodes[rec.FirstKeptID]; first != nil {
		if path := r.pathTo(n.parent, first.depth); len(path) > 0 && path[0] == first {
			n.keptFrom, n.Kept = first, project(nil, path)
		}
	}
	return nil
}

// pathTo returns the end of last's branch, from a depth on.
func (r *reader) pathTo(last *node, depth int) (path []*node) {
	for n := last; n.depth >= depth; n = n.parent {
		path, r.room = append(path, n), r.room-n.size-overhead
	}
	slices.Reverse(path)
	return path
}

func (r *reader) spendOn(p prompt) {
	r.room -= len(p.text()) + p.parts()*overhead
	for _, def := range p.tools {
		r.room -= len(def.Description) + len(def.Parameters)
	}
}

// project appends copies of the messages of a path, as its edits leave them.
func project(messages []llm.Message, path []*node) []llm.Message {
	edits := map[string]*edit{}
	for _, n := range path {
		if n.edit != nil {
			edits[n.edit.target] = n.edit
		}
	}
	for _, n := range path {
		switch e := edits[n.ID]; {
		case n.Message == nil, n.Type == session.EntryCompaction, e != nil && e.omits:
		case e != nil:
			edited := *n.Message
			edited.Content = e.content
			messages = appendCopy(messages, edited)
		default:
			messages = appendCopy(messages, *n.Message)
		}
	}
	return messages
}

func appendCopy(messages []llm.Message, m llm.Message) []llm.Message {
	if m.Usage = (llm.Usage{}); m.Role == llm.RoleSystem {
		return messages // The compaction's own stands for it.
	}
	return append(messages, m)
}

// applyEdits turns the last edit in leaf's context into a compaction that holds the edited
// context, since entries never change. Doing so for every edit would copy a context each time.
func (r *reader) applyEdits(leaf *node) {
	var last *node
	start := leaf
	for ; start != &r.root && start.Type != session.EntryCompaction; start = start.parent {
		if last == nil && r.matters(start.edit) {
			last = start
		}
	}
	if last == nil {
		return
	}
	kept, from := start.Kept, start.depth+1
	if start.keptFrom != nil {
		kept, from = nil, start.keptFrom.depth
	}
	last.Entry = session.Entry{
		Type: session.EntryCompaction, ID: last.ID, ParentID: last.ParentID,
		Summary: start.Summary, ReadFiles: start.ReadFiles, ModifiedFiles: start.ModifiedFiles, Message: start.Message,
		System: last.prompt.opening(last.at), Kept: project(slices.Clip(kept), r.pathTo(last, from)),
	}
}

// matters is false for the edits with which pi hides failed replies, which reach no model here anyway.
func (r *reader) matters(e *edit) bool {
	if e == nil {
		return false
	}
	target := r.nodes[e.target]
	return target != nil && target.Message != nil && !target.Message.Failed()
}
