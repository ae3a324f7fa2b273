package harness

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/loop"
	"github.com/pinion/pinion/pkg/tool"
)

// Whoever starts a run may offer it tools of their own, as a web page does. A call
// of one waits like a question to a person, and the answer to that is its result.
const maxSenderTools = 128

func toolsOf(defs []llm.ToolDef) (tools []tool.Tool) {
	for _, def := range defs {
		tools = append(tools, tool.Tool{Spec: tool.Spec{Name: def.Name, Description: def.Description, Schema: def.Parameters}})
	}
	return tools
}

func validateSenderTools(defs []llm.ToolDef) error {
	if len(defs) > maxSenderTools {
		return fmt.Errorf("a run can be offered at most %d tools, not %d", maxSenderTools, len(defs))
	}
	_, err := tool.Specs(toolsOf(defs))
	return err
}

// takeSenderTools leaves only their names, since op.state is written whole with every commit.
func (op *operation) takeSenderTools() []tool.Tool {
	tools := toolsOf(op.SenderTools)
	op.SenderTools = nil
	for i := range tools {
		op.SenderTools = append(op.SenderTools, llm.ToolDef{Name: tools[i].Name})
	}
	return tools
}

func (op *operation) senderRuns(name string) bool {
	return slices.ContainsFunc(op.SenderTools, func(def llm.ToolDef) bool { return def.Name == name })
}

// outcomeOf returns what an answer makes of a waiting call, or nil if that is now to run.
func (q *Approval) outcomeOf(cmd *Command) (*loop.Outcome, error) {
	switch {
	case cmd.Kind == Deny:
		return denied(cmd.Reason), nil
	case !q.NeedsResult && len(cmd.Messages) > 0:
		return nil, errors.New("only the call of a sender's own tool takes a result")
	case !q.NeedsResult:
		return nil, nil
	case len(cmd.Messages) != 1:
		return nil, fmt.Errorf("%s is a tool of the application that started the run, so no worker can run it; let that answer, or deny the call", q.ToolName)
	}
	m := &cmd.Messages[0]
	return &loop.Outcome{Result: tool.Result{Content: m.Content, Details: m.Details, IsError: m.IsError}}, nil
}
