package simulation

import (
	"context"
	"reflect"
	"slices"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

// A walk follows a lane through the tree by its events alone.
type walk struct {
	*World
	h    *history
	lane string
	leaf string
	// messages are those that the lane has added, on whichever branch.
	messages []llm.Message
}

// judgeWalk: a lane's leaf moves only as its events say, so a summary that failed has changed nothing.
func (w *World) judgeWalk(h *history, lane string) *walk {
	k := &walk{World: w, h: h, lane: lane}
	var target string
	for i := range h.events {
		switch e := &h.events[i]; {
		case e.Lane != lane:
		case e.Type == events.LaneOpen:
			k.leaf = e.EntryID
		case e.Type == events.MessageEnd, e.Type == events.EntryAdd:
			k.extend(e.EntryID)
		case e.Type == events.CompactionEnd && e.Outcome == events.Completed:
			k.extend(e.EntryID)
			k.judgeCompaction()
		case e.Type == events.RewindStart:
			target = e.EntryID
		case e.Type == events.RewindEnd && e.Outcome == events.Completed:
			left := k.leaf
			if k.leaf = target; e.EntryID != target {
				k.extend(e.EntryID)
				k.judgeBranchSummary(left)
			}
		}
	}
	return k
}

func (k *walk) extend(id string) {
	entry := k.h.log.Entry(id)
	if entry == nil {
		k.failf("one branch: an event of lane %s names entry %q, which the tree lacks", k.lane, id)
		return
	}
	k.reach(entry.ParentID)
	if k.leaf = id; entry.Type == session.EntryMessage {
		k.messages = append(k.messages, *entry.Message)
	}
}

// reach allows for the two moves that have no event: a resume from before a failed reply, and an append.
func (k *walk) reach(id string) {
	before := k.h.log.Entry(k.leaf)
	for before != nil && before.Type == session.EntryCustom {
		before = k.h.log.Entry(before.ParentID)
	}
	switch entry := k.h.log.Entry(id); {
	case id == k.leaf:
	case before != nil && before.Type == session.EntryMessage && before.Message.Failed() && before.ParentID == id:
	case entry != nil && entry.Type == session.EntryMessage && !k.h.announced(id):
		k.extend(id)
	default:
		k.failf("one branch: lane %s is at %q, but its events lead to %q", k.lane, Outline(k.h.context(id)), Outline(k.h.context(k.leaf)))
	}
	k.leaf = id
}

func (h *history) announced(id string) bool {
	return slices.ContainsFunc(h.events, func(e events.Event) bool { return e.Type == events.MessageEnd && e.EntryID == id })
}

// context returns what a model is given at an entry.
func (h *history) context(id string) []llm.Message {
	entries, _ := h.log.Context(context.Background(), id) // The log has checked that each entry has its parent.
	return session.Transcript(entries)
}

// conversation returns all that was said on the way to an entry, as if nothing had been compacted.
func (k *walk) conversation(id string) []gist {
	branch, _ := k.h.log.Branch(context.Background(), id)
	return k.unfold(session.Transcript(slices.DeleteFunc(branch, func(e session.Entry) bool { return e.Type == session.EntryCompaction }))...)
}

// judgeCompaction: each message is either in the summary or kept, and a result is kept only with its call.
func (k *walk) judgeCompaction() {
	if got, want := k.unfold(k.h.context(k.leaf)...), k.conversation(k.leaf); !slices.Equal(got, want) {
		k.failf("a compaction loses nothing: that of lane %s stands for %v, not for %v", k.lane, got, want)
	}
	if kept := k.unfold(k.h.log.Entry(k.leaf).Kept...); len(kept) > 0 && kept[0].role == llm.RoleToolResult {
		k.failf("a compaction of lane %s has parted %v from its call", k.lane, kept[0])
	}
}

// judgeBranchSummary: it covers the end of the branch that was left, from no later than where the two part.
func (k *walk) judgeBranchSummary(left string) {
	entry := k.h.log.Entry(k.leaf)
	covers, was, now := k.covered(entry.Summary), k.conversation(left), k.conversation(entry.ParentID)
	shared := len(was) - len(covers)
	if entry.FromID != left || shared < 0 || shared > len(now) || !slices.Equal(was, slices.Concat(now[:shared], covers)) {
		k.failf("a branch summary loses nothing: lane %s went from %v to %v with a summary of %v", k.lane, was, now, covers)
	}
}

// judgeFacts: the facts are what the events say, in their order.
func (w *World) judgeFacts(id string, h *history) {
	told := session.State{Registers: map[string]*session.Register{}}
	for i := range h.events {
		if e := &h.events[i]; e.Type == events.FactUpdate {
			key, value := new(factOf(e)).Register()
			if told.Registers[key] = value; value == nil {
				delete(told.Registers, key)
			}
		}
	}
	if got, want := h.log.Facts(), told.Facts(); !reflect.DeepEqual(got, want) {
		w.failf("the facts of %s are %+v, but its events lead to %+v", id, got, want)
	}
}

func factOf(e *events.Event) session.Fact {
	return session.Fact{Kind: session.FactKind(e.FactKind), Key: e.Key, Value: e.Text}
}
