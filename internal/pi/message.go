package pi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pinion/pinion/internal/markdown"
	"github.com/pinion/pinion/pkg/llm"
)

// convert returns m as pi gives it to a model. One that pi keeps from the model gets an application's role.
func (m *message) convert(at time.Time) (*llm.Message, error) {
	out := &llm.Message{Role: llm.Role(m.Role), Content: m.Content, Timestamp: cmp.Or(int64(m.Timestamp), at.UnixMilli())}
	switch m.Role {
	case "":
		return nil, errors.New("the message has no role")
	case "assistant":
		out.API, out.Provider, out.Model, out.Usage = m.API, m.Provider, m.Model, m.Usage.convert()
		out.StopReason, out.ErrorMessage = m.StopReason, m.ErrorMessage
		if m.StopReason == llm.StopDeferred || m.StopReason == "pending" {
			out.StopReason = llm.StopAborted // Nobody will fetch the rest.
		}
	case "toolResult":
		out.ToolCallID, out.ToolName, out.IsError = m.ToolCallID, m.ToolName, m.IsError
		out.Details, out.Usage = m.Details, m.Usage.convert()
	case "custom", "hookMessage":
		out.Role, out.Details = llm.RoleUser, m.Details
	case "bashExecution":
		if out.Content = []llm.Block{llm.Text(m.shellReport())}; !m.Excluded {
			out.Role = llm.RoleUser
		}
	case "branchSummary", "compactionSummary":
		out.Role, out.Content = llm.RoleUser, []llm.Block{llm.Text("A summary of earlier conversation:\n\n" + m.Summary)}
	}
	return out, nil
}

// shellReport tells of a command that the user ran in pi.
func (m *message) shellReport() string {
	report := "I ran this command:\n" + markdown.Fenced(m.Command)
	if m.Output == "" {
		report += "It printed nothing.\n"
	} else {
		report += "It printed:\n" + markdown.Fenced(m.Output)
	}
	if m.Truncated {
		report += "That is only part of its output.\n"
	}
	if m.Truncated && m.FullOutputPath != "" {
		report += "All of it is in " + m.FullOutputPath + "\n"
	}
	if m.Cancelled {
		report += "I cancelled it.\n"
	} else if m.ExitCode != 0 {
		report += fmt.Sprintf("It exited with status %d.\n", m.ExitCode)
	}
	return report
}

// A prompt is what the system messages of a branch add up to. It never changes, since branches share it.
type prompt struct {
	// texts are those of the messages themselves, and come before the sections.
	texts    []string
	sections sections
	tools    []llm.ToolDef
}

// with returns p after the system message m.
func (p prompt) with(m *message) prompt {
	var texts []string
	for _, block := range m.Content {
		texts = append(texts, block.Text)
	}
	p.texts = append(slices.Clip(p.texts), strings.Join(texts, "\n"))

	p.sections = slices.Clone(p.sections)
	places := map[string]int{}
	for i, s := range p.sections {
		places[s.name] = i
	}
	for _, s := range m.Sections {
		if i, known := places[s.name]; known {
			p.sections[i] = s
		} else {
			p.sections = append(p.sections, s)
		}
	}
	p.sections = slices.DeleteFunc(p.sections, func(s section) bool { return s.text == nil })

	gone := map[string]bool{}
	for _, def := range slices.Concat(m.ToolsAdded, m.ToolsRemoved) {
		gone[def.Name] = true
	}
	p.tools = append(slices.DeleteFunc(slices.Clone(p.tools), func(def llm.ToolDef) bool { return gone[def.Name] }), m.ToolsAdded...)
	return p
}

func (p prompt) text() string {
	parts := slices.Clone(p.texts)
	for _, s := range p.sections {
		parts = append(parts, *s.text)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// parts counts what with has to copy.
func (p prompt) parts() int { return len(p.texts) + len(p.sections) + len(p.tools) }

// opening returns p as the system messages that a context begins with.
func (p prompt) opening(at time.Time) []llm.Message {
	m := llm.System(p.text())
	if m.ToolsAdded, m.Timestamp = p.tools, at.UnixMilli(); len(m.Content)+len(m.ToolsAdded) == 0 {
		return nil
	}
	return []llm.Message{m}
}

// change returns the message that takes a conversation from before to p, as m does in pi.
// pi patches a prompt where we replace it.
func (p prompt) change(before prompt, m *message, at time.Time) *llm.Message {
	out := llm.System("")
	if text := p.text(); text != before.text() {
		out = llm.System(text)
		out.ReplacesPrompt = true
	}
	out.ToolsAdded, out.Timestamp = m.ToolsAdded, cmp.Or(int64(m.Timestamp), at.UnixMilli())
	for _, def := range m.ToolsRemoved {
		out.ToolsRemoved = append(out.ToolsRemoved, def.Name)
	}
	return &out
}
