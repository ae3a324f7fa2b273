// Package command is what Pinion's four programs have in common: where settings
// come from, how they reach NATS, how they stop, and what they exit with.
package command

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/release"
	"github.com/pinion/pinion/internal/words"
	"github.com/pinion/pinion/pkg/loop"
)

// The exit statuses, besides 0.
const (
	ExitFailed  = 1
	ExitUsage   = 2
	ExitAborted = 130
)

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usage marks err, unless it is nil, as a mistake in how the program was called.
func Usage(err error) error {
	if err == nil {
		return nil
	}
	return usageError{err}
}

// IsUsage reports whether err has the mark of [Usage].
func IsUsage(err error) bool { return errors.As(err, new(usageError)) }

// Execute runs a program, prints its error as one line, and returns its exit status.
func Execute(root *cobra.Command) int {
	parsed := false
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(explainFlag)
	root.PersistentFlags().String("config", "", "YAML `file` of flag names and values (default pinion/config.yaml in the user's config folder)")
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if parsed = true; !needsSettings(cmd) {
			return nil
		}
		return Usage(configure(cmd))
	}
	root.Version = release.Version()
	root.Flags().Bool("version", false, "print the version")
	addCompletion(root)
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args, help.Example = takesCommand, "  "+root.Name()+" help completion"
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	status, text := ExitFailed, words.Flat(err.Error())
	if !parsed {
		status, text = ExitUsage, fmt.Sprintf("%s; see %s --help", text, cmd.CommandPath())
	} else if IsUsage(err) {
		status, text = ExitUsage, text+sourcesOf(text, cmd.Flags())
	} else if errors.Is(err, loop.ErrAborted) {
		status = ExitAborted
	}
	root.PrintErrf("%s: %s\n", root.Name(), Printable(text))
	return status
}
