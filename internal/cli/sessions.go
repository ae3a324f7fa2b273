package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/words"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/index"
)

func (a *app) sessionsCommand() *cobra.Command {
	var (
		most   limit[int]
		filter index.Filter
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "sessions",
		Short: "List the sessions, the most recently changed first",
		Example: `  pinion sessions --user u-17 --limit 20
  pinion sessions --state waiting`,
		Args: command.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			d, err := a.connect(cmd)
			if err != nil {
				return err
			}
			filter.Limit = most.value
			list, err := d.List(cmd.Context(), filter)
			// A pager must not keep the data folder's server waiting, and a long list need not wait for the server.
			var closing sync.WaitGroup
			closing.Go(d.close)
			defer closing.Wait()
			switch {
			case err != nil:
				return err
			case asJSON:
				return printJSON(cmd, list)
			case len(list) == 0 && (filter.State != "" || filter.User != "" || filter.Labels != nil):
				cmd.PrintErrln("No session matches.")
				return nil
			case len(list) == 0:
				cmd.PrintErrln("There are no sessions yet; start one with: pinion run")
				return nil
			}
			return printSessions(cmd, d, list)
		},
	}
	cmd.Flags().Var(&most, "limit", "list at most this `number` of sessions")
	cmd.Flags().Var((*stateFlag)(&filter.State), "state", "list only the sessions in this `state`: "+stateNames)
	command.Choices(cmd.Flags(), "state", harness.States()...)
	filterFlags(cmd.Flags(), &filter.Identity)
	jsonFlag(cmd, &asJSON, "the sessions")
	return cmd
}

var stateNames = words.Either(harness.States())

type stateFlag harness.State

func (f *stateFlag) Type() string   { return stateNames }
func (f *stateFlag) String() string { return string(*f) }

func (f *stateFlag) Set(word string) error {
	if *f = stateFlag(word); !slices.Contains(harness.States(), harness.State(word)) {
		return errors.New("give " + stateNames)
	}
	return nil
}

// printSessions gives each lane a row, but only counts those of subagents.
func printSessions(cmd *cobra.Command, d *deployment, list []index.Summary) error {
	return printTable(cmd, "SESSION\tLANE\tUSER\tUPDATED\tMODEL\tNAME\tSTATE", func(row func(cells ...string)) {
		for _, s := range list {
			user := oneLine(s.User, 40)
			if s.Problem != "" {
				row(s.ID, "", user, "", "", "", strings.ReplaceAll(string(s.State), "-", " ")+": "+oneLine(s.Problem, 300))
			}
			for i := range s.Lanes {
				if lane := &s.Lanes[i]; lane.Parent == "" {
					state := d.StateOf(lane) + subagentsOf(lane, s.Lanes)
					if _, reason := lane.State(d.Index.RouteEnded); reason != "" {
						state += ": " + oneLine(reason, 120)
					}
					row(s.ID, lane.Name, user, s.Updated.Local().Format(time.DateTime), oneLine(lane.Settings.Model, 60), oneLine(cmp.Or(s.Name, s.Prompt), 40), state)
				}
			}
		}
	})
}

func subagentsOf(parent *harness.LaneStatus, lanes []harness.LaneStatus) string {
	working := 0
	for i := range lanes {
		if lanes[i].Running && lanes[i].Parent == parent.Name {
			working++
		}
	}
	switch working {
	case 0:
		return ""
	case 1:
		return ", 1 subagent"
	}
	return fmt.Sprintf(", %d subagents", working)
}
