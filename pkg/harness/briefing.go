package harness

import (
	"fmt"
	"slices"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/skills"
	"github.com/pinion/pinion/pkg/tool"
)

// systemPrompt returns the lane's own prompt, and what its workspace adds for a run with these tools.
func (o *owner) systemPrompt(l *lane, briefing *skills.Briefing, tools []tool.Tool) *string {
	for _, warning := range briefing.Warnings {
		if l.caller == nil { // Its parent has said the same.
			o.emit(l, events.Event{Type: events.Warning, Reason: warning})
		}
	}
	own := llm.SystemPrompt(l.machine.Transcript())
	if l.settings.System != nil {
		own = *l.settings.System
	}
	canRead := slices.ContainsFunc(tools, func(t tool.Tool) bool { return t.Name == "read" || t.Name == "bash" })
	return new(briefing.Prompt(own, func(skill string) bool { return canRead && l.settings.Skills.allows(skill) }))
}

func (o *owner) query(skill string) skills.Query {
	return skills.Query{Session: o.wake.Session, Skill: skill, Snapshot: orZero(o.files()).Latest.Root}
}

// withSkill returns a command's messages, the last of which opens with any skill that it invokes.
func (o *owner) withSkill(l *lane, cmd *Command) ([]llm.Message, error) {
	if cmd.Skill == "" {
		return cmd.Messages, nil
	}
	route := cmd.Route
	if l.op != nil {
		route = l.op.Route
	}
	pool := l.settings.poolOn(route)
	briefing, err := o.Fleet.Brief(o.ctx, pool, o.query(cmd.Skill))
	if err != nil {
		return nil, fmt.Errorf("skills come from a worker of pool %s, and none answers (%s); start one, and try again", pool, err.Error())
	}
	text, err := briefing.Invocation(cmd.Skill, l.settings.Skills.allows)
	if err != nil {
		return nil, err
	}
	if len(cmd.Messages) == 0 {
		return []llm.Message{llm.User(text)}, nil
	}
	last := &cmd.Messages[len(cmd.Messages)-1]
	last.Content = slices.Insert(last.Content, 0, llm.Text(text+"\n\n"))
	return cmd.Messages, nil
}
