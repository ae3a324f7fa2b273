package harness

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pinion/pinion/pkg/session"
)

const (
	// SubagentTool is the name of the tool with which a model hands a task to another agent.
	SubagentTool = "subagent"
	// Self names, among subagents, a copy of their parent.
	Self = "self"

	maxAgents = 256
)

// ErrNoAgent refuses the name of an agent that nobody has defined.
var ErrNoAgent = errors.New("no such agent is defined")

// An Agent is settings that have a name.
type Agent struct {
	// Description tells a parent's model what the agent is good for.
	Description string   `json:"description,omitempty"`
	Settings    Settings `json:"settings"`
}

// Agents are definitions by name.
type Agents map[string]Agent

// Validate reports the first definition that is wrong, if any is.
func (all Agents) Validate() error {
	if len(all) > maxAgents {
		return fmt.Errorf("at most %d agents can be defined, not %d", maxAgents, len(all))
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if name == Self {
			return fmt.Errorf("an agent cannot be named %s, which stands for a copy of a subagent's parent", Self)
		}
		if err := session.CheckName("agent", name); err != nil {
			return err
		}
		if err := new(all[name].Settings).Validate(); err != nil {
			return fmt.Errorf("agent %s: %w", name, err)
		}
	}
	return nil
}
