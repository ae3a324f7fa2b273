package harness

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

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

// agents returns all definitions, of which the session's own are those in sent unless that is nil.
func (o *owner) agents(sent Agents) Agents {
	if sent == nil {
		o.get(agentsKey, &sent)
	}
	all := Agents{}
	maps.Copy(all, o.Agents)
	maps.Copy(all, sent)
	return all
}

func (o *owner) agent(name string, sent Agents) (*Settings, error) {
	all := o.agents(sent)
	agent, defined := all[name]
	switch {
	case !defined && len(all) == 0:
		return nil, fmt.Errorf("%w: %.140q; define it in the config file, under agents", ErrNoAgent, name)
	case !defined:
		return nil, fmt.Errorf("%w: %.140q; choose one of %s", ErrNoAgent, name, strings.Join(slices.Sorted(maps.Keys(all)), ", "))
	}
	agent.Settings.Agent = name
	return &agent.Settings, nil
}

// settingsAfter returns what a command makes of a lane's settings.
func (o *owner) settingsAfter(had Settings, cmd *Command) (Settings, error) {
	name := cmd.Settings.Agent
	if name == "" {
		return had.with(&cmd.Settings), nil
	}
	agent, err := o.agent(name, cmd.Agents)
	if err != nil {
		return had, err
	}
	if had.Agent != "" && had.Agent != name {
		had = Settings{Model: had.Model, Retries: had.Retries, Workspace: had.Workspace, System: cmp.Or(cmd.Defaults.System, new(""))}
	}
	had.Subagents = nil // They may have tools that this agent is denied.
	if agent.Model != "" && agent.Model != had.Model {
		had.ContextWindow = nil
	}
	return cmd.Defaults.with(&had).with(agent).with(&cmd.Settings), nil
}
