package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pinion/pinion/internal/agents"
	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/preset"
	"github.com/pinion/pinion/internal/words"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
)

// all and none stand in for the names that a flag takes.
const all = "all"

// laneFlags are the flags that a lane remembers.
type laneFlags struct {
	agent, model, thinking, system, pool string
	retries                              int
	ask, fallbacks, subagents            []string
	budget                               limit[float64]
	maxTurns, window, reserve, keep      limit[int]
}

func (f *laneFlags) register(flags *pflag.FlagSet) {
	f.registerModel(flags)
	flags.StringVar(&f.agent, "agent", "", "`name` of an agent of the config file, whose settings the lane takes")
	flags.StringVar(&f.thinking, "thinking", "", "`level` of the model's reasoning: "+words.List(llm.ThinkingLevels()))
	command.Choices(flags, "thinking", llm.ThinkingLevels()...)
	flags.StringVar(&f.system, "system", "", "the system `prompt` (default one for a coding agent)")
	flags.StringVar(&f.pool, "pool", harness.DefaultPool, "`name` of the pool that runs the tools")
	flags.Var(&f.budget, "budget", "stop the run once it has cost this many `USD`")
	flags.Var(&f.maxTurns, "max-turns", "stop the run after this `number` of replies")
	flags.StringSliceVar(&f.ask, "ask", nil, "`tool` whose calls wait for approval (repeatable), or all, or none")
	flags.StringSliceVar(&f.subagents, "subagents", nil, "`agent` to which the model may hand tasks (repeatable), or self, or none (default all, or self with --agent)")
}

// registerModel adds the flags that matter to a summary too.
func (f *laneFlags) registerModel(flags *pflag.FlagSet) {
	flags.StringVar(&f.model, "model", "", "the model, as `PROVIDER/ID`")
	flags.IntVar(&f.retries, "retries", harness.DefaultRetries, "`number` of attempts at a model request after the first")
	flags.StringSliceVar(&f.fallbacks, "fallback", nil, "`model` that takes over when retries run out (repeatable), or none")
	for _, flag := range []*pflag.Flag{
		flags.VarPF(&f.window, "context-window", "", "`tokens` that the model takes (default what the catalogue says)"),
		flags.VarPF(&f.reserve, "reserve-tokens", "", "compact when fewer `tokens` of the window are free (default 16384, or a quarter of it)"),
		flags.VarPF(&f.keep, "keep-recent-tokens", "", "`tokens` that a compaction keeps as they are (default 20000, or a quarter of the window)"),
	} {
		flag.DefValue = "" // The usage has it.
	}
}

// check finds the mistakes in the flags.
func (f *laneFlags) check(cmd *cobra.Command) error {
	if err := cmp.Or(checkChoice(cmd, "ask", "a tool", f.ask), checkChoice(cmd, "subagents", "an agent", f.subagents)); err != nil {
		return err
	}
	if f.agent == "" && cmd.Flags().Changed("agent") {
		return command.Usage(errors.New("--agent is empty; give the name of an agent"))
	}
	return command.Usage(f.defaults().Settings.Validate())
}

// defaults are the flags from whichever source, and lack the agents.
func (f *laneFlags) defaults() *preset.Defaults {
	return &preset.Defaults{Settings: f.flagged(func(string) bool { return true })}
}

// defaultsWithAgents adds those of the config file, which are all that an embedded orchestrator knows.
func (f *laneFlags) defaultsWithAgents(cmd *cobra.Command, embeds bool) (defaults *preset.Defaults, err error) {
	defaults = f.defaults()
	defaults.Complete = embeds
	defaults.Agents, err = agents.Read(command.ConfigOf(cmd))
	return defaults, err
}

// plan adds the flags to a command for a lane that has the settings in stored, or that is new if that is nil.
func (r *runner) plan(cmd *cobra.Command, order client.Command, stored *client.Settings) (*preset.Plan, error) {
	defaults, err := r.defaultsWithAgents(cmd, r.embeds())
	if err != nil {
		return nil, err
	}
	order.Settings, order.Identity = r.flagged(cmd.Flags().Changed), r.identity
	if r.embeds() && (stored == nil || stored.Workspace == "" || cmd.Flags().Changed("workspace")) {
		order.Settings.Workspace = cmp.Or(r.tools.Workspace, ".")
	}
	return defaults.Plan(order, stored)
}

// flagged returns the settings of those flags that apply.
func (f *laneFlags) flagged(applies func(flag string) bool) client.Settings {
	fallbacks := slices.DeleteFunc(append([]string{}, f.fallbacks...), func(model string) bool { return model == none })
	return client.Settings{
		Agent:            when(applies("agent"), f.agent),
		Model:            when(applies("model"), f.model),
		Thinking:         when(applies("thinking"), llm.ThinkingLevel(f.thinking)),
		System:           when(applies("system"), &f.system),
		Pool:             when(applies("pool"), f.pool),
		Ask:              when(applies("ask"), choiceOf(f.ask)),
		Subagents:        when(applies("subagents"), choiceOf(f.subagents)),
		Retries:          when(applies("retries"), &f.retries),
		Fallbacks:        when(applies("fallback"), &fallbacks),
		Budget:           when(applies("budget"), &f.budget.value),
		MaxTurns:         when(applies("max-turns"), &f.maxTurns.value),
		ContextWindow:    when(applies("context-window"), &f.window.value),
		ReserveTokens:    when(applies("reserve-tokens"), &f.reserve.value),
		KeepRecentTokens: when(applies("keep-recent-tokens"), &f.keep.value),
	}
}

// when returns value, or else the zero that changes nothing.
func when[T any](applies bool, value T) (zero T) {
	if applies {
		return value
	}
	return zero
}

func checkChoice(cmd *cobra.Command, flag, kind string, words []string) error {
	switch {
	case cmd.Flags().Changed(flag) && len(words) == 0:
		return command.Usage(fmt.Errorf("--%s is empty; give the name of %s, all or none", flag, kind))
	case len(words) > 1 && (slices.Contains(words, all) || slices.Contains(words, none)):
		return command.Usage(fmt.Errorf("--%[1]s all and --%[1]s none stand alone; give one of them, or names", flag))
	}
	return nil
}

// choiceOf returns nil, which changes nothing, for no words.
func choiceOf(words []string) *harness.Choice {
	switch {
	case len(words) == 0:
		return nil
	case words[0] == all, words[0] == none:
		return &harness.Choice{All: words[0] == all}
	}
	choice := new(harness.Choice)
	for _, word := range words {
		choice.Names = append(choice.Names, strings.TrimSpace(word))
	}
	return choice
}
