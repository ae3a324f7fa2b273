package agui

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pinion/pinion/internal/picture"
	"github.com/pinion/pinion/pkg/llm"
)

// content is written as a string if it is all text.
type content []part

type part struct {
	Type   string `json:"type"`
	Text   string `json:"text,omitempty"`
	Source source `json:"source,omitzero"`
	// Data is that of a binary part, which came before 1.0.
	Data string `json:"data,omitempty"`
}

type source struct {
	Type     string `json:"type"`
	Value    string `json:"value"`
	MimeType string `json:"mimeType"`
}

func textContent(text string) content { return content{{Type: "text", Text: text}} }

func contentOf(blocks []llm.Block) (c content) {
	for _, b := range blocks {
		if b.Type == llm.BlockImage {
			c = append(c, part{Type: "image", Source: source{"data", base64.StdEncoding.EncodeToString(b.Data), b.MimeType}})
		} else if b.Text != "" {
			c = append(c, part{Type: "text", Text: b.Text})
		}
	}
	return c
}

// UnmarshalJSON passes over any other kind of value, such as an activity's object.
func (c *content) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		*c = textContent("")
		return json.Unmarshal(data, &(*c)[0].Text)
	case '[':
		return json.Unmarshal(data, (*[]part)(c))
	}
	return nil
}

func (c content) MarshalJSON() ([]byte, error) {
	if slices.ContainsFunc(c, func(p part) bool { return p.Type != "text" }) {
		return json.Marshal([]part(c))
	}
	return json.Marshal(c.text())
}

func (c content) text() string {
	if len(c) == 1 {
		return c[0].Text
	}
	var text strings.Builder
	for i := range c {
		text.WriteString(c[i].Text)
	}
	return text.String()
}

// blocks leaves out what a provider would refuse, since that would fail every later request too.
func (c content) blocks() (blocks []llm.Block, leftOut []error) {
	attachments := 0
	for _, p := range c {
		if p.Type == "text" {
			blocks = append(blocks, llm.Text(p.Text))
		} else if attachments++; attachments > picture.MaxCount {
			continue
		} else if image, err := p.image(); err == nil {
			blocks = append(blocks, image)
		} else {
			leftOut = append(leftOut, fmt.Errorf("an attachment of type %.40q is left out: %w", p.Type, err))
		}
	}
	if extra := attachments - picture.MaxCount; extra > 0 {
		leftOut = append(leftOut, fmt.Errorf("%d attachments are left out: a message can hold at most %d", extra, picture.MaxCount))
	}
	return slices.DeleteFunc(blocks, func(b llm.Block) bool { return b.Type == llm.BlockText && strings.TrimSpace(b.Text) == "" }), leftOut
}

// image never fetches a URL, which would let a page read what only the server can reach.
func (p *part) image() (llm.Block, error) {
	if p.Source.Type != "data" && p.Data == "" {
		return llm.Block{}, errors.New("only data that comes with the request is read")
	}
	data, err := base64.StdEncoding.DecodeString(cmp.Or(p.Data, p.Source.Value))
	if err != nil {
		return llm.Block{}, errors.New("its data is not in base64")
	}
	mimeType, err := picture.Check(data)
	return llm.Image(mimeType, data), err
}
