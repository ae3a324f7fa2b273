package llm

import "encoding/json"

// BlockType says what a Block holds.
type BlockType string

// The kinds of content.
const (
	BlockText     BlockType = "text"
	BlockThinking BlockType = "thinking"
	BlockImage    BlockType = "image"
	BlockToolCall BlockType = "toolCall"
)

// A Block is one piece of a message's content. Its Type decides which fields apply.
type Block struct {
	Type BlockType `json:"type"`

	Text     string `json:"text,omitempty"`
	Thinking string `json:"thinking,omitempty"`

	MimeType string `json:"mimeType,omitempty"`
	Data     []byte `json:"data,omitempty"`

	// ID is the provider's name for a call. Models repeat them, so it is never a key.
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
	// Arguments is valid JSON, or empty when the model wrote something that is
	// not. Such a call is answered with an error, never repaired or run.
	Arguments json.RawMessage `json:"arguments,omitempty"`

	// Signature is opaque data that the provider wants back with this block.
	// It is valid only for the provider and model that wrote the message.
	Signature string `json:"signature,omitempty"`
}

// Text returns a text block.
func Text(text string) Block { return Block{Type: BlockText, Text: text} }

// Thinking returns a block of the model's reasoning.
func Thinking(text string) Block { return Block{Type: BlockThinking, Thinking: text} }

// Image returns an image block.
func Image(mimeType string, data []byte) Block {
	return Block{Type: BlockImage, MimeType: mimeType, Data: data}
}

// ToolCall returns a call block. Empty arguments mean {}, and arguments that
// are not JSON are left out.
func ToolCall(id, name, arguments string) Block {
	call := Block{Type: BlockToolCall, ID: id, Name: name, Arguments: json.RawMessage(arguments)}
	if arguments == "" {
		call.Arguments = json.RawMessage("{}")
	} else if !json.Valid(call.Arguments) {
		call.Arguments = nil
	}
	return call
}

// MarshalJSON writes the main fields of b's type even when it is empty.
func (b Block) MarshalJSON() ([]byte, error) { return json.Marshal(b.written()) }

// written returns a value without a MarshalJSON method, whose output package json would parse again.
func (b Block) written() any {
	type fields Block
	if b.Type == BlockToolCall && len(b.Arguments) == 0 {
		b.Arguments = json.RawMessage("null")
	}
	switch {
	case b.Type == BlockText && b.Text == "":
		return struct {
			fields
			Text string `json:"text"`
		}{fields: fields(b)}
	case b.Type == BlockThinking && b.Thinking == "":
		return struct {
			fields
			Thinking string `json:"thinking"`
		}{fields: fields(b)}
	case b.Type == BlockToolCall && (b.ID == "" || b.Name == ""):
		return struct {
			fields
			ID   string `json:"id"`
			Name string `json:"name"`
		}{fields(b), b.ID, b.Name}
	}
	return fields(b)
}
