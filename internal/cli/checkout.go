package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/session"
)

func (a *app) checkoutCommand() *cobra.Command {
	var (
		at     string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "checkout SESSION DIR",
		Short: "Write the files of a private workspace to a new folder",
		Long: `Write the files of a session's private workspace to a folder that is new or empty.

They include any .git, whose hooks and config the model could change. To take only
the changes into a folder of your own, use diff.`,
		Example: `  pinion checkout try ../try --at before-refactor`,
		Args:    command.Takes("SESSION", "DIR"),
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := filesTarget(cmd, args[0], "at")
			if args[1] == "" {
				err = cmp.Or(err, command.Usage(errors.New("DIR is empty; name a new folder")))
			}
			if err != nil {
				return err
			}
			d, err := a.connect(cmd)
			if err != nil {
				return err
			}
			defer d.close()
			files, err := d.FilesAt(cmd.Context(), t.session, at)
			if err != nil {
				return t.cure(cmd, err)
			}
			contents, err := d.Checkout(cmd.Context(), files, args[1])
			if err != nil {
				return err
			}
			cmd.PrintErr(asLines("Wrote " + describeContents(&contents)))
			if warnOfGit(cmd, d, t.session, files); asJSON {
				return printJSON(cmd, []client.Contents{contents})
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&at, "at", "", "id or label of the `entry` whose files to write, or start (default what the workspace is now)")
	jsonFlag(cmd, &asJSON, "the totals")
	return cmd
}

// warnOfGit speaks up because many a shell prompt runs git on entering a folder, outside any sandbox.
func warnOfGit(cmd *cobra.Command, d *deployment, id string, files session.Snapshot) {
	var diff *client.Diff
	seed, err := d.SeedOf(cmd.Context(), id)
	if err == nil {
		diff, err = d.Diff(cmd.Context(), seed, files)
	}
	if err != nil {
		cmd.PrintErr(asLines(fmt.Sprintf("Cannot tell whether the session has written hooks or settings of git: %v.", err)))
	} else if paths := diff.GitControls(); len(paths) > 0 {
		cmd.PrintErr(asLines("The session has written files that decide what git runs, so read them before you run git there: " + nameSome(paths, len(paths)) + "."))
	}
}
