package harness

import (
	"bytes"
	"errors"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
)

// A commit's journal says what the lanes' machines were given, so that [Verify] can give it to them again.
// Recovery never reads it. Its messages and tools are, as a rule, references to the rest of the commit.
type journal []journalPart

// A journalPart is one of three things.
type journalPart struct {
	Lane string `json:"lane"`
	// MovedTo is the leaf whose transcript replaced the machine's.
	MovedTo *string `json:"movedTo"`
	// Unsent is an attempt at a model request that has ended before any gateway had it.
	Unsent string `json:"unsent"`

	Inputs   codec.Raw    `json:"inputs"`
	Messages []messageRef `json:"messages"`
	// Tools has nothing in place of the list that the commit leaves in the lane's register.
	Tools [][]byte `json:"tools"`

	given loop.Journal
}

// A messageRef names an entry of its commit, counted from 1, or a register, or else has the message.
type messageRef struct {
	Entry    int          `json:"entry"`
	Register string       `json:"register"`
	Message  *llm.Message `json:"message"`
}

// noteInputs moves what the machine has noted into the lane's journal.
func (l *lane) noteInputs() {
	if given := l.machine.TakeJournal(); given.Inputs != nil {
		l.journal = append(l.journal, journalPart{Lane: l.name, given: given})
	}
}

// sealJournal puts the journal into the draft, which must be otherwise complete.
func (o *owner) sealJournal() {
	if len(o.journal) == 0 {
		return
	}
	places := make(map[*llm.Message]messageRef, len(o.draft.Entries))
	for key, register := range o.draft.Registers {
		if register != nil {
			places[register.Message] = messageRef{Register: key}
		}
	}
	for i := range o.draft.Entries {
		places[o.draft.Entries[i].Message] = messageRef{Entry: i + 1}
	}
	for i := range o.journal {
		part := &o.journal[i]
		part.Inputs = part.given.Inputs
		for _, message := range part.given.Messages {
			ref, found := places[message]
			if !found {
				ref.Message = message
			}
			part.Messages = append(part.Messages, ref)
		}
		for _, specs := range part.given.Tools {
			data := codec.Marshal(specs)
			if bytes.Equal(data, dataOf(o.registersWith(toolsPrefix+part.Lane), toolsPrefix+part.Lane)) {
				data = nil
			}
			part.Tools = append(part.Tools, data)
		}
	}
	o.draft.Journal, o.journal = codec.Marshal(o.journal), nil
}

func journalOf(c *session.Commit) (parts journal, err error) {
	if c.Journal != nil {
		err = codec.Unmarshal(c.Journal, &parts)
	}
	return parts, err
}

// open is the inverse of sealJournal, for a commit that leaves the registers as in after.
func (part *journalPart) open(c *session.Commit, after registers) (loop.Journal, error) {
	given := loop.Journal{Inputs: part.Inputs}
	for _, ref := range part.Messages {
		if register := c.Registers[ref.Register]; register != nil {
			ref.Message = register.Message
		} else if ref.Entry > 0 && ref.Entry <= len(c.Entries) {
			ref.Message = c.Entries[ref.Entry-1].Message
		}
		if ref.Message == nil {
			return given, errors.New("its journal names a message that is not there")
		}
		given.Messages = append(given.Messages, ref.Message)
	}
	for _, data := range part.Tools {
		var specs []tool.Spec
		if len(data) == 0 {
			data = dataOf(after, toolsPrefix+part.Lane)
		}
		if err := codec.Unmarshal(data, &specs); err != nil {
			return given, err
		}
		given.Tools = append(given.Tools, specs)
	}
	return given, nil
}
