package prune

import (
	"cmp"
	"fmt"
	"time"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/session"
)

const defaultEvery = time.Hour

// A Plan says what a [Schedule] deletes. The zero Plan deletes nothing.
type Plan struct {
	// Idle is how long a session must have been unchanged.
	Idle time.Duration
	session.Identity
	// Every is the pause between two rounds.
	Every time.Duration
}

// ReadPlan returns the section "retention" of a config file.
func ReadPlan(config *command.Config) (plan Plan, mistake error) {
	section := config.Section("retention", &mistake)
	if !section.IsSet() {
		return Plan{}, nil
	}
	fields := section.Fields("idle", "user", "labels", "every")
	for _, field := range section.Members() {
		if !field.IsSet() { // A template that left a blank must not widen the rule.
			field.Fail("%s is empty; give it a value, or remove it", field.Name)
		}
	}
	if _, err := ParseIdle(fields["idle"].Text()); err != nil && fields["idle"].IsSet() {
		fields["idle"].Wrong(IdleForm)
	}
	plan = Plan{Idle: age(fields["idle"]), Every: cmp.Or(age(fields["every"]), defaultEvery)}
	if plan.Idle == 0 {
		section.Fail("retention needs idle, such as 30d, or sessions would be deleted between two prompts")
	}
	plan.User = fields["user"].Text()
	for _, label := range fields["labels"].Members() {
		if plan.Identity = plan.With(map[string]string{label.Name: label.Text()}); !label.IsSet() {
			label.Fail("label %.80q has no value; give one", label.Name)
		}
	}
	if fields["labels"].IsSet() && len(plan.Labels) == 0 {
		fields["labels"].Fail("labels is empty; give it a value, or remove it")
	}
	if err := plan.Validate(); err != nil {
		section.Fail("%v", err)
	}
	if mistake != nil {
		return Plan{}, command.Usage(fmt.Errorf("config file %s: %w", config.Path, mistake))
	}
	return plan, nil
}

func age(v command.Value) time.Duration {
	text := v.Text()
	age, _ := command.ParseAge(text)
	if text != "" && age == 0 {
		v.Wrong("a time above zero with its unit, such as 30d or 12h")
	}
	return age
}
