package coding

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/pinion/pinion/internal/words"
	"github.com/pinion/pinion/pkg/tool"
)

const (
	// maxEditBytes bounds a file that edit holds in memory, several times over.
	maxEditBytes = 16 << 20
	// maxDiffBytes bounds the diff, which is stored with the session.
	maxDiffBytes = 256 << 10
	// maxDiffLines bounds the texts that are compared, since that takes over 100 bytes a line.
	maxDiffLines = 1_000_000
)

var editSpec = tool.Spec{
	Name:   "edit",
	Label:  "Edit",
	Replay: tool.ReplayNever,
	Files:  tool.ChangesFiles,
	Description: "Replace pieces of text in a file in the workspace. Each oldText must appear exactly once in the file " +
		"as it is before the call, and no two may overlap. Either all edits are made or none. " +
		"The file keeps its encoding and line endings.",
	Schema: json.RawMessage(`{
		"type": "object",
		"properties": {
			"path": {"type": "string", "description": "The file, relative to the workspace."},
			"edits": {
				"type": "array",
				"minItems": 1,
				"items": {
					"type": "object",
					"properties": {
						"oldText": {"type": "string", "description": "Text copied from the file, with enough around it to be unique."},
						"newText": {"type": "string", "description": "What to put in its place. Empty deletes it."}
					},
					"required": ["oldText", "newText"],
					"additionalProperties": false
				}
			}
		},
		"required": ["path", "edits"],
		"additionalProperties": false
	}`),
}

type editArgs struct {
	Path  string        `json:"path"`
	Edits []replacement `json:"edits"`
}

type replacement struct {
	OldText string `json:"oldText"`
	NewText string `json:"newText"`
}

type editDetails struct {
	Diff             string `json:"diff"`
	DiffTruncated    bool   `json:"diffTruncated,omitempty"`
	FirstChangedLine int    `json:"firstChangedLine"`
}

func edit(ctx context.Context, env Env, args editArgs) (tool.Result, error) {
	result, err := editFile(ctx, env, args)
	if err != nil {
		return tool.Result{}, fmt.Errorf("edit %s: %w", args.Path, err)
	}
	return result, nil
}

func editFile(ctx context.Context, env Env, args editArgs) (tool.Result, error) {
	unlock, err := env.Lock(ctx, args.Path)
	if err != nil {
		return tool.Result{}, err
	}
	defer unlock()

	doc, err := loadDocument(ctx, env, args.Path)
	if err != nil {
		return tool.Result{}, err
	}
	splices, err := doc.plan(args.Edits)
	if err != nil {
		return tool.Result{}, err
	}
	raw, text, err := doc.apply(splices)
	if err != nil {
		return tool.Result{}, err
	}
	diff, cut, err := shortDiff(args.Path, doc.text, text)
	if err != nil {
		return tool.Result{}, err
	}
	if err := env.WriteFile(ctx, args.Path, raw); err != nil {
		return tool.Result{}, err
	}

	var notes []string
	for _, s := range splices {
		if s.forgiven {
			notes = append(notes, fmt.Sprintf("edits[%d] matched at line %d apart from trailing spaces, quotes, dashes or line endings.", s.edit, doc.lineAt(s.from)))
		}
	}
	summary := fmt.Sprintf("Made %s in %s.", words.Count(len(splices), "edit"), args.Path)
	details := editDetails{Diff: diff, DiffTruncated: cut, FirstChangedLine: doc.lineAt(commonPrefix(doc.text, text))}
	return withDetails(tool.Text(withNotes(summary, notes)), details)
}

func shortDiff(path, before, after string) (diff string, cut bool, err error) {
	if max(strings.Count(before, "\n"), strings.Count(after, "\n")) > maxDiffLines {
		// A replay lists the file by its diff, and viewers know a diff's head by the hunk after it.
		return fmt.Sprintf("--- a/%s\n+++ b/%[1]s\n@@ -0,0 +0,0 @@\n", path), true, nil
	}
	diff, err = udiff.ToUnified("a/"+path, "b/"+path, before, udiff.Lines(before, after), udiff.DefaultContextLines)
	if len(diff) > maxDiffBytes {
		return diff[:strings.LastIndexByte(diff[:maxDiffBytes], '\n')+1], true, err
	}
	return diff, false, err
}

func loadDocument(ctx context.Context, env Env, path string) (*document, error) {
	file, err := env.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	raw, err := io.ReadAll(io.LimitReader(file, maxEditBytes+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > maxEditBytes {
		return nil, fmt.Errorf("the file is over %d MiB; change it with bash, for instance with sed", maxEditBytes>>20)
	}
	return newDocument(raw)
}
