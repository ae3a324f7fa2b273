package coding

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pinion/pinion/pkg/tool"
)

const (
	defaultTimeout = 2 * time.Minute
	maxTimeout     = 24 * time.Hour
)

var bashSpec = tool.Spec{
	Name:   "bash",
	Label:  "Bash",
	Replay: tool.ReplayNever,
	Files:  tool.ChangesFiles,
	Description: fmt.Sprintf("Run a command in a new bash shell that starts in the workspace, with no input and no terminal. "+
		"Returns the last %d lines or %d kB of its output, and saves longer output to a file. "+
		"Background processes are killed when the command ends, so start a server and use it in the same call.", maxLines, maxBytes/1000),
	Schema: json.RawMessage(fmt.Sprintf(`{
		"type": "object",
		"properties": {
			"command": {"type": "string", "description": "The command line or script."},
			"timeout": {"type": "number", "description": "Seconds after which the command is killed. The default is %g."}
		},
		"required": ["command"],
		"additionalProperties": false
	}`, defaultTimeout.Seconds())),
}

type bashArgs struct {
	Command string  `json:"command"`
	Timeout float64 `json:"timeout"`
}

type bashDetails struct {
	// ExitCode is missing if the command did not end by itself. Code then says why.
	ExitCode   *int   `json:"exitCode,omitempty"`
	Signal     string `json:"signal,omitempty"`
	Code       Code   `json:"code,omitempty"`
	Truncated  bool   `json:"truncated,omitempty"`
	OutputPath string `json:"outputPath,omitempty"`
	Denied     string `json:"denied,omitempty"`
}

func bash(ctx context.Context, env Env, args bashArgs) (tool.Result, error) {
	switch {
	case strings.TrimSpace(args.Command) == "":
		return tool.Result{}, errors.New("bash: the command is empty; give one to run")
	case args.Timeout < 0:
		return tool.Result{}, errors.New("bash: the timeout is negative; give a number of seconds, or leave it out")
	case args.Timeout == 0:
		args.Timeout = defaultTimeout.Seconds()
	}
	seconds := min(args.Timeout, maxTimeout.Seconds())
	limited, cancel := context.WithTimeout(ctx, time.Duration(seconds*float64(time.Second)))
	defer cancel()

	output := newCapture(ctx, env)
	exit, err := env.Exec(limited, args.Command, output)
	text, notes := output.finish()

	details := bashDetails{Signal: exit.Signal, Truncated: output.overflowed, OutputPath: output.path, Denied: exit.Denied}
	if err == nil {
		details.ExitCode = &exit.Code
	} else {
		details.Code, _ = errors.AsType[Code](err)
	}
	if exit.KilledBackground {
		notes = append(notes, "Processes left in the background were killed when the command ended.")
	}
	switch {
	case errors.Is(err, ErrTimeout) && ctx.Err() == nil:
		notes = append(notes, fmt.Sprintf("The command timed out after %g s and was killed. If it needs longer, give a larger timeout.", seconds))
	case errors.Is(err, ErrTimeout):
		notes = append(notes, "The command timed out at the worker's own limit and was killed. Split it into shorter steps.")
	case errors.Is(err, ErrAborted):
		notes = append(notes, "The command was aborted.")
	case err != nil:
		notes = append(notes, "bash: "+err.Error())
	case exit.Signal != "":
		notes = append(notes, fmt.Sprintf("The command was killed by %s (exit code %d).", exit.Signal, exit.Code))
	case exit.Code != 0:
		notes = append(notes, fmt.Sprintf("The command ended with exit code %d.", exit.Code))
	case strings.TrimSpace(text) == "":
		notes = append(notes, "The command succeeded, with no output.")
	}
	if exit.Denied != "" {
		notes = append(notes, strings.Split(exit.Denied, "\n")...)
	}
	result := tool.Text(withNotes(text, notes))
	result.IsError = err != nil || exit.Code != 0
	return withDetails(result, details)
}
