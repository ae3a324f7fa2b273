package api

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pinion/pinion/internal/picture"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
)

const maxImages = 20

type messageRequest struct {
	Text   string  `json:"text,omitempty"`
	Images []image `json:"images,omitempty"`
	Skill  string  `json:"skill,omitempty" jsonschema:"The name of a skill whose instructions go ahead of the text, or stand in for it."`
}

type image struct {
	Data     []byte `json:"data" jsonschema:"A PNG, JPEG, GIF or WebP."`
	MimeType string `json:"mimeType,omitempty" jsonschema:"The content decides, since providers refuse an image under the wrong type."`
}

func (in *messageRequest) command(kind harness.CommandKind) (client.Command, error) {
	cmd, message := client.Command{Kind: kind, Skill: in.Skill}, llm.Message{Role: llm.RoleUser}
	switch {
	case len(in.Images) > maxImages:
		return cmd, invalid("a message can hold at most %d images", maxImages)
	case strings.ContainsRune(in.Text, 0):
		return cmd, invalid("the text has NUL bytes, as binary data and UTF-16 do; remove them")
	case strings.TrimSpace(in.Text) != "":
		message.Content = append(message.Content, llm.Text(in.Text))
	case len(in.Images) == 0 && in.Skill == "":
		return cmd, invalid(`the message is empty; send a body such as {"text":"Hello."}`)
	}
	for i := range in.Images {
		block, err := in.Images[i].block()
		if err != nil {
			return cmd, invalid("image %d cannot be used: %w", i+1, err)
		}
		message.Content = append(message.Content, block)
	}
	if len(message.Content) > 0 {
		cmd.Messages = []llm.Message{message}
	}
	return cmd, nil
}

// block refuses what a provider would, since that would fail every later request of the session.
func (i *image) block() (llm.Block, error) {
	format := picture.FormatOf(i.Data)
	if format == nil {
		return llm.Block{}, errors.New("its data is not a PNG, JPEG, GIF or WebP in base64")
	}
	if size, _ := format.Measure(i.Data); len(i.Data) > picture.MaxBytes || max(size.Width, size.Height) > picture.MaxSide {
		return llm.Block{}, fmt.Errorf("it is over %.2f MB or %d pixels a side; scale it down", picture.MaxBytes/1e6, picture.MaxSide)
	}
	return llm.Image(format.MimeType, i.Data), format.Verify(i.Data)
}
