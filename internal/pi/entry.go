package pi

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/pinion/pinion/internal/summary"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

var knownTypes = []string{
	"message", "custom_message", "compaction", "branch_summary", "custom", "context_edit",
	"model_change", "thinking_level_change", "usage", "label", "session_info",
}

// decodeRecord reads only the place of a record of unknown type, whose other fields may mean anything.
func decodeRecord(line []byte) (*record, error) {
	rec := new(record)
	err := decode(line, rec)
	if err == nil {
		return rec, nil
	}
	var place struct{ Type, ID, ParentID string }
	if decode(line, &place) != nil || slices.Contains(knownTypes, place.Type) {
		return nil, err
	}
	return &record{Type: place.Type, ID: place.ID, ParentID: place.ParentID}, nil
}

// convert fills n in from its line.
func (r *reader) convert(n *node, rec *record, line []byte) error {
	switch {
	case rec.Type == "message" && rec.Message == nil:
		return errors.New("the entry lacks its message")
	case rec.Type == "message":
		return r.convertMessage(n, rec.Message)
	case rec.Type == "custom_message":
		return r.convertMessage(n, &message{Role: "custom", Content: rec.Content, Details: rec.Details})
	case rec.Type == "compaction":
		n.summarise(session.EntryCompaction, rec, summary.Compaction)
		return r.keep(n, rec)
	case rec.Type == "branch_summary" && rec.Summary != "":
		n.summarise(session.EntryBranchSummary, rec, summary.Branch)
		if r.nodes[rec.FromID] != nil {
			n.FromID = rec.FromID
		}
		return nil
	case rec.Type == "custom":
		n.Type, n.CustomType, n.Data = session.EntryCustom, cmp.Or(rec.CustomType, "pi.custom"), rec.Data
		return nil
	}
	if !slices.Contains(knownTypes, rec.Type) {
		r.unknown[rec.Type] = true
	}
	n.Type, n.CustomType, n.Data = session.EntryCustom, "pi."+rec.Type, line
	return r.note(n, rec)
}

// note takes what a record says that is no part of the conversation.
func (r *reader) note(n *node, rec *record) error {
	switch rec.Type {
	case "model_change":
		n.model = cmp.Or(modelName(rec.Provider, rec.ModelID), n.model)
	case "thinking_level_change":
		n.thinking = rec.ThinkingLevel
	case "usage":
		n.usage = session.UsageRow{Model: cmp.Or(modelName(rec.Provider, rec.Model), n.model), Usage: rec.Usage.convert()}
	case "context_edit":
		if n.edit = (&edit{target: rec.TargetID, omits: rec.Replacement == nil}); !n.edit.omits {
			n.edit.content = rec.Replacement.Content
		}
	case "session_info":
		return r.addFact(session.Fact{Kind: session.FactName, Value: strings.TrimSpace(rec.Name)})
	case "label":
		if r.nodes[rec.TargetID] != nil {
			return r.addFact(session.Fact{Kind: session.FactLabel, Key: rec.TargetID, Value: rec.Label})
		}
	}
	return nil
}

func (r *reader) addFact(fact session.Fact) error {
	r.facts = append(r.facts, fact)
	return fact.Validate()
}

func (r *reader) convertMessage(n *node, m *message) (err error) {
	n.Type = session.EntryMessage
	if m.Role == string(llm.RoleSystem) {
		n.prompt = n.prompt.with(m)
		n.Message = n.prompt.change(n.parent.prompt, m, n.at)
		r.spendOn(n.prompt)
		return nil
	}
	if n.Message, err = m.convert(n.at); err != nil {
		return err
	}
	if n.usage = (session.UsageRow{Tool: m.ToolName, Usage: n.Message.Usage}); n.Message.Role == llm.RoleAssistant {
		n.model = cmp.Or(modelName(m.Provider, m.Model), n.model)
		n.usage.Model = n.model
	}
	return nil
}

// summarise makes n a compaction or a branch summary.
func (n *node) summarise(kind session.EntryType, rec *record, render func(*session.Entry, int64) *llm.Message) {
	var files struct{ ReadFiles, ModifiedFiles []string }
	if json.Unmarshal(rec.Details, &files) == nil { // An extension's details may be anything.
		n.ReadFiles, n.ModifiedFiles = files.ReadFiles, files.ModifiedFiles
	}
	// pi ends a summary with the lists, which the rendering would then have twice.
	n.Summary = withoutList(withoutList(rec.Summary, "modified-files", n.ModifiedFiles), "read-files", n.ReadFiles)
	n.Type, n.TokensBefore = kind, int64(rec.TokensBefore)
	n.Message = render(&n.Entry, unbounded)
	n.Message.Timestamp = n.at.UnixMilli()
	n.usage = session.UsageRow{Model: n.model, Summary: true, Usage: rec.Usage.convert()}
}

func withoutList(text, tag string, paths []string) string {
	return strings.TrimSuffix(text, "\n\n<"+tag+">\n"+strings.Join(paths, "\n")+"\n</"+tag+">")
}
