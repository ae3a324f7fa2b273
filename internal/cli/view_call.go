package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/pinion/pinion/pkg/events"
)

const (
	// Progress shows this much of a call and of its result. The session has the rest.
	resultLines = 8
	lineWidth   = 160
)

// gistOf returns the argument that says most about a call.
func gistOf(args json.RawMessage) string {
	var known struct{ Command, Path, Agent, Task string }
	switch err := json.Unmarshal(args, &known); {
	case err == nil && known.Command+known.Path != "":
		return strings.TrimSpace(known.Path + " " + known.Command)
	case err == nil && known.Task != "":
		return strings.TrimPrefix(known.Agent+": "+known.Task, ": ")
	}
	return string(args)
}

// excerptOf shows how a call ended: the diff that it made, or both ends of its result.
// A gist tells the call from others of its batch.
func excerptOf(e *events.Event, gist string) string {
	heading := "< " + oneLine(e.ToolName, lineWidth)
	if e.IsError {
		heading += " failed"
	}
	if gist != "" {
		heading += ": " + oneLine(gist, lineWidth/2)
	}
	if e.Result == nil {
		return heading
	}
	text := e.Result.Text()
	var details struct{ Diff string }
	if json.Unmarshal(e.Result.Details, &details) == nil && details.Diff != "" {
		text = details.Diff
	}
	for _, denial := range denialsOf(e) {
		text = strings.NewReplacer("["+denial+"]", "", denial, "").Replace(text) // They follow, whole.
	}
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	if extra := len(lines) - resultLines; extra > 1 {
		head, tail := lines[:resultLines/2:resultLines/2], lines[len(lines)-resultLines/2:]
		lines = append(append(head, fmt.Sprintf("(%d more lines)", extra)), tail...)
	}
	for i := range lines {
		lines[i] = shorten(lines[i], 2*lineWidth)
	}
	return heading + "\n" + indent(strings.Join(lines, "\n"), "    ")
}

// denialsOf returns what the sandbox denied a call, each with the flag that allows it.
func denialsOf(e *events.Event) []string {
	var details struct{ Denied string }
	if e.Type != events.ToolExecutionEnd || e.Result == nil || json.Unmarshal(e.Result.Details, &details) != nil || details.Denied == "" {
		return nil
	}
	return strings.Split(details.Denied, "\n")
}

// denialNotice tells the user, who alone can give the flag.
func denialNotice(e *events.Event) (notice string) {
	for _, denial := range denialsOf(e) {
		notice += asLines("Sandbox: " + denial)
	}
	return notice
}
