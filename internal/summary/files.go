package summary

import (
	"encoding/json"
	"path"
	"slices"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

// Files returns the files that the summaries among history name, and then those of the calls to read,
// write and edit in messages that did not fail. A file that was modified does not also count as read.
func Files(history []session.Entry, messages []llm.Message) (read, modified []string) {
	var order []string
	changed := map[string]bool{}
	note := func(modifies bool, files ...string) {
		for _, file := range files {
			was, known := changed[file]
			if changed[file] = was || modifies; !known {
				order = append(order, file)
			}
		}
	}
	for i := range history {
		note(true, history[i].ModifiedFiles...)
		note(false, history[i].ReadFiles...)
	}
	// There, each call is followed by its own result.
	sendable := llm.Sendable(messages)
	for i := range sendable {
		for j, call := range sendable[i].ToolCalls() {
			var args struct {
				Path string `json:"path"`
			}
			handlesFile := slices.Contains([]string{"read", "write", "edit"}, call.Name) && json.Unmarshal(call.Arguments, &args) == nil
			if handlesFile && args.Path != "" && !sendable[i+1+j].IsError {
				note(call.Name != "read", path.Clean(args.Path))
			}
		}
	}
	for _, file := range order {
		if changed[file] {
			modified = append(modified, file)
		} else {
			read = append(read, file)
		}
	}
	return read, modified
}
