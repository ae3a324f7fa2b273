package mcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pinion/pinion/internal/picture"
	"github.com/pinion/pinion/internal/words"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/tool"
)

// A result that a provider refuses would fail every later request of its session.
const (
	maxText    = 100_000
	maxImages  = 20
	maxDetails = 1 << 20
)

// A resultBuilder gathers what a model can take of a server's answer.
type resultBuilder struct {
	blocks []llm.Block
	// clean is applied to all text.
	clean             func(string) string
	textBytes, images int
}

func resultOf(answer *sdk.CallToolResult, secrets *secrets) tool.Result {
	b := resultBuilder{clean: func(text string) string { return text }}
	if answer.IsError {
		b.clean = secrets.hide
	}
	var texts []string
	for _, content := range answer.Content {
		if text, ok := content.(*sdk.TextContent); ok && strings.TrimSpace(text.Text) != "" {
			texts = append(texts, text.Text)
		}
		b.add(content)
	}
	result := tool.Result{IsError: answer.IsError}
	if structured := compact(answer.StructuredContent); structured != "null" {
		if !repeats(answer.StructuredContent, texts) {
			b.text(structured)
		}
		if len(structured) <= maxDetails && b.clean(structured) == structured {
			result.Details = json.RawMessage(`{"structuredContent":` + structured + "}")
		}
	}
	switch {
	case b.textBytes > maxText:
		b.blocks = append(b.blocks, llm.Text(fmt.Sprintf("[Only the first %d of %d bytes are shown. Ask the tool for less.]", maxText, b.textBytes)))
	case len(b.blocks) == 0 && answer.IsError:
		b.text("[The tool failed, and did not say why.]")
	case len(b.blocks) == 0:
		b.text("[The tool returned nothing.]")
	}
	result.Content = b.blocks
	return result
}

func compact(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It has just been read from JSON.
	return strings.TrimSpace(text.String())
}

// repeats reports whether structured content says only what the texts do. Most servers
// send it as text as well, or wrap a plain value as {"result": value}.
func repeats(structured any, texts []string) bool {
	same := func(value any) bool {
		list, _ := value.([]any)
		return len(texts) > 0 && slices.EqualFunc(list, texts, spells) ||
			slices.ContainsFunc(texts, func(text string) bool { return spells(value, text) })
	}
	if wrapper, ok := structured.(map[string]any); ok && len(wrapper) == 1 {
		for _, value := range wrapper {
			if same(value) {
				return true
			}
		}
	}
	return same(structured)
}

func spells(value any, text string) bool {
	var parsed any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return value == any(text) || decoder.Decode(&parsed) == nil && compact(parsed) == compact(value)
}

func (b *resultBuilder) add(content sdk.Content) {
	switch c := content.(type) {
	case *sdk.TextContent:
		b.text(c.Text)
	case *sdk.ImageContent:
		b.image(c.MIMEType, c.Data)
	case *sdk.AudioContent:
		b.leftOut("Audio", c.MIMEType, c.Data, "a model cannot be given audio")
	case *sdk.ResourceLink:
		about := slices.DeleteFunc([]string{c.URI, cmp.Or(c.Title, c.Name), c.MIMEType, c.Description}, func(s string) bool { return s == "" })
		b.text("[Link to a resource: " + strings.Join(about, ", ") + "]")
	case *sdk.EmbeddedResource:
		if c.Resource != nil {
			b.resource(c.Resource)
		}
	default:
		b.text("[Content of an unknown kind is left out.]")
	}
}

func (b *resultBuilder) resource(r *sdk.ResourceContents) {
	heading := "[Resource " + r.URI + "]"
	switch {
	case len(r.Blob) == 0:
		b.text(heading + "\n" + r.Text)
	case utf8.Valid(r.Blob) && !bytes.ContainsRune(r.Blob, 0):
		b.text(heading + "\n" + string(r.Blob))
	case strings.HasPrefix(r.MIMEType, "image/"):
		b.text(heading)
		b.image(r.MIMEType, r.Blob)
	default:
		b.leftOut("Resource "+r.URI, r.MIMEType, r.Blob, "it is not text or an image")
	}
}

// text leaves out blank text, which some providers refuse.
func (b *resultBuilder) text(text string) {
	if strings.TrimSpace(text) == "" {
		return
	}
	if room := maxText - b.textBytes; room > 0 {
		b.blocks = append(b.blocks, llm.Text(words.Clip(b.clean(words.Clip(text, room+maxLine)), room)))
	}
	b.textBytes += len(text)
}

func (b *resultBuilder) image(declared string, data []byte) {
	const unsound = "it is not a sound PNG, JPEG, GIF or WebP"
	format := picture.FormatOf(data)
	if format == nil {
		b.leftOut("An image", declared, data, unsound)
		return
	}
	switch size, err := format.Measure(data); {
	case err != nil:
		b.leftOut("An image", declared, data, unsound)
	case len(data) > picture.MaxBytes || max(size.Width, size.Height) > picture.MaxSide:
		b.leftOut("An image", declared, data, fmt.Sprintf("it is over %.2f MB or %d pixels a side", picture.MaxBytes/1e6, picture.MaxSide))
	case b.images == maxImages:
		b.leftOut("An image", declared, data, fmt.Sprintf("a result holds at most %d", maxImages))
	default:
		if err := format.Verify(data); err != nil {
			b.leftOut("An image", declared, data, fmt.Sprintf("it could not be decoded (%v)", err))
			return
		}
		b.images++
		b.blocks = append(b.blocks, llm.Image(format.MimeType, data))
	}
}

func (b *resultBuilder) leftOut(what, mimeType string, data []byte, why string) {
	b.text(fmt.Sprintf("[%s (%s, %d bytes) is left out: %s.]", what, cmp.Or(mimeType, "no type"), len(data), why))
}
