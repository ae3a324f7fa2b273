package api

import (
	"strings"

	"github.com/pinion/pinion/internal/picture"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
)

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
	case len(in.Images) > picture.MaxCount:
		return cmd, invalid("a message can hold at most %d images", picture.MaxCount)
	case strings.ContainsRune(in.Text, 0):
		return cmd, invalid("the text has NUL bytes, as binary data and UTF-16 do; remove them")
	case strings.TrimSpace(in.Text) != "":
		message.Content = append(message.Content, llm.Text(in.Text))
	case len(in.Images) == 0 && in.Skill == "":
		return cmd, invalid(`the message is empty; send a body such as {"text":"Hello."}`)
	}
	for i := range in.Images {
		mimeType, err := picture.Check(in.Images[i].Data)
		if err != nil {
			return cmd, invalid("image %d cannot be used: %w", i+1, err)
		}
		message.Content = append(message.Content, llm.Image(mimeType, in.Images[i].Data))
	}
	if len(message.Content) > 0 {
		cmd.Messages = []llm.Message{message}
	}
	return cmd, nil
}
