package cli

import (
	"bufio"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

// A numberedRequest is counted from 1 among those of all lanes.
type numberedRequest struct {
	Number int `json:"number"`
	*harness.PastRequest
}

func (r *replayer) showRequests(cmd *cobra.Command, store session.Store) error {
	o := r.options(store)
	if err := o.Check(cmd.Context()); err != nil {
		return err
	}
	past, err := harness.Requests(cmd.Context(), store, r.session)
	if err != nil {
		return err
	}
	var list []numberedRequest
	for i, request := range past {
		if o.Lane == "" || request.Lane == o.Lane {
			list = append(list, numberedRequest{i + 1, request})
		}
	}
	if r.requests {
		return r.listRequests(cmd, list)
	}
	i := slices.IndexFunc(list, func(q numberedRequest) bool { return r.request == strconv.Itoa(q.Number) || r.request == q.EffectID })
	if i < 0 {
		return fmt.Errorf("there is no request %.60q; see which there are with --requests", r.request)
	}
	request, err := list[i].Read(cmd.Context())
	if err != nil {
		return err
	}
	request.Messages = llm.Sendable(request.Messages) // Every provider's adapter begins with this.
	if r.json {
		return printJSON(cmd, []llm.Request{request})
	}
	return printRequest(cmd, list[i], &request)
}

func (r *replayer) listRequests(cmd *cobra.Command, list []numberedRequest) error {
	if r.json {
		return printJSON(cmd, list)
	} else if len(list) == 0 {
		cmd.PrintErrln("No model request is recorded.")
		return nil
	}
	return printTable(cmd, "REQUEST\tCOMMIT\tTIME\tLANE\tMODEL\tFOR\tEFFECT", func(row func(...string)) {
		for _, q := range list {
			purpose := "reply"
			if q.Summary {
				purpose = "summary"
			}
			row(strconv.Itoa(q.Number), fmt.Sprint(q.Commit), q.Time.Local().Format(time.DateTime),
				oneLine(q.Lane, lineWidth), oneLine(q.Model, lineWidth), purpose, oneLine(q.EffectID, lineWidth))
		}
	})
}

func printRequest(cmd *cobra.Command, q numberedRequest, request *llm.Request) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	about := asLines("Model: " + request.Model)
	if request.Thinking != "" {
		about += asLines("Thinking: " + string(request.Thinking))
	}
	if request.MaxTokens != 0 {
		about += asLines(fmt.Sprint("Most output tokens: ", request.MaxTokens))
	}
	printSection(out, fmt.Sprintf("request %d, of lane %s in commit %d", q.Number, q.Lane, q.Commit), about)
	for _, def := range request.Tools {
		printSection(out, "tool "+def.Name, asLines(def.Description)+string(def.Parameters))
	}
	for _, m := range request.Messages {
		m.ToolsAdded, m.ToolsRemoved = nil, nil // The tools above are their sum.
		printSection(out, headingOf(&m), bodyOf(&m))
	}
	return out.Flush()
}
