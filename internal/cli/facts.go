package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/session"
)

func (a *app) nameCommand() *cobra.Command {
	return a.factCommand(session.FactName, "Name a session", "SESSION", "NAME")
}

func (a *app) labelCommand() *cobra.Command {
	return a.factCommand(session.FactLabel, "Label an entry, so that other commands can name it", "SESSION", "ENTRY", "LABEL")
}

func (a *app) factCommand(kind session.FactKind, summary string, params ...string) *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use:   string(kind) + " " + strings.Join(params, " "),
		Short: summary,
		Long:  fmt.Sprintf("%s.\n\nAn empty %s removes it.", summary, params[len(params)-1]),
		Args:  command.Takes(params...),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := t.choose(args[0]); err != nil {
				return err
			}
			fact := session.Fact{Kind: kind, Value: strings.TrimSpace(args[len(args)-1])}
			if kind == session.FactLabel {
				fact.Key = args[1]
			}
			if err := fact.Validate(); err != nil {
				return command.Usage(err)
			}
			return a.act(cmd, &t, func(lane subject) (err error) {
				if kind == session.FactLabel {
					if fact.Key, err = lane.deployment.entryNamed(cmd.Context(), &t, fact.Key); err != nil {
						return err
					}
				}
				return lane.SetFact(cmd.Context(), fact)
			})
		},
	}
	t.register(cmd)
	return cmd
}

func (d *deployment) entryNamed(ctx context.Context, t *target, name string) (string, error) {
	if name == "" { // An unset shell variable must not pass for the start.
		return "", command.Usage(errors.New("the entry is empty; give an id or a label, which this shows: " + t.line("tree")))
	}
	return d.EntryNamed(ctx, t.session, name)
}
