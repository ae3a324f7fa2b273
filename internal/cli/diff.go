package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/session"
)

func (a *app) diffCommand() *cobra.Command {
	var (
		from, to string
		asJSON   bool
	)
	cmd := &cobra.Command{
		Use:   "diff SESSION",
		Short: "Print a patch of what has changed in a private workspace",
		Long: `Print a patch of what has changed in a session's private workspace, for git apply.

ENTRY is an id that tree prints, or a label, or start.`,
		Example: `  pinion diff try | git apply
  pinion diff try --from before-refactor --json`,
		Args: command.Takes("SESSION"),
		RunE: func(cmd *cobra.Command, args []string) error {
			t, err := filesTarget(cmd, args[0], "from", "to")
			if err != nil {
				return err
			}
			d, err := a.connect(cmd)
			if err != nil {
				return err
			}
			defer d.close()
			diff, err := d.DiffOf(cmd.Context(), t.session, from, to)
			if err != nil {
				return t.cure(cmd, err)
			}
			return printDiff(cmd, diff, asJSON)
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "`entry` whose files the patch applies to (default what the workspace began as)")
	cmd.Flags().StringVar(&to, "to", "", "`entry` whose files the patch leads to (default what the workspace is now)")
	jsonFlag(cmd, &asJSON, "the changed paths")
	return cmd
}

// filesTarget is for a command about the workspace that all lanes share, with flags that name entries.
func filesTarget(cmd *cobra.Command, id string, entryFlags ...string) (*target, error) {
	t := &target{lane: session.MainLane, flags: cmd.Flags()}
	err := t.choose(id)
	for _, name := range entryFlags {
		// An unset shell variable must not pass for the default.
		if flag := t.flags.Lookup(name); err == nil && flag.Changed && flag.Value.String() == "" {
			err = command.Usage(fmt.Errorf("--%s is empty; give an id or a label, which this shows: %s", name, t.line("tree")))
		}
	}
	return t, err
}

func printDiff(cmd *cobra.Command, diff *client.Diff, asJSON bool) error {
	if len(diff.Changes) == 0 {
		cmd.PrintErrln("No file has changed.")
	}
	if len(diff.LeftOut) > 0 {
		cmd.PrintErrln(describeLeftOut(diff.LeftOut, len(diff.LeftOut)))
	}
	if asJSON {
		return printJSON(cmd, diff.Changes)
	}
	return buffered(cmd.OutOrStdout(), func(out io.Writer) error {
		if !isTerminal(cmd.OutOrStdout()) {
			return diff.WritePatch(cmd.Context(), out)
		}
		text := &printableText{out: out}
		return cmp.Or(diff.WritePatch(cmd.Context(), text), text.print(len(text.held)))
	})
}

// printableText holds a line back until it is whole, since a write may end within a character.
type printableText struct {
	out  io.Writer
	held []byte
}

func (p *printableText) Write(data []byte) (int, error) {
	p.held = append(p.held, data...)
	if i := bytes.LastIndexByte(data, '\n'); i >= 0 {
		return len(data), p.print(len(p.held) - len(data) + i + 1)
	}
	return len(data), nil
}

// print shows carriage returns, with which a file could otherwise make up lines of the patch.
func (p *printableText) print(n int) error {
	_, err := io.WriteString(p.out, command.Printable(string(bytes.ReplaceAll(p.held[:n], []byte("\r"), []byte("␍")))))
	p.held = append(p.held[:0], p.held[n:]...)
	return err
}
