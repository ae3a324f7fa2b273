package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/index"
	"github.com/pinion/pinion/pkg/session"
)

const defaultHits = 50

func (a *app) searchCommand() *cobra.Command {
	var (
		id     string
		most   = limit[int]{defaultHits}
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "search TEXT",
		Short: "Find words in the messages, tool calls, summaries, names and labels of all sessions",
		Example: `  pinion search connection refused
  pinion search --session SESSION pkg/loop/run.go
  pinion search --limit none --json -- --force`,
		Args: func(cmd *cobra.Command, args []string) error {
			return command.Takes("TEXT")(cmd, args[:min(len(args), 1)])
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			text := strings.Join(args, " ")
			err := index.CheckText(text)
			if cmd.Flags().Changed("session") {
				err = errors.Join(err, session.CheckName("session", id))
			}
			if err != nil {
				return command.Usage(err)
			}
			d, err := a.connect(cmd)
			if err != nil {
				return err
			}
			filter := index.Filter{Session: id}
			if most.value > 0 {
				filter.Limit = most.value + 1 // To tell whether there are more.
			}
			hits, err := a.search(cmd, d, text, filter)
			d.close() // A pager must not keep the data folder's server waiting.
			if err != nil {
				return withCure(cmd, err)
			}
			if most.value > 0 && len(hits) > most.value {
				hits = hits[:most.value]
				defer cmd.PrintErrln("There are more matches; see them all with --limit none.")
			}
			return printHits(cmd, hits, asJSON)
		},
	}
	cmd.Flags().StringVar(&id, "session", "", "search only the session with this `id`")
	cmd.Flags().Var(&most, "limit", "print at most this `number` of matches, or none for all")
	jsonFlag(cmd, &asJSON, "the matches")
	return cmd
}

// search does not let a session that cannot be searched pass for one without a match.
func (a *app) search(cmd *cobra.Command, d *deployment, text string, filter index.Filter) ([]index.Hit, error) {
	hits, err := read(cmd.Context(), d, func(ctx context.Context) ([]index.Hit, error) {
		return a.indexOf(cmd, d).Search(ctx, text, filter)
	})
	if err != nil || len(hits) > 0 || filter.Session == "" {
		return hits, err
	}
	switch list, err := a.listSessions(cmd, d, filter); {
	case err != nil:
		return nil, err
	case len(list) == 0:
		return nil, fmt.Errorf("session %s %w", filter.Session, client.ErrNotFound)
	case list[0].Problem != "":
		return nil, fmt.Errorf("session %s is set aside: %s", filter.Session, list[0].Problem)
	}
	return nil, nil
}

func printHits(cmd *cobra.Command, hits []index.Hit, asJSON bool) error {
	switch {
	case asJSON:
		return printJSON(cmd, hits)
	case len(hits) == 0:
		cmd.PrintErrln("Nothing matches.")
		return nil
	}
	return printTable(cmd, "SESSION\tENTRY\tROLE\tTIME\tTEXT", func(row func(cells ...string)) {
		for _, hit := range hits {
			row(hit.Session, oneLine(hit.Entry, 128), oneLine(hit.Role, 30), hit.Time.Local().Format(time.DateTime), oneLine(hit.Snippet, 200))
		}
	})
}
