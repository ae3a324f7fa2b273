package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/explain"
)

func (a *app) explainCommand() *cobra.Command {
	var (
		t      target
		run    int
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "explain SESSION|FILE",
		Short: "Say what a run waits for, or why it ended",
		Long: `Say what a run waits for, since when, on which process, and what to do; or why
it ended, and where its time and money went.

It needs no service and no key, and runs nothing. FILE is an export, as for replay.`,
		Example: `  pinion explain fix
  pinion explain fix.jsonl --run 1 --json`,
		Args: command.Takes("SESSION"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("run") && run < 1 {
				return command.Usage(fmt.Errorf("--run must be the number of a run, from 1, not %d", run))
			}
			source, err := a.openLog(cmd, &t, args[0])
			if err != nil {
				return err
			}
			report, err := source.explain(cmd.Context(), explain.Options{Session: t.session, Lane: t.lane, Run: run, Command: t.line})
			err = source.cure(cmd, &t, err)
			source.close() // A pager must not keep the data folder's server waiting.
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(cmd, []*explain.Report{report})
			}
			_, err = io.WriteString(cmd.OutOrStdout(), report.Text())
			return err
		},
	}
	t.register(cmd)
	cmd.Flags().IntVar(&run, "run", 0, "`number` of the lane's run to account for, from 1 (default the latest)")
	jsonFlag(cmd, &asJSON, "the report")
	return cmd
}

func (s *logSource) explain(ctx context.Context, o explain.Options) (*explain.Report, error) {
	if s.d == nil {
		o.Store = s.Store
		return explain.Explain(ctx, o)
	}
	if o.Store, o.Conn = s.d.Store(), s.d.conn; s.d.folder != nil {
		o.RouteEnded = s.d.routeEnded
	}
	return read(ctx, s.d, func(ctx context.Context) (*explain.Report, error) { return explain.Explain(ctx, o) })
}
