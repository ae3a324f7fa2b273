// Package sample makes, with a scripted model, sessions that use all that a session can hold.
//
// Its testdata has such sessions as each release has stored them, and its tests open them all.
package sample

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
)

// Open starts a harness whose model does as its last prompt says:
//
//	write PATH      calls the tool write
//	delegate TASK   hands TASK to the agent helper
//	recall          answers with the text of its whole context
func Open(ctx context.Context, store session.Store) (*harness.Harness, error) {
	write := tool.New("write", "Writes a file.", func(_ context.Context, args struct {
		Path string `json:"path"`
	}) (tool.Result, error) {
		return tool.Text("Wrote " + args.Path + "."), nil
	})
	return harness.Open(ctx, harness.Options{
		Store: store, Model: llm.ModelFunc(obey), Tools: []tool.Tool{write},
		Settings: harness.Settings{Model: "scripted/large", System: new("Be brief."), KeepRecentTokens: new(10)},
	})
}

func obey(_ context.Context, req llm.Request, _ func(llm.Delta)) (llm.Message, error) {
	last := req.Messages[len(req.Messages)-1]
	reply := llmtest.Say("Noted.")
	switch verb, rest, _ := strings.Cut(last.Text(), " "); {
	case len(req.Tools) == 0:
		reply = llmtest.Say("The work so far.")
	case last.Role == llm.RoleToolResult:
		reply = llmtest.Say("Done: " + last.Text())
	case verb == "write":
		reply = llmtest.Call("write", fmt.Sprintf(`{"path":%q}`, rest))
	case verb == "delegate":
		reply = llmtest.Call(harness.SubagentTool, fmt.Sprintf(`{"agent":"helper","task":%q}`, rest))
	case verb == "recall":
		var texts []string
		for _, m := range req.Messages {
			texts = append(texts, m.Text())
		}
		reply = llmtest.Say(strings.Join(texts, "\n"))
	}
	reply.Usage = llm.Usage{Output: int64(len(req.Messages)), Cost: new(0.25)}
	return reply, nil
}

// Rich makes an idle session with every kind of entry and fact, the lanes main and side, a subagent's, and a queued message.
func Rich(ctx context.Context, h *harness.Harness, id string) error {
	main, side := h.Session(id), h.Lane(id, "side")
	_, err := harness.Answer(main.Run(ctx, harness.Command{
		Kind: harness.Prompt, Messages: []llm.Message{llm.User("delegate write café.txt")},
		Settings: harness.Settings{Subagents: &harness.Choice{All: true}},
		Agents:   harness.Agents{"helper": {Settings: harness.Settings{System: new("Help.")}}},
	}))
	if err != nil {
		return err
	}
	mark, err := main.AddEntry(ctx, "bookmark", json.RawMessage(`{"page": 7}`))
	if err != nil {
		return err
	}
	picture := llm.User("A picture.")
	picture.Content = append(picture.Content, llm.Block{Type: llm.BlockImage, MimeType: "image/png", Data: []byte("\x89PNG\r\n\x1a\n")})
	return errors.Join(
		failure(main.Prompt(ctx, "A wrong turn.", harness.Settings{})),
		failure(main.RewindWithSummary(ctx, mark, "")),
		failure(main.Prompt(ctx, strings.Repeat("Long. ", 200), harness.Settings{})),
		failure(main.Compact(ctx, "")),
		side.OpenAt(ctx, mark),
		failure(side.Send(ctx, harness.Command{Kind: harness.Append, Messages: []llm.Message{picture}, Settings: harness.Settings{Model: "scripted/small"}})),
		failure(side.FollowUp(ctx, llm.User("For later."))),
		main.SetFact(ctx, session.Fact{Kind: session.FactName, Value: "A sample"}),
		main.SetFact(ctx, session.Fact{Kind: session.FactLabel, Key: mark, Value: "before the wrong turn"}),
		main.SetFact(ctx, session.Fact{Kind: session.FactValue, Key: "ticket", Value: "42"}),
	)
}

// Waiting makes a session whose run waits for the approval of a call.
func Waiting(ctx context.Context, h *harness.Harness, id string) error {
	for e, err := range h.Session(id).Run(ctx, harness.Command{
		Kind: harness.Prompt, Messages: []llm.Message{llm.User("write later.txt")}, Settings: harness.Settings{Ask: &harness.Choice{All: true}},
	}) {
		if err != nil || e.Type == events.ApprovalRequest {
			return err
		}
	}
	return errors.New("the run ended without asking")
}

func failure[T any](_ T, err error) error { return err }
