package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

// outputBuffer spares a long list a write for each line.
const outputBuffer = 64 << 10

func printJSON[T any](cmd *cobra.Command, records []T) error {
	out := bufio.NewWriterSize(cmd.OutOrStdout(), outputBuffer)
	for i := range records {
		data, err := json.Marshal(&records[i])
		if err == nil {
			err = writeJSON(out, data)
		}
		if err != nil {
			return err
		}
	}
	return out.Flush()
}

// printTable aligns the rows that fill gives it.
func printTable(cmd *cobra.Command, header string, fill func(row func(cells ...string))) error {
	out := bufio.NewWriterSize(cmd.OutOrStdout(), outputBuffer)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	// The table keeps a write's error for Flush.
	row := func(cells ...string) { _, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) }
	row(header)
	fill(row)
	if err := table.Flush(); err != nil {
		return err
	}
	return out.Flush()
}
