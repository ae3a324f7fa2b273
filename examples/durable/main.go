// Durable is an agent that survives its process, with no server. Give it a folder, kill it
// while it pays, and start it again: it finishes the run, and does not pay a second time.
// Its model is scripted, so it needs no key.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session/jsonl"
	"github.com/pinion/pinion/pkg/tool"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: durable FOLDER")
	}
	if err := run(context.Background(), os.Args[1], 5*time.Second); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, folder string, paying time.Duration) (err error) {
	pay := tool.New("pay", "Pay an invoice", func(_ context.Context, args struct{ Invoice int }) (tool.Result, error) {
		fmt.Println("paying invoice", args.Invoice)
		time.Sleep(paying)
		return tool.Text("paid"), nil
	})

	store, err := jsonl.Open(folder)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	h, err := harness.Open(ctx, harness.Options{
		Store: store, Model: llm.ModelFunc(clerk), Settings: harness.Settings{Model: "clerk"}, Tools: []tool.Tool{pay},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.Close(ctx)) }()

	// With an ID, the command joins the run that an earlier process began, or repeats its answer.
	order := harness.Command{ID: "invoice-17", Kind: harness.Prompt, Messages: []llm.Message{llm.User("Pay invoice 17.")}}
	reply, err := harness.Answer(h.Session("accounts").Run(ctx, order))
	if err == nil {
		fmt.Println(reply.Text())
	}
	return err
}

// clerk stands in for a provider's adapter.
func clerk(_ context.Context, req llm.Request, _ func(llm.Delta)) (llm.Message, error) {
	switch last := req.Messages[len(req.Messages)-1]; {
	case last.Role != llm.RoleToolResult:
		return llmtest.Call("pay", `{"Invoice": 17}`), nil
	case last.IsError:
		return llmtest.Say("The payment was interrupted. Ask the bank whether it went through."), nil
	default:
		return llmtest.Say("Invoice 17 is paid."), nil
	}
}
