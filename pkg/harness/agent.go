package harness

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/tool"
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

func (all Agents) settingsOf(name string) (*Settings, error) {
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

// SettingsAfter returns what c makes of the settings that a lane had, where these agents are defined.
func (c *Command) SettingsAfter(had Settings, defined Agents) (Settings, error) {
	name := c.Settings.Agent
	if name == "" {
		return had.with(&c.Settings), nil
	}
	agent, err := defined.settingsOf(name)
	if err != nil {
		return had, err
	}
	if had.Agent != "" && had.Agent != name {
		had = had.without(new(defined[had.Agent].Settings))
		had.System = cmp.Or(c.Defaults.System, new(""))
	}
	had.Subagents = nil // They may have tools that this agent is denied.
	if agent.Model != "" && agent.Model != had.Model {
		had.ContextWindow = nil
	}
	return c.Defaults.with(&had).with(agent).with(&c.Settings), nil
}

// without returns what stays of s when its agent gives way to another. A user who has
// set approvals, limits or a pool still counts on them, so those go only if they are the agent's.
func (s *Settings) without(agent *Settings) Settings {
	kept := Settings{Model: s.Model, Retries: s.Retries, Workspace: s.Workspace}
	if ask := s.Ask.or(nil); (ask.All || len(ask.Names) > 0) && !reflect.DeepEqual(ask, agent.Ask.or(nil)) {
		kept.Ask = s.Ask
	}
	if s.budget() > 0 && s.budget() != agent.budget() {
		kept.Budget = s.Budget
	}
	if s.maxTurns() > 0 && s.maxTurns() != agent.maxTurns() {
		kept.MaxTurns = s.MaxTurns
	}
	if s.Pool != agent.Pool {
		kept.Pool = s.Pool
	}
	if !slices.Equal(s.fallbacks(), agent.fallbacks()) {
		kept.Fallbacks = s.Fallbacks
	}
	return kept
}

// settingsAfter returns what a command makes of a lane's settings.
func (o *owner) settingsAfter(l *lane, cmd *Command) (Settings, error) {
	had, defined := l.settings, o.agents(cmd.Agents)
	for _, name := range orZero(cmd.Settings.Subagents).Names {
		if _, err := defined.settingsOf(name); err != nil && name != Self {
			return had, err
		}
	}
	if cmd.Kind == OpenLane && l.fresh && o.log.Registers[settingsPrefix+session.MainLane] == nil {
		// With no main lane to take after, it would lack a model, a workspace and the session's approvals.
		for _, name := range named(o.log.Registers, settingsPrefix) {
			var first Settings
			if o.log.Registers[parentPrefix+name] == nil && o.get(settingsPrefix+name, &first) {
				return cmd.SettingsAfter(first, defined)
			}
		}
	}
	return cmd.SettingsAfter(had, defined)
}

// keepAgents stores the definitions that a command has brought.
func (o *owner) keepAgents(sent Agents) {
	var kept Agents
	switch o.get(agentsKey, &kept); {
	case sent == nil, len(sent)+len(kept) == 0, reflect.DeepEqual(sent, kept):
	case len(sent) == 0:
		o.set(agentsKey, nil)
	default:
		o.set(agentsKey, codec.Marshal(sent))
	}
}

// checkNames warns of what the lane's agent names but its pool lacks, since a misspelt name leaves a tool unguarded.
func (o *owner) checkNames(l *lane, specs []tool.Spec) {
	if l.settings.Agent == "" || l.caller != nil && l.caller.settings.Agent == l.settings.Agent {
		return
	}
	agent := o.agents(nil)[l.settings.Agent].Settings
	for _, name := range agent.Tools.or(agent.Ask).Names {
		if name != SubagentTool && indexOf(specs, name) < 0 {
			o.emit(l, events.Event{Type: events.Warning, Reason: fmt.Sprintf("Agent %s names the tool %.80q, which its pool does not have.", l.settings.Agent, name)})
		}
	}
}
