package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/toolbox"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
)

// A target is the lane that a command is about.
type target struct {
	session, lane string
	flags         *pflag.FlagSet
}

func (t *target) register(cmd *cobra.Command) {
	t.flags = cmd.Flags()
	t.flags.StringVar(&t.lane, "lane", session.MainLane, "`name` of the session's lane")
}

func (t *target) choose(id string) error {
	t.session = id
	return command.Usage(cmp.Or(session.CheckName("session", id), session.CheckName("lane", t.lane)))
}

// follows reports whether e is the lane's own, or one of a subagent's that may need a person.
func (t *target) follows(e *events.Event) bool { return e.Lane == t.lane || e.RootLane == t.lane }

// cure is [withCure] for a command that may name an entry.
func (t *target) cure(cmd *cobra.Command, err error) error {
	if errors.Is(err, session.ErrNoEntry) {
		return fmt.Errorf("%w; see them with: %s", err, t.line("tree"))
	}
	if errors.Is(err, harness.ErrNoFiles) {
		return fmt.Errorf("%w, so none of its files are stored; a session gets one from run --upload DIR, or from a worker with --workspaces", err)
	}
	return withCure(cmd, err)
}

// line returns the command line that does verb to the target, ready to be pasted.
func (t *target) line(verb string, args ...string) string {
	flags, words := placeOf(t.flags), t.session
	if strings.HasPrefix(verb, "resume") {
		flags += toolFlagsOf(t.flags)
	}
	for _, arg := range args {
		words += " " + shellWord(arg)
	}
	if strings.HasPrefix(t.session, "-") {
		return "pinion " + verb + flags + " -- " + words
	}
	return "pinion " + verb + " " + words + flags
}

// toolFlagsOf returns the flags of this command line that shape its tools, which no session remembers.
func toolFlagsOf(flags *pflag.FlagSet) (line string) {
	names := toolbox.Flags
	if url := flags.Lookup("nats"); url == nil || url.Value.String() == "" { // On a fleet these are only for an upload.
		names = slices.Concat(names, toolbox.SnapshotFlags)
	}
	for _, name := range names {
		if !flags.Changed(name) {
			continue
		}
		for _, value := range command.ValuesOf(flags.Lookup(name)) {
			line += " --" + name + "=" + shellWord(value)
		}
	}
	return line
}

// placeOf returns the flags of this command line that another needs to find the same sessions, but no secret.
func placeOf(flags *pflag.FlagSet, skip ...string) (line string) {
	for _, name := range []string{"lane", "data", "nats", "nats-user", "creds", "nkey", "tlscert", "tlskey", "tlsca", "config"} {
		if !flags.Changed(name) || slices.Contains(skip, name) {
			continue
		}
		value := flags.Lookup(name).Value.String()
		if name == "nats" && strings.Contains(value, "@") {
			value = "URL" // It holds a password.
		}
		line += " --" + name + " " + shellWord(value)
	}
	return line
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
