package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/index"
	"github.com/pinion/pinion/pkg/session"
)

// parallelLedgers bounds the logs that are read at once, each a few MiB at a time.
const parallelLedgers = 4

func (a *app) usageCommand() *cobra.Command {
	var (
		by     []string
		since  string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "usage [SESSION]",
		Short: "Sum tokens and costs by session, model and day",
		Example: `  pinion usage --by model --since 7d
  pinion usage SESSION --by none --json`,
		Args: takesOptional("SESSION"),
		RunE: func(cmd *cobra.Command, args []string) error {
			sums, err := newTally(by, since, time.Now())
			if err == nil && len(args) > 0 {
				err = session.CheckName("session", args[0])
			}
			if err != nil {
				return command.Usage(err)
			}
			d, err := a.connect(cmd)
			if err != nil {
				return err
			}
			err = a.sumLedgers(cmd, d, sums, args)
			d.close() // A pager must not keep the data folder's server waiting.
			if err != nil {
				return withCure(cmd, err)
			}
			return printUsage(cmd, sums, asJSON)
		},
	}
	cmd.Flags().StringSliceVar(&by, "by", groupings, "`columns` to sum by: any of session, model and day, or none")
	cmd.Flags().StringVar(&since, "since", "", "leave out what is older than a `time`, such as 2026-01-31, 12h or 7d")
	jsonFlag(cmd, &asJSON, "the sums")
	return cmd
}

func takesOptional(name string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return command.Takes(name)(cmd, args)
	}
}

// sumLedgers adds the sessions with the given ids to sums, or else all that there are.
func (a *app) sumLedgers(cmd *cobra.Command, d *deployment, sums *tally, ids []string) error {
	if len(ids) == 0 {
		list, err := a.listSessions(cmd, d, index.Filter{})
		if err != nil {
			return err
		}
		for _, s := range slices.DeleteFunc(list, func(s index.Summary) bool { return s.Problem == "" && s.Updated.Before(sums.since) }) {
			ids = append(ids, s.ID)
		}
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(cmd.Context())
	group.SetLimit(parallelLedgers)
	for _, id := range ids {
		group.Go(func() error {
			// A read that is tried again starts from nothing, so that no row counts twice.
			part, err := read(ctx, d, func(ctx context.Context) (*tally, error) {
				part := sums.blank()
				return part, d.Usage(ctx, id, func(row session.Booking) { part.book(id, row) })
			})
			if errors.Is(err, session.ErrDamaged) || errors.Is(err, session.ErrNewerFormat) {
				part.setAside(id, err)
				err = nil
			}
			mu.Lock()
			defer mu.Unlock()
			sums.merge(part)
			return err
		})
	}
	return group.Wait()
}

func printUsage(cmd *cobra.Command, sums *tally, asJSON bool) error {
	lines, total := sums.lines()
	slices.Sort(sums.problems)
	for _, problem := range sums.problems {
		cmd.PrintErrln("The sums lack part of a session: " + oneLine(problem, 400))
	}
	switch {
	case asJSON && len(sums.by) == 0:
		return printJSON(cmd, []usageLine{total})
	case asJSON:
		return printJSON(cmd, lines)
	case len(lines) == 0:
		cmd.PrintErrln("No usage is recorded.")
		return nil
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	row := func(labels []string, cells ...string) {
		_, _ = fmt.Fprintln(table, strings.Join(slices.Concat(labels, cells), "\t")) // Flush has the error.
	}
	labels := make([]string, max(1, len(sums.by)))
	for i, column := range sums.by {
		labels[i] = strings.ToUpper(column)
	}
	row(labels, "ROWS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST")
	for i := 0; i < len(lines) && len(sums.by) > 0; i++ {
		row(lines[i].labels(sums.by), lines[i].cells()...)
	}
	clear(labels)
	labels[0] = "Total"
	row(labels, total.cells()...)
	return table.Flush()
}

func (l *usageLine) labels(by []string) (labels []string) {
	spender := l.Model
	if l.Tool != "" {
		spender = "tool " + l.Tool
	}
	for _, column := range by {
		labels = append(labels, oneLine(map[string]string{"session": l.Session, "model": spender, "day": l.Day}[column], 128))
	}
	return labels
}

func (l *usageLine) cells() (cells []string) {
	for _, n := range []int64{l.Rows, l.Input, l.Output, l.CacheRead, l.CacheWrite} {
		cells = append(cells, strconv.FormatInt(n, 10))
	}
	cost := fmt.Sprintf("$%.4f", l.KnownCost)
	if l.KnownCost > 0 && l.KnownCost < 0.001 {
		cost = fmt.Sprintf("$%.6f", max(l.KnownCost, 1e-6)) // What cost something never looks free.
	}
	switch {
	case l.Cost != nil:
	case l.KnownCost == 0:
		cost = "unknown"
	default:
		cost += " + unknown"
	}
	return append(cells, cost)
}
