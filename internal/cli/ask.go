package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/toolbox"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/harness"
)

// What --ask takes besides the names of tools.
const (
	askAll  = "all"
	askNone = none
)

func checkAskWords(words []string, given bool) error {
	switch {
	case given && len(words) == 0:
		return command.Usage(errors.New("--ask is empty; give the name of a tool, all or none"))
	case len(words) > 1 && (slices.Contains(words, askAll) || slices.Contains(words, askNone)):
		return command.Usage(errors.New("--ask all and --ask none stand alone; give one of them, or the names of tools"))
	}
	return nil
}

// askChoice returns nil, which changes nothing, for no words.
func askChoice(words []string) *harness.Choice {
	switch {
	case len(words) == 0:
		return nil
	case words[0] == askAll, words[0] == askNone:
		return &harness.Choice{All: words[0] == askAll}
	}
	choice := new(harness.Choice)
	for _, word := range words {
		choice.Names = append(choice.Names, strings.TrimSpace(word))
	}
	return choice
}

// checkAsk refuses a name that the run's tools lack, because a misspelt one would leave a tool unguarded.
// If a pool has to say what it has, the run does not start before a worker does.
func (d *deployment) checkAsk(ctx context.Context, changes, stored *client.Settings) error {
	if changes.Ask == nil || len(changes.Ask.Names) == 0 {
		return nil
	}
	pool := poolOf(changes, stored)
	if d.tools != nil && pool == harness.DefaultPool {
		return command.Usage(d.tools.Check("--ask", changes.Ask.Names))
	}
	known, err := d.ToolNames(ctx, pool)
	for tries := 1; errors.Is(err, client.ErrNoWorker) && ctx.Err() == nil; tries++ {
		if tries == 2 {
			d.notice("Pool " + pool + " has no worker to check the names of --ask against, so nothing is stored yet; " +
				"start one with: toolworker --pool " + pool + " --workspace DIR")
		}
		known, err = d.ToolNames(ctx, pool)
	}
	if err != nil {
		return err
	}
	for _, name := range changes.Ask.Names {
		if !slices.Contains(known, name) {
			return command.Usage(toolbox.NoSuchTool("--ask", name, known))
		}
	}
	return nil
}
