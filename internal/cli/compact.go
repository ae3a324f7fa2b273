package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/harness"
)

func (a *app) compactCommand() *cobra.Command {
	r := &runner{app: a}
	cmd := &cobra.Command{
		Use:   "compact SESSION [INSTRUCTIONS]",
		Short: "Replace the older part of a context with a summary",
		Long: `Replace the older part of an idle lane's context with a summary, and print that.

Nothing is deleted: show still prints every message. A run compacts by itself
when its context nears the model's window.`,
		Example: `  pinion compact fix "keep the list of failing tests"`,
		Args:    command.TakesMore("SESSION"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if err := cmp.Or(r.choose(args[0]), r.check(cmd, true)); err != nil {
				return err
			}
			order := client.Command{Kind: harness.Compact}
			if len(args) > 1 {
				if order.Instructions, err = readText(cmd, "instruction", args[1:]); err != nil {
					return err
				}
			}
			if err = r.reshape(cmd, order); errors.Is(err, harness.ErrNothingToCompact) {
				cmd.PrintErrln("The context has no older part to compact, so nothing has changed.")
				return nil
			}
			return r.explain(cmd, err)
		},
	}
	r.registerReshaping(cmd)
	return cmd
}

func (r *runner) registerReshaping(cmd *cobra.Command) {
	r.target.register(cmd)
	jsonFlag(cmd, &r.json, "the events")
	r.registerModel(cmd.Flags())
}

// reshape attends a compaction or a rewind. These need no tools, so the workspace may be gone.
func (r *runner) reshape(cmd *cobra.Command, order client.Command) error {
	d, err := r.connect(cmd)
	if err != nil {
		return err
	}
	defer d.close()
	ctx, lane := cmd.Context(), d.Lane(r.session, r.lane)
	status, err := read(ctx, d, lane.Status)
	if err == nil && order.Kind == harness.Rewind {
		order.Entry, err = d.entryNamed(ctx, &r.target, order.Entry)
	}
	if err != nil {
		return err
	}
	order.Settings = r.defaults().Changes(r.flagged(cmd.Flags().Changed), &status.Settings)
	if r.embeds() && (order.Kind == harness.Compact || order.Summarize) {
		err = r.serveSummary(cmd, d, &order, status.Settings)
	} else {
		err = d.orchestrate(ctx)
	}
	if err != nil {
		return err
	}
	return attend(cmd, lane, whenIdle(lane), order, newView(cmd, &r.target, r.json, false), nil)
}

func (r *runner) serveSummary(cmd *cobra.Command, d *deployment, order *client.Command, stored client.Settings) error {
	after, _ := order.SettingsAfter(stored, nil) // It names no agent.
	models, err := modelsFor(cmd, &after)
	if err == nil {
		order.Route, err = d.execute(cmd.Context(), models, nil)
	}
	return err
}
