package session

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/pinion/pinion/pkg/llm"
)

// EntryType says what an Entry is. Readers should skip types that they do not know.
type EntryType string

// The kinds of entry.
const (
	EntryMessage EntryType = "message"
	// EntryCompaction stands for all that comes before it, so a context starts there.
	EntryCompaction EntryType = "compaction"
	// EntryBranchSummary tells a model of the branch that its lane has left.
	EntryBranchSummary EntryType = "branchSummary"
	// EntryCustom is an application's own. No model sees it.
	EntryCustom EntryType = "custom"
	// EntryLateResult holds a result that came after its call was given up. It is
	// a leaf beside the transcript, so no model ever sees it.
	EntryLateResult EntryType = "lateResult"
)

// An Entry is a node of a session's tree. It never changes.
type Entry struct {
	Type EntryType `json:"type"`
	ID   string    `json:"id"`
	// ParentID is empty at a root.
	ParentID string `json:"parentId"`
	// Message is, in a compaction or a branch summary, the summary as a model is given it.
	Message *llm.Message `json:"message,omitempty"`
	// Files is set where a branch's private workspace has changed, and in each compaction. See [FilesOf].
	Files *Snapshot `json:"files,omitempty"`

	// A compaction and a branch summary have a summary, and name the files of the calls that it covers.
	Summary       string   `json:"summary,omitempty"`
	ReadFiles     []string `json:"readFiles,omitempty"`
	ModifiedFiles []string `json:"modifiedFiles,omitempty"`
	// FromID is the leaf of the branch that was left.
	FromID string `json:"fromId,omitempty"`

	// A compaction's context is System, Message and Kept. These are copies, which
	// have no usage, since that described a longer context, and may be cut short.
	System []llm.Message `json:"system,omitempty"`
	Kept   []llm.Message `json:"kept,omitempty"`
	// TokensBefore is the size of the context that it replaced.
	TokensBefore int64 `json:"tokensBefore,omitempty"`

	// CustomType names the kind of an application's entry, and Data is any JSON.
	CustomType string          `json:"customType,omitempty"`
	Data       json.RawMessage `json:"data,omitempty"`
}

// Validate reports what keeps e from being stored, if anything does.
func (e *Entry) Validate() error {
	switch {
	case e.ID == "":
		return errors.New("an entry needs an id")
	case e.Message == nil && (e.Type == EntryMessage || e.Type == EntryBranchSummary):
		return fmt.Errorf("entry %s lacks its message", e.ID)
	case len(e.Data) > 0 && !json.Valid(e.Data):
		return fmt.Errorf("the data of entry %s is not JSON", e.ID)
	}
	return nil
}

// Transcript returns the messages that a model has after a branch, oldest first.
func Transcript(branch []Entry) []llm.Message {
	messages := make([]llm.Message, 0, len(branch))
	for i := range branch {
		switch e := &branch[i]; e.Type {
		case EntryMessage, EntryBranchSummary:
			messages = append(messages, *e.Message)
		case EntryCompaction:
			messages = slices.Clone(e.System)
			if e.Message != nil { // There is none if a result only had to be cut short.
				messages = append(messages, *e.Message)
			}
			messages = append(messages, e.Kept...)
		}
	}
	return messages
}
