package harness

import (
	"cmp"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
)

// replyCall stands for a model request where a call's index is wanted.
const replyCall = -1

// A signature says who made an attempt, and goes on the event that ends it. A hook may come between the two.
type signature struct {
	Call    int           `json:"call"`
	ID      effect.ID     `json:"id"`
	Process string        `json:"process"`
	Took    time.Duration `json:"took"`
	Files   uint64        `json:"files"`
}

func (in *intent) signature() signature {
	s := signature{Call: in.Effect.Call, ID: in.ID, Process: in.seen.executor, Took: cmp.Or(in.seen.took, in.seen.running), Files: in.seen.snapshot}
	if in.kind() == effect.Model {
		s.Call = replyCall
	}
	return s
}

func (s signature) sign(e *events.Event) {
	e.EffectID, e.Process, e.DurationMS = string(s.ID), s.Process, s.Took.Milliseconds()
	e.FilesNumber = cmp.Or(s.Files, e.FilesNumber)
}

// keepSignature replaces that of a summary's earlier part.
func (op *operation) keepSignature(in *intent) {
	if s := in.signature(); s.ID != "" {
		op.Signatures = append(slices.DeleteFunc(op.Signatures, func(other signature) bool { return other.Call == s.Call }), s)
	}
}

// sign gives an event the signature of the attempt that it ends, if it ends one.
func (op *operation) sign(e *events.Event) {
	call := replyCall
	switch {
	case e.Type == events.ToolExecutionEnd:
		call = e.CallIndex
	case e.Type == events.MessageEnd && e.Message.Role == llm.RoleAssistant, e.Type == events.CompactionEnd, e.Type == events.RewindEnd:
	default:
		return
	}
	if i := slices.IndexFunc(op.Signatures, func(s signature) bool { return s.Call == call }); i >= 0 {
		op.Signatures[i].sign(e)
		op.Signatures = slices.Delete(op.Signatures, i, i+1)
	}
}

// attempting reports whether any lane has an attempt that may be streaming.
func attempting(all registers) bool {
	return slices.ContainsFunc(named(all, opPrefix), func(lane string) bool {
		op, _ := readOperation(all, lane) // Its owner reports what cannot be read.
		return op != nil && slices.ContainsFunc(op.Intents, func(in *intent) bool { return in.ID != "" })
	})
}
