package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/status"
)

func (a *app) statusCommand() *cobra.Command {
	var (
		opts                   status.Options
		systemURL, systemCreds string
		asJSON                 bool
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show servers, services, pools, queues and storage, and warn of what is unsafe",
		Long: `Show servers, services, pools, queues and storage, and warn of what is unsafe.

A client cannot see whether a server syncs every write. To have that checked, give
each server's monitoring URL, or a user of the system account.`,
		Example: `  pinion status --nats nats://HOST:4222 --monitor http://HOST:8222`,
		Args:    command.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.Embedded = a.embeds(); opts.Embedded && (len(opts.Monitors) > 0 || systemURL+systemCreds != "") {
				return command.Usage(errors.New("--monitor and the system account are for the servers of --nats; give that too"))
			}
			d, err := a.connect(cmd)
			if err != nil {
				return err
			}
			if systemURL+systemCreds != "" {
				opts.System, err = a.nats.As(systemURL, systemCreds).Dial("pinion")
				defer opts.System.Close()
			}
			var report *status.Report
			if err == nil {
				report, err = status.Look(cmd.Context(), d.conn, opts)
			}
			switch d.close(); { // A pager must not keep the data folder's server waiting.
			case err != nil:
				return err
			case asJSON:
				return printJSON(cmd, []*status.Report{report})
			}
			return printStatus(cmd, report)
		},
	}
	cmd.Flags().StringSliceVar(&opts.Monitors, "monitor", nil, "`URL` of a server's monitoring port (repeatable)")
	cmd.Flags().StringVar(&systemURL, "system-nats", "", "`URL` with a user and password of the system account")
	cmd.Flags().StringVar(&systemCreds, "system-creds", "", "credentials `file` of the system account")
	jsonFlag(cmd, &asJSON, "the report")
	return cmd
}

func printStatus(cmd *cobra.Command, r *status.Report) (err error) {
	// Servers and workers name themselves.
	table := func(header string, rows [][]string) {
		err = cmp.Or(err, printTable(cmd, header, func(row func(cells ...string)) {
			for _, cells := range rows {
				for i := range cells {
					cells[i] = oneLine(cells[i], 200)
				}
				row(cells...)
			}
			if len(rows) == 0 {
				row("none")
			}
			row()
		}))
	}
	var servers, services, pools, streams [][]string
	for _, s := range r.Servers {
		syncs := "not checked"
		if s.SyncsAlways != nil {
			syncs = cmp.Or(when(*s.SyncsAlways, "every write"), "LATE")
		}
		servers = append(servers, []string{s.Name, s.Version, s.State, syncs, s.URL})
	}
	for _, s := range r.Services {
		services = append(services, []string{s.Kind, s.Process, time.Since(s.Started).Round(time.Second).String()})
	}
	for _, p := range r.Pools {
		pools = append(pools, []string{p.Name, strconv.Itoa(p.Queued), strconv.Itoa(p.Waiting), strconv.Itoa(len(p.Workers)), strings.Join(p.Workers, " ")})
	}
	for _, s := range r.Streams {
		streams = append(streams, []string{s.Name, fmt.Sprint(s.Messages), humanize.IBytes(s.Bytes) + when(s.Memory, " in memory"), strconv.Itoa(s.Replicas)})
	}
	table("SERVER\tVERSION\tSTATE\tSYNCS\tCONNECTED AT", servers)
	table("SERVICE\tPROCESS\tUP FOR", services)
	table("POOL\tQUEUED CALLS\tWAITING SESSIONS\tWORKERS\tNAMES", pools)
	table("QUEUE\tDEPTH", [][]string{
		{"awake sessions", fmt.Sprint(r.Queues.Awake)}, {"parked results", fmt.Sprint(r.Queues.Parked)}, {"timers", fmt.Sprint(r.Queues.Timers)},
	})
	table("STREAM\tMESSAGES\tSIZE\tREPLICAS", streams)

	text := "Storage: " + humanize.IBytes(r.Stored) + when(r.Limit > 0, " of "+humanize.IBytes(uint64(r.Limit))) + " on disk.\n"
	for _, sentence := range r.Warnings {
		text += "Warning: " + oneLine(sentence, 1000) + "\n"
	}
	for _, sentence := range r.NotChecked {
		text += "Not checked: " + oneLine(sentence, 1000) + "\n"
	}
	_, failed := fmt.Fprint(cmd.OutOrStdout(), text)
	return cmp.Or(err, failed)
}
