package toolbox

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/sandbox"
	"github.com/pinion/pinion/pkg/coding"
	"github.com/pinion/pinion/pkg/worker"
)

// Flags are those that [Config.Register] adds. Only the process that runs the tools may have them.
var Flags = []string{"sandbox", "network", "env", "allow-read", "allow-write", "max-memory", "max-processes", "mcp", "timeout", "skill-dir", "workspace-budget"}

// SnapshotFlags, which it also adds, are for an upload as well.
var SnapshotFlags = []string{"leave-out", "max-file-size", "max-workspace-size"}

// A Config says which tools a worker has, and what they may reach.
type Config struct {
	// The program fills in Workspace and StateDir.
	coding.LocalConfig
	// Workspaces, if it has a Dir, stands in for both.
	Workspaces worker.Workspaces
	// NoHomeSkills leaves out the skills in the user's home folder.
	NoHomeSkills bool
	// MoreServers is an mcpServers document beside that of --mcp, whose names come first.
	MoreServers string
	mcpFile     string
	timeouts    []string
}

// Register adds [Flags].
func (c *Config) Register(flags *pflag.FlagSet) {
	box := &c.Sandbox
	flags.Var((*offSwitch)(&box.Off), "sandbox", "`on|off`; off lets commands do whatever your user can")
	command.Choices(flags, "sandbox", "on", "off")
	flags.BoolVar(&box.Network, "network", false, "give commands the network")
	flags.StringSliceVar(&c.PassEnv, "env", nil, "`name` of a variable to pass on to commands (repeatable)")
	flags.StringArrayVar(&box.AllowRead, "allow-read", nil, "`folder` or file outside the workspace that the tools may read (repeatable)")
	flags.StringArrayVar(&box.AllowWrite, "allow-write", nil, "`folder` or file outside the workspace that the tools may change (repeatable)")
	flags.Var((*sizeLimit)(&box.MaxMemory), "max-memory", "`size` of one command's memory, such as 2G, or none (default three quarters of the machine's)")
	flags.Var((*countLimit)(&box.MaxProcesses), "max-processes",
		"`number` of one command's processes and threads, or none (default "+strconv.Itoa(sandbox.DefaultMaxProcesses)+")")
	flags.StringVar(&c.mcpFile, "mcp", "", "mcpServers JSON `file` of servers whose tools to add; they run outside the sandbox")
	flags.StringArrayVar(&c.SkillDirs, "skill-dir", nil, "`folder` of skills besides .agents/skills of the workspace and the home (repeatable)")
	flags.StringSliceVar(&c.timeouts, "timeout", nil, "how long a tool's calls may run, as `TOOL=DURATION` (repeatable)")

	kept := &c.Workspaces
	flags.Var((*sizeLimit)(&kept.Budget), "workspace-budget", "`size` on disk beyond which idle private workspaces are evicted, or none (default 20G)")
	flags.StringArrayVar(&kept.LeaveOut, "leave-out", nil, "`pattern`, as in .gitignore, of what snapshots leave out; with ! of what they keep (repeatable)")
	flags.Var((*sizeLimit)(&kept.MaxFile), "max-file-size", "`size` past which snapshots leave a file out, or none (default 100M)")
	flags.Var((*sizeLimit)(&kept.MaxTotal), "max-workspace-size", "`size` of all that a snapshot may have, or none (default 4G)")
}

// ChooseWorkspace settles between --workspace and --workspaces, of which a flag beats a setting from elsewhere.
func (c *Config) ChooseWorkspace(flags *pflag.FlagSet) error {
	one, many := flags.Lookup("workspace"), flags.Lookup("workspaces")
	switch {
	case c.Workspaces.Dir == "" && (many.Changed || c.Workspace == ""):
		return errors.New("name a folder for all sessions with --workspace, or one to keep a private workspace for each with --workspaces")
	case c.Workspaces.Dir == "":
	case one.Changed && !many.Changed:
		c.Workspaces.Dir = ""
	case one.Changed == many.Changed && (one.Changed || c.Workspace != one.DefValue):
		return errors.New("--workspace is one folder for all sessions, and --workspaces keeps a private one for each; give one of them")
	}
	return nil
}

// errValue is never shown: the user is told that the value must be the flag's Type.
var errValue = errors.New("wrong value")

// An offSwitch is true when it is off.
type offSwitch bool

func (*offSwitch) Type() string { return "on or off" }

func (s *offSwitch) String() string {
	if *s {
		return "off"
	}
	return "on"
}

// Set takes true and false too, which is how some YAML tools write on and off back.
func (s *offSwitch) Set(text string) error {
	switch strings.ToLower(text) {
	case "on", "true":
		*s = false
	case "off", "false":
		*s = true
	default:
		return errValue
	}
	return nil
}

// noLimit is spelt out, because zero could as well mean "nothing at all" or "the default".
const noLimit = "none"

type countLimit int

func (*countLimit) Type() string { return "a whole number from 1, or " + noLimit }

func (l *countLimit) String() string {
	if *l < 0 {
		return noLimit
	}
	return strconv.Itoa(int(*l))
}

func (l *countLimit) Set(text string) error {
	n, err := strconv.ParseInt(text, 10, 32)
	if strings.EqualFold(text, noLimit) {
		n = -1
	} else if err != nil || n < 1 {
		return errValue
	}
	*l = countLimit(n)
	return nil
}

// A sizeLimit is in bytes. Its units are powers of 1,024 however they are spelt, as in Docker.
type sizeLimit int64

var sizeForm = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([KMGT])I?B?$`)

func (*sizeLimit) Type() string { return "a size with its unit, such as 512M or 2G, or " + noLimit }

func (l *sizeLimit) String() string {
	switch {
	case *l < 0:
		return noLimit
	case *l == 0:
		return "0"
	}
	return strconv.FormatFloat(float64(*l)/(1<<20), 'f', -1, 64) + "M"
}

func (l *sizeLimit) Set(text string) error {
	if strings.EqualFold(text, noLimit) {
		*l = -1
		return nil
	}
	parts := sizeForm.FindStringSubmatch(strings.ToUpper(text))
	if parts == nil {
		return errValue
	}
	number, _ := strconv.ParseFloat(parts[1], 64) // What is too large is infinite.
	size := math.Ldexp(number, 10*(1+strings.Index("KMGT", parts[2])))
	if size < 1 || size >= math.MaxInt64 {
		return errValue
	}
	*l = sizeLimit(size)
	return nil
}
