// Package pi reads the session files of the pi coding agent, versions 1 to 3.
//
// Every line becomes an entry under its own id, so the tree keeps its shape. A line
// that has no counterpart here, such as a change of model, becomes an application's entry.
package pi

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

// HeaderType is the type of a file's first line.
const HeaderType = "session"

const version = 3

// A File is a session as pi left it.
type File struct {
	// Draft has the entries and the usage, and no registers.
	Draft *session.Draft
	Facts []session.Fact
	// Leaf is the last entry, and the settings are those of its branch.
	Leaf, Model, System string
	Thinking            llm.ThinkingLevel
	// Folder is where pi worked.
	Folder string
	// Unknown are the types of entry that this release does not know, each once.
	Unknown []string
}

// A node is an entry, and what holds at that place in its branch.
type node struct {
	session.Entry
	parent *node
	depth  int
	// size is about that of the entry's message.
	size  int
	at    time.Time
	usage session.UsageRow
	edit  *edit
	// keptFrom is the first entry that a compaction has copied.
	keptFrom *node

	model, thinking string
	prompt          prompt
}

type reader struct {
	header struct {
		Version   int       `json:"version"`
		Timestamp time.Time `json:"timestamp"`
		Folder    string    `json:"cwd"`
	}
	// root is above the entries, and holds the settings of a header of version 1.
	root    node
	order   []*node
	nodes   map[string]*node
	facts   []session.Fact
	unknown map[string]bool
	// room is the number of bytes that may still be copied from one entry into another.
	room int
}

// Read converts a file. Its compactions may copy up to room bytes. An error is about the last line that was taken.
func Read(lines iter.Seq[[]byte], room int) (*File, error) {
	r := &reader{nodes: map[string]*node{}, unknown: map[string]bool{}, room: room}
	take := r.begin
	for line := range lines {
		if err := take(line); err != nil {
			return nil, err
		}
		if take = r.add; r.room < 0 {
			return nil, fmt.Errorf("the file's compactions and system messages repeat more than %d MiB of it", room>>20)
		}
	}
	if len(r.order) == 0 {
		return nil, errors.New("the session has no entries")
	}
	return r.finish()
}

func (r *reader) begin(line []byte) error {
	var first record
	if err := cmp.Or(decode(line, &r.header), decode(line, &first)); err != nil {
		return err
	}
	if r.header.Version > version {
		return fmt.Errorf("the file is in version %d of pi's format, and this release reads 1 to %d", r.header.Version, version)
	}
	r.root = node{at: r.header.Timestamp, model: modelName(first.Provider, first.ModelID), thinking: first.ThinkingLevel}
	if r.root.at.IsZero() {
		r.root.at = time.Now()
	}
	return nil
}

func (r *reader) add(line []byte) error {
	rec, err := decodeRecord(line)
	if err != nil {
		return err
	}
	if r.header.Version < 2 {
		// Version 1 is a list without ids.
		rec.ID, rec.FirstKeptID, rec.ParentID = listID(len(r.order)+1), listID(rec.FirstKeptIndex), listID(len(r.order))
	}
	parent := r.nodes[rec.ParentID]
	switch {
	case rec.Type == "" || rec.Type == HeaderType:
		return errors.New("an entry needs a type, and a file holds one session")
	case rec.ID == "":
		return errors.New("the entry has no id")
	case r.nodes[rec.ID] != nil:
		return fmt.Errorf("an earlier entry has the id %.40q too", rec.ID)
	case rec.ParentID == "":
		parent = &r.root
	case parent == nil:
		return fmt.Errorf("the entry's parent %.40q is on no earlier line", rec.ParentID)
	}
	n := &node{
		Entry:  session.Entry{ID: rec.ID, ParentID: rec.ParentID},
		parent: parent, depth: parent.depth + 1, size: len(line), at: cmp.Or(rec.Timestamp, parent.at),
		model: parent.model, thinking: parent.thinking, prompt: parent.prompt,
	}
	if err := r.convert(n, rec, line); err != nil {
		return err
	}
	r.order, r.nodes[n.ID] = append(r.order, n), n
	return nil
}

func listID(index int) string {
	if index <= 0 {
		return ""
	}
	return "pi" + strconv.Itoa(index)
}

func (r *reader) finish() (*File, error) {
	leaf := r.order[len(r.order)-1]
	r.applyEdits(leaf)
	f := &File{
		Draft: session.NewDraft(), Facts: r.facts, Folder: r.header.Folder, Unknown: slices.Sorted(maps.Keys(r.unknown)),
		Leaf: leaf.ID, Model: leaf.model, System: leaf.prompt.text(), Thinking: thinkingLevels[leaf.thinking],
	}
	for _, n := range r.order {
		var rows []session.UsageRow
		if !n.usage.Usage.IsZero() {
			n.usage.EffectID, n.usage.Lane = "pi-"+n.ID, session.MainLane
			rows = append(rows, n.usage)
		}
		if err := f.Draft.Grow(n.at, &n.Entry, rows...); err != nil {
			return nil, err
		}
	}
	return f, nil
}

var thinkingLevels = map[string]llm.ThinkingLevel{
	"off": llm.ThinkingOff, "minimal": llm.ThinkingMinimal, "low": llm.ThinkingLow, "medium": llm.ThinkingMedium,
	"high": llm.ThinkingHigh, "xhigh": llm.ThinkingXHigh, "max": llm.ThinkingXHigh,
}

func modelName(provider, id string) string {
	switch {
	case provider == "" || id == "":
		return ""
	case provider == "google":
		provider = "gemini"
	}
	return provider + "/" + id
}
