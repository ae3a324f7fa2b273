package summary

import (
	"encoding/json"
	"html"
	"path"
	"regexp"
	"slices"

	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

// invocation matches how package skills opens a prompt that invokes one.
var invocation = regexp.MustCompile(`^<invoked_skill name="[^"]*" location="([^"]+)">`)

// Changes is the part of a result's details that names the files which its call modified, even if it then failed.
type Changes struct {
	ModifiedFiles []string `json:"modifiedFiles,omitempty"`
}

func changesOf(result *llm.Message) (c Changes) {
	if result.Role != llm.RoleToolResult || json.Unmarshal(result.Details, &c) != nil {
		return Changes{}
	}
	return c
}

// details returns nil if there are no changes.
func (c Changes) details() (encoded json.RawMessage) {
	if len(c.ModifiedFiles) > 0 {
		encoded, _ = json.Marshal(c) // Strings always encode.
	}
	return encoded
}

// Files returns the files that the summaries among history name, then those of the invoked skills and of the calls to read,
// write and edit in messages that did not fail, and then any [Changes]. A file that was modified does not also count as read.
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
		// The skill's body goes with its prompt, and nothing else may say where to find it.
		if found := invocation.FindStringSubmatch(sendable[i].Text()); found != nil && sendable[i].Role == llm.RoleUser {
			note(false, html.UnescapeString(found[1]))
		}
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
	for i := range messages {
		note(true, changesOf(&messages[i]).ModifiedFiles...)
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
