package harness

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/internal/summary"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/session"
)

func now() int64 { return time.Now().UnixMilli() }

// addEntry adds an entry under the lane's leaf, which stays where it is.
func (o *owner) addEntry(l *lane, entry session.Entry) session.Entry {
	entry.ID, entry.ParentID = rand.Text()[:12], l.leaf()
	o.draft.Entries = append(o.draft.Entries, entry)
	return entry
}

// extend makes an entry the lane's leaf, and returns its id.
func (o *owner) extend(l *lane, entry session.Entry) string {
	entry.Files = o.filesFor(l, &entry)
	if entry = o.addEntry(l, entry); entry.Type == session.EntryCompaction {
		l.history = nil
	}
	l.history, l.dirty = append(l.history, entry), true
	return entry.ID
}

func (l *lane) leaf() string {
	if len(l.history) == 0 {
		return ""
	}
	return l.history[len(l.history)-1].ID
}

// followHistory gives the machine the transcript of a history that has changed other than by a message.
func (l *lane) followHistory() {
	l.noteInputs()
	l.journal = append(l.journal, journalPart{Lane: l.name, MovedTo: new(l.leaf())})
	l.machine.Replace(session.Transcript(l.history))
}

// contextAt returns the history that a lane has at an entry. Any failure but that there is no such entry ends the ownership.
func (o *owner) contextAt(id string) ([]session.Entry, error) {
	history, err := o.log.Context(o.ctx, id)
	if err != nil && !errors.Is(err, session.ErrNoEntry) {
		o.failure = err
	}
	return history, err
}

func (l *lane) moveTo(history []session.Entry) {
	l.history, l.dirty = history, true
	l.followHistory()
	transcript := l.machine.Transcript()
	last := len(transcript) - 1
	l.spent = spending{Unanswered: last >= 0 && (transcript[last].Role == llm.RoleUser || transcript[last].Role == llm.RoleToolResult)}
}

func (o *owner) openLane(l *lane, cmd *Command) error {
	if !l.fresh {
		return ErrLaneExists
	}
	history, err := o.contextAt(cmd.Entry)
	if err == nil {
		l.moveTo(history)
	}
	return err
}

// rewind takes one commit, unless it has to wait for a summary.
func (o *owner) rewind(l *lane, cmd *Command) error {
	there, err := o.contextAt(cmd.Entry)
	if err != nil {
		return err
	}
	s := &summarizing{Target: cmd.Entry, Instructions: cmd.Instructions, KeepFiles: cmd.KeepFiles}
	if _, err := o.filesAfterRewind(l, s, there); err != nil {
		return err
	}
	for s.Shared < min(len(there), len(l.history)) && there[s.Shared].ID == l.history[s.Shared].ID {
		s.Shared++
	}
	previous, left := l.material(s)
	summarize := cmd.Summarize && (previous != "" || len(left) > 0)
	if summarize && l.settings.Model == "" {
		return ErrNoModel
	}
	l.begin(Rewind, cmd.Route)
	o.emit(l, events.Event{Type: events.RewindStart, EntryID: cmd.Entry})
	if summarize {
		o.beginSummary(l, s)
	} else {
		o.endRewind(l, s, events.Event{Outcome: events.Completed})
	}
	return nil
}

func (o *owner) endRewind(l *lane, s *summarizing, end events.Event) {
	if end.Outcome == events.Completed {
		if err := o.completeRewind(l, s, &end); err != nil {
			end.Outcome, end.Reason = events.Failed, err.Error()
		}
	}
	end.Type, end.EntryID = events.RewindEnd, l.leaf()
	o.emit(l, end)
}

// completeRewind changes nothing if it fails, as it does if another lane has set to work while the summary was made.
func (o *owner) completeRewind(l *lane, s *summarizing, end *events.Event) error {
	entry, left := session.Entry{Type: session.EntryBranchSummary, Summary: s.Text, FromID: l.leaf()}, l.history[s.Shared:]
	there, err := o.contextAt(s.Target)
	if err != nil {
		o.failure = err
		return err
	}
	if f, err := o.filesAfterRewind(l, s, there); err != nil {
		return err
	} else if f != nil {
		end.FilesNumber = f.Latest.Number
		o.set(filesKey, codec.Marshal(f))
		o.endStay()
	}
	if l.moveTo(there); s.Text != "" {
		entry.ReadFiles, entry.ModifiedFiles = summary.Files(left, session.Transcript(left))
		entry.Message = summary.Branch(&entry, s.Plan.Window)
		entry.Message.Timestamp, end.Message = now(), entry.Message
		o.extend(l, entry)
		l.followHistory()
	}
	return nil
}

// askAgain moves the lane to before its failed reply, which stays in the tree, and starts a run.
func (o *owner) askAgain(l *lane, opts loop.Options) error {
	for i, entry := range slices.Backward(l.history) {
		switch {
		case entry.Type == session.EntryCustom:
			continue
		case entry.Type != session.EntryMessage || !entry.Message.Failed():
			return loop.ErrCannotContinue
		}
		trial, err := loop.Restore(session.Transcript(l.history[:i]), l.machine.Save())
		if err == nil {
			err = trial.Continue(opts)
		}
		if err != nil {
			return err
		}
		l.history = l.history[:i:i]
		l.followHistory()
		return l.machine.Continue(opts)
	}
	return loop.ErrCannotContinue
}

func (o *owner) append(l *lane, messages []llm.Message) error {
	for i := range messages {
		if messages[i].Timestamp == 0 {
			messages[i].Timestamp = now()
		}
	}
	if err := l.machine.Append(messages...); err != nil {
		return err
	}
	for i := range messages {
		o.extend(l, session.Entry{Type: session.EntryMessage, Message: &messages[i]})
	}
	return nil
}

// addCustom needs no idle lane, since the entry is no part of a transcript.
func (o *owner) addCustom(l *lane, cmd *Command) error {
	entry := session.Entry{Type: session.EntryCustom, ID: cmd.ID, CustomType: cmd.CustomType, Data: cmd.Data}
	if entry.CustomType == "" || len(entry.CustomType) > maxCustomType {
		return fmt.Errorf("an application's entry needs a type of 1 to %d bytes", maxCustomType)
	}
	if err := entry.Validate(); err != nil {
		return err
	}
	o.emit(l, events.Event{Type: events.EntryAdd, EntryID: o.extend(l, entry)})
	return nil
}

const maxCustomType = 256
