package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/snapshot"
	"github.com/pinion/pinion/pkg/harness"
)

func (a *app) exportCommand() *cobra.Command {
	var (
		t               target
		format, path    string
		asJSON, noFiles bool
	)
	cmd := &cobra.Command{
		Use:   "export SESSION",
		Short: "Write a session whole as JSON lines, or a lane as Markdown",
		Example: `  pinion export fix -o fix.jsonl
  pinion export fix --format markdown | less`,
		Args: command.Takes("SESSION"),
		RunE: func(cmd *cobra.Command, args []string) error {
			asMarkdown, err := choosesMarkdown(format, path, asJSON)
			if err = cmp.Or(t.choose(args[0]), err); err == nil && !asMarkdown {
				err = t.refuseLane("JSON lines hold every lane; use --format markdown, or fork the lane and export that")
			}
			if err != nil {
				return err
			}
			var unimportable error
			err = writeOutput(cmd, path, func(out io.Writer) error {
				err := a.export(cmd, &t, asMarkdown, noFiles, out)
				if errors.Is(err, snapshot.ErrDamaged) || errors.Is(err, harness.ErrUnimportable) {
					err = fmt.Errorf("%w; --no-files leaves out a private workspace", err)
				}
				if errors.Is(err, harness.ErrUnimportable) {
					unimportable, err = err, nil // The file is kept.
				}
				return withCure(cmd, err)
			})
			return cmp.Or(err, unimportable)
		},
	}
	t.register(cmd)
	cmd.Flags().StringVar(&format, "format", "", "`name` of the format: jsonl, or markdown (default jsonl, unless the file ends in .md)")
	command.Choices(cmd.Flags(), "format", "jsonl", "markdown")
	cmd.Flags().StringVarP(&path, "output", "o", "", "`file` to write, in place of standard output")
	cmd.Flags().BoolVar(&noFiles, "no-files", false, "leave out the files of a private workspace, as for a bug report")
	jsonFlag(cmd, &asJSON, "the commits")
	return cmd
}

func choosesMarkdown(format, path string, asJSON bool) (bool, error) {
	switch strings.ToLower(format) {
	case "":
		extension := strings.ToLower(filepath.Ext(path))
		return !asJSON && (extension == ".md" || extension == ".markdown"), nil
	case "jsonl", "json":
		return false, nil
	case "markdown", "md":
		if asJSON {
			return false, command.Usage(errors.New("--json and --format markdown ask for two formats; leave one out"))
		}
		return true, nil
	}
	return false, command.Usage(fmt.Errorf("--format must be jsonl or markdown, not %.40q", format))
}

func (a *app) export(cmd *cobra.Command, t *target, asMarkdown, noFiles bool, out io.Writer) error {
	d, err := a.connect(cmd)
	if err != nil {
		return err
	}
	if !asMarkdown {
		defer d.close()
		if noFiles {
			return harness.ExportWithoutFiles(cmd.Context(), d.PatientStore(), t.session, printableLines{out})
		}
		return harness.Export(cmd.Context(), d.PatientStore(), t.session, printableLines{out})
	}
	var page strings.Builder
	err = harness.ExportMarkdown(cmd.Context(), d.PatientStore(), t.session, t.lane, &page)
	d.close() // A pager must not keep the data folder's server waiting.
	if err == nil {
		_, err = io.WriteString(out, command.Printable(page.String()))
	}
	return err
}

// printableLines must be given whole lines of JSON.
type printableLines struct{ out io.Writer }

func (p printableLines) Write(line []byte) (int, error) {
	_, err := p.out.Write(command.PrintableJSON(line))
	return len(line), err
}

// writeOutput gives write standard output, or a file that takes the place of the one at path only once it is whole.
func writeOutput(cmd *cobra.Command, path string, write func(io.Writer) error) error {
	if path == "" || path == "-" {
		return buffered(cmd.OutOrStdout(), write)
	}
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() { // A pipe or a device cannot be replaced.
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return cannot("write", path, err)
		}
		return cmp.Or(buffered(file, write), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".pinion-export-*")
	if err != nil {
		return cannot("write", path, err)
	}
	defer func() { _ = os.Remove(file.Name()) }() // After the rename there is none.
	if old != nil {
		_ = file.Chmod(old.Mode().Perm()) // Or else it stays private.
	}
	if err := cmp.Or(buffered(file, write), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func buffered(out io.Writer, write func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(out, 64<<10)
	return cmp.Or(write(buffer), buffer.Flush())
}

// cannot names the user's path, and no other that the failed call had.
func cannot(verb, path string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("cannot %s %s: %w", verb, path, err)
}
