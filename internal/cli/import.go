package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/action"
	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

// runDefaults are the settings that a session from pi takes from the environment and the config file, as any new one does.
var runDefaults = []string{
	"model", "thinking", "system", "pool", "retries", "fallback", "budget", "max-turns", "ask",
	"subagents", "context-window", "reserve-tokens", "keep-recent-tokens",
}

func (a *app) importCommand() *cobra.Command {
	var (
		t      target
		asJSON bool
	)
	r := &runner{app: a}
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Make a session from an export, or from a session file of pi",
		Long: `Make a session from an export, or from a session file of pi, and print its id.

With - as FILE, standard input is read. A bad file imports nothing.`,
		Example: `  pinion import fix.jsonl --session fix
  pinion export fix | pinion import - --session fix --nats URL`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && !isTerminal(cmd.InOrStdin()) {
				return nil
			}
			return command.Takes("FILE")(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("session") {
				t.session = action.NewSessionID()
			}
			defaults, err := r.importDefaults(cmd)
			if err := cmp.Or(t.choose(t.session), t.refuseLane("a file brings its own lanes"), err); err != nil {
				return err
			}
			file, err := openImport(cmd, append(args, "-")[0])
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }() // It was only read.
			imported, err := a.importFile(cmd, t.session, file, defaults)
			if err != nil {
				return explainTaken(err, "--session")
			}
			return printCopy(cmd, asJSON, describeImport(cmd, t, imported))
		},
	}
	t.register(cmd)
	cmd.Flags().StringVar(&t.session, "session", "", "`id` of the new session (default a random one)")
	jsonFlag(cmd, &asJSON, "the new session")
	run := new(cobra.Command)
	r.register(run)
	for _, name := range runDefaults {
		cmd.Flags().AddFlag(run.Flags().Lookup(name))
		cmd.Flags().Lookup(name).Hidden = true
	}
	return cmd
}

func (r *runner) importDefaults(cmd *cobra.Command) (harness.Settings, error) {
	for _, name := range runDefaults {
		if cmd.Flags().Changed(name) {
			return harness.Settings{}, command.Usage(fmt.Errorf("a file brings its own settings; give --%s to the next run", name))
		}
	}
	defaults := r.defaults().Changes(harness.Settings{}, nil)
	return defaults, command.Usage(defaults.Validate())
}

func openImport(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, cannot("read", path, err)
	case info.IsDir():
		return nil, cannot("read", path, errors.New("it is a folder; name its files one by one"))
	case info.Size() > harness.MaxImport:
		return nil, cannot("read", path, fmt.Errorf("it is larger than the limit of %d MiB", harness.MaxImport>>20))
	}
	return os.Open(path)
}

func (a *app) importFile(cmd *cobra.Command, id string, file io.Reader, defaults harness.Settings) (*harness.Imported, error) {
	d, err := a.connect(cmd)
	if err != nil {
		return nil, err
	}
	defer d.close()
	if err := d.MakeStreams(cmd.Context()); err != nil {
		return nil, err
	}
	return harness.Import(cmd.Context(), d.PatientStore(), id, file, defaults)
}

// describeImport tells the user what the file has decided for them.
func describeImport(cmd *cobra.Command, t target, imported *harness.Imported) copyRecord {
	say := func(format string, args ...any) { cmd.PrintErr(asLines(fmt.Sprintf(format, args...))) }
	record := copyRecord{ID: t.session, Aborted: imported.Aborted, WithoutFiles: imported.WithoutFiles}
	say("Imported session %s.", t.session)
	for _, lane := range imported.Lanes {
		if lane.Name != session.MainLane {
			continue
		}
		record.Leaf = lane.Leaf
		if model := lane.Settings.Model; model != "" {
			say("Its model is %s, unless a run names another with --model.", oneLine(model, 200))
		}
		if lane.Files != nil {
			say("It has a private workspace, with the files of every entry.")
		} else if folder := lane.Settings.Workspace; folder != "" {
			say("It works in %s, unless a run names another folder with --workspace.", oneLine(folder, 300))
		}
	}
	if imported.WithoutFiles {
		say("The export lacks the files of the session's private workspace, so the copy has none. Give its next run --upload or --workspace.")
	}
	if imported.PiFolder != "" {
		say("pi worked in %s. The next run works in the current folder, or in that of --workspace.", oneLine(imported.PiFolder, 300))
	}
	if len(imported.Unknown) > 0 {
		say("Entries of these types are unknown to this release, so they are kept but reach no model: %s", oneLine(strings.Join(imported.Unknown, ", "), 300))
	}
	for _, lane := range imported.Aborted {
		say("Lane %s had an unfinished operation, which is aborted in this copy, so that none of its calls runs twice. Its messages are kept.", oneLine(lane, 128))
	}
	return record
}
