package coding

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pinion/pinion/internal/picture"
	"github.com/pinion/pinion/pkg/tool"
)

var readSpec = tool.Spec{
	Name:   "read",
	Label:  "Read",
	Replay: tool.ReplaySafe,
	Files:  tool.ReadsFiles,
	Description: fmt.Sprintf("Read a text file or an image (PNG, JPEG, GIF, WebP) in the workspace. "+
		"One call shows at most %d lines or %d kB, and then says how to read on.", maxLines, maxBytes/1000),
	Schema: json.RawMessage(`{
		"type": "object",
		"properties": {
			"path": {"type": "string", "description": "The file, relative to the workspace."},
			"offset": {"type": "integer", "description": "The first line to show, counted from 1."},
			"limit": {"type": "integer", "description": "The most lines to show."}
		},
		"required": ["path"],
		"additionalProperties": false
	}`),
}

type readArgs struct {
	Path   string `json:"path"`
	Offset int    `json:"offset"`
	Limit  int    `json:"limit"`
}

func read(ctx context.Context, env Env, args readArgs) (tool.Result, error) {
	result, err := readFile(ctx, env, args)
	if err != nil {
		return tool.Result{}, fmt.Errorf("read %s: %w", args.Path, err)
	}
	return result, nil
}

func readFile(ctx context.Context, env Env, args readArgs) (tool.Result, error) {
	if args.Offset < 0 || args.Limit < 0 {
		return tool.Result{}, errors.New("offset and limit cannot be negative; to see the end of a file, run tail")
	}
	file, err := env.Open(ctx, args.Path)
	if err != nil {
		return tool.Result{}, err
	}
	defer func() { _ = file.Close() }()

	source := bufio.NewReaderSize(interruptible(ctx, file), lineBuffer)
	head, err := source.Peek(sniffBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return tool.Result{}, err
	}
	if format := picture.FormatOf(head); format != nil {
		return readImage(source, format)
	}
	enc, err := encodingOf(head)
	if err != nil {
		return tool.Result{}, err
	}
	if enc.utf16 != nil {
		source = bufio.NewReaderSize(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), lineBuffer)
	} else if _, err := source.Discard(enc.markLen); err != nil {
		return tool.Result{}, err
	}
	if args.Limit == 0 || args.Limit > maxLines {
		args.Limit = maxLines
	}
	p, err := readPage(source, max(args.Offset, 1), args.Limit)
	if err != nil {
		return tool.Result{}, err
	}
	return withDetails(tool.Text(withNotes(string(p.text), p.notes())), p)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// interruptible lets an abort end the long walk to a line deep in a file.
func interruptible(ctx context.Context, r io.Reader) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		if err := interruption(ctx); err != nil {
			return 0, err
		}
		return r.Read(p)
	})
}
