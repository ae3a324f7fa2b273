package loop

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/telemetry"
	"github.com/pinion/pinion/pkg/tool"
)

// A Config describes an agent that runs in memory. Only Model is required.
// Its tools and messages are copied.
type Config struct {
	Model llm.Model
	// ModelID is what requests ask Model for.
	ModelID  string
	System   string
	Thinking llm.ThinkingLevel
	Tools    []tool.Tool
	// Messages are the conversation so far.
	Messages []llm.Message

	// ToolExecution set to [tool.Sequential] runs every call alone.
	ToolExecution tool.Mode
	// SteeringMode and FollowUpMode say how much of its queue a turn takes.
	SteeringMode, FollowUpMode QueueMode

	Hooks Hooks
	// APIKey, if set, is asked before every request, so that a key may expire
	// during a run. An error ends the run.
	APIKey func(ctx context.Context, modelID string) (string, error)
	// Telemetry, if set, is told of each run, request and call.
	Telemetry telemetry.Reporter
}

var errNoModel = errors.New("an agent needs a Model; in tests, llmtest.Script makes one")

func (c *Config) validate() error {
	if c.Model == nil {
		return errNoModel
	}
	if mode := c.ToolExecution; mode != "" && mode != tool.Parallel && mode != tool.Sequential {
		return fmt.Errorf("tool execution %q is neither %s nor %s", mode, tool.Parallel, tool.Sequential)
	}
	_, err := tool.Specs(c.Tools)
	return errors.Join(err, c.SteeringMode.validate(), c.FollowUpMode.validate(), validate(c.Messages))
}

// Validate reports whether q is one of the two queues.
func (q Queue) Validate() error {
	if q != Steering && q != FollowUp {
		return fmt.Errorf("queue %.40q is neither %s nor %s", q, Steering, FollowUp)
	}
	return nil
}

func (mode QueueMode) validate() error {
	if mode != "" && mode != OneAtATime && mode != All {
		return fmt.Errorf("queue mode %q is neither %s nor %s", mode, OneAtATime, All)
	}
	return nil
}

func cloneTools(tools []tool.Tool) []tool.Tool {
	tools = slices.Clone(tools)
	for i := range tools {
		tools[i].Schema = bytes.Clone(tools[i].Schema)
	}
	return tools
}
