// Package llm holds the vocabulary that every other package shares: messages,
// their content, usage, and the Model that turns a conversation into a reply.
package llm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Role says who a message is from. Applications may use roles of their own;
// such messages are stored and shown, but a model never sees them unconverted.
type Role string

// The roles that a model understands.
const (
	RoleSystem     Role = "system"
	RoleUser       Role = "user"
	RoleAssistant  Role = "assistant"
	RoleToolResult Role = "toolResult"
)

// Custom reports whether r is an application's own role.
func (r Role) Custom() bool {
	return r != RoleSystem && r != RoleUser && r != RoleAssistant && r != RoleToolResult
}

// StopReason says why a reply ended.
type StopReason string

// The ways in which a reply ends.
const (
	StopEnd     StopReason = "stop"
	StopToolUse StopReason = "toolUse"
	StopLength  StopReason = "length"
	StopError   StopReason = "error"
	StopAborted StopReason = "aborted"
	// StopDeferred says that the provider will answer later. See [Request.Handle].
	StopDeferred StopReason = "deferred"
)

// A Message is one item of a conversation. Its Role decides which fields apply.
type Message struct {
	Role    Role    `json:"role"`
	Content []Block `json:"content"`
	// Timestamp is in Unix milliseconds. The loop fills it in when it is zero.
	Timestamp int64 `json:"timestamp"`

	// A system message declares changes to the tools. Removals apply first.
	ToolsAdded   []ToolDef `json:"toolsAdded,omitempty"`
	ToolsRemoved []string  `json:"toolsRemoved,omitempty"`
	// ReplacesPrompt makes a system message's text stand in place of all earlier
	// system text, instead of adding to it.
	ReplacesPrompt bool `json:"replacesPrompt,omitempty"`

	// An assistant message says where it came from and how it ended.
	API          string     `json:"api,omitempty"`
	Provider     string     `json:"provider,omitempty"`
	Model        string     `json:"model,omitempty"`
	StopReason   StopReason `json:"stopReason,omitempty"`
	ErrorMessage string     `json:"errorMessage,omitempty"`
	ErrorKind    ErrorKind  `json:"errorKind,omitempty"`
	Diagnosis    *Diagnosis `json:"diagnosis,omitempty"`
	// Handle is the provider's name for a deferred reply.
	Handle string `json:"handle,omitempty"`

	// Usage is what a reply cost, or what a tool spent on models of its own.
	Usage Usage `json:"usage,omitzero"`

	// A tool result names its call, and any tools that it makes available.
	ToolCallID     string   `json:"toolCallId,omitempty"`
	ToolName       string   `json:"toolName,omitempty"`
	IsError        bool     `json:"isError,omitempty"`
	AddedToolNames []string `json:"addedToolNames,omitempty"`

	// Details is JSON for user interfaces, on a tool result or a custom message.
	// It never reaches a provider.
	Details json.RawMessage `json:"details,omitempty"`
}

// User returns a user message that holds text, and then any further content.
func User(text string, more ...Block) Message {
	return Message{Role: RoleUser, Content: append([]Block{Text(text)}, more...)}
}

// System returns a system message that holds text.
func System(text string) Message {
	if text == "" {
		return Message{Role: RoleSystem}
	}
	return Message{Role: RoleSystem, Content: []Block{Text(text)}}
}

// Text joins the message's text blocks.
func (m *Message) Text() string {
	if len(m.Content) == 1 {
		return m.Content[0].Text
	}
	var text strings.Builder
	for i := range m.Content {
		text.WriteString(m.Content[i].Text)
	}
	return text.String()
}

// ToolCalls returns the message's tool call blocks, in order.
func (m *Message) ToolCalls() []Block {
	var calls []Block
	for i := range m.Content {
		if m.Content[i].Type == BlockToolCall {
			calls = append(calls, m.Content[i])
		}
	}
	return calls
}

// Failed reports whether m is a reply that ended in an error or an abort.
// Its calls never run, and it is never sent back to a provider.
func (m *Message) Failed() bool {
	return m.StopReason == StopError || m.StopReason == StopAborted
}

// Err returns the failure of a reply that is [StopError], as far as the reply keeps it, or else nil.
func (m *Message) Err() error {
	if m.StopReason != StopError {
		return nil
	}
	err := &Error{Kind: m.ErrorKind, Message: m.ErrorMessage}
	if m.Diagnosis != nil {
		err.Status, err.RequestID = m.Diagnosis.Status, m.Diagnosis.RequestID
	}
	return err
}

// Clone returns a copy that shares nothing mutable with m.
func (m *Message) Clone() Message {
	c := *m
	c.Content = slices.Clone(m.Content)
	for i := range c.Content {
		c.Content[i].Data = bytes.Clone(c.Content[i].Data)
		c.Content[i].Arguments = bytes.Clone(c.Content[i].Arguments)
	}
	c.ToolsAdded = slices.Clone(m.ToolsAdded)
	for i := range c.ToolsAdded {
		c.ToolsAdded[i].Parameters = bytes.Clone(c.ToolsAdded[i].Parameters)
	}
	c.ToolsRemoved = slices.Clone(m.ToolsRemoved)
	c.AddedToolNames = slices.Clone(m.AddedToolNames)
	c.Details = bytes.Clone(m.Details)
	if m.Usage.Cost != nil {
		c.Usage.Cost = new(*m.Usage.Cost)
	}
	if m.Diagnosis != nil {
		c.Diagnosis = new(*m.Diagnosis)
	}
	return c
}

// Clone returns a deep copy of messages.
func Clone(messages []Message) []Message {
	clones := make([]Message, len(messages))
	for i := range messages {
		clones[i] = messages[i].Clone()
	}
	return clones
}

// Validate reports what keeps m from being stored and sent, if anything does.
func (m *Message) Validate() error {
	if m.Role == "" {
		return errors.New("a message needs a role")
	}
	if len(m.Details) > 0 && !json.Valid(m.Details) {
		return fmt.Errorf("the details of a %s message are not JSON", m.Role)
	}
	for i := range m.Content {
		if args := m.Content[i].Arguments; len(args) > 0 && !json.Valid(args) {
			return fmt.Errorf("the arguments of a call to %s are not JSON", m.Content[i].Name)
		}
	}
	for _, def := range m.ToolsAdded {
		if len(def.Parameters) > 0 && !json.Valid(def.Parameters) {
			return fmt.Errorf("the schema of tool %s is not JSON", def.Name)
		}
	}
	return nil
}

// MarshalJSON writes the fields that readers may rely on for m's role even when they are empty.
func (m Message) MarshalJSON() ([]byte, error) {
	type rest Message
	type fields struct {
		Role    Role  `json:"role"`
		Content []any `json:"content"`
		*rest
	}
	all := fields{m.Role, make([]any, len(m.Content)), (*rest)(&m)}
	for i := range m.Content {
		all.Content[i] = m.Content[i].written()
	}
	switch m.Role {
	case RoleSystem:
		return json.Marshal(struct {
			fields
			ToolsAdded   []ToolDef `json:"toolsAdded"`
			ToolsRemoved []string  `json:"toolsRemoved"`
		}{all, append([]ToolDef{}, m.ToolsAdded...), append([]string{}, m.ToolsRemoved...)})
	case RoleAssistant:
		return json.Marshal(struct {
			fields
			Usage Usage `json:"usage"`
		}{all, m.Usage})
	case RoleToolResult:
		return json.Marshal(struct {
			fields
			IsError bool `json:"isError"`
		}{all, m.IsError})
	default:
		return json.Marshal(all)
	}
}
