package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/harness"
)

func (a *app) rewindCommand() *cobra.Command {
	r := &runner{app: a}
	order := client.Command{Kind: harness.Rewind}
	cmd := &cobra.Command{
		Use:   "rewind SESSION ENTRY",
		Short: "Move a lane to any entry of its session",
		Long: `Move an idle lane to any entry of its session. The next prompt follows that entry.

ENTRY is an id that tree prints, or a label, or start. The branch that the lane
leaves stays in the tree. A private workspace goes back to that entry's files,
for all lanes. The files in a folder of your own stay as they are.`,
		Example: `  pinion rewind fix before-refactor --summarize`,
		Args:    command.Takes("SESSION", "ENTRY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(r.choose(args[0]), r.check(cmd, true)); err != nil {
				return err
			}
			order.Entry, order.Summarize = args[1], order.Summarize || order.Instructions != ""
			return r.explain(cmd, r.reshape(cmd, order))
		},
	}
	r.registerReshaping(cmd)
	cmd.Flags().BoolVar(&order.Summarize, "summarize", false, "give the model a summary of the branch that is left")
	cmd.Flags().StringVar(&order.Instructions, "instructions", "", "`text` that says what the summary should keep (implies --summarize)")
	cmd.Flags().BoolVar(&order.KeepFiles, "keep-files", false, "leave the files of a private workspace as they are")
	return cmd
}
