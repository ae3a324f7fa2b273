//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/testbed"
)

// printedFor runs a command line that must succeed, although the config file is missing.
func printedFor(t *testing.T, line ...string) string {
	t.Helper()
	c := testbed.Command{Path: testbed.Program(t, line[0]), Args: line[1:], Env: []string{"PINION_CONFIG=missing.yaml"}, Dir: t.TempDir()}
	return finish(t, testbed.Start(t, c), 0).stdout
}

// helpSection returns the lines under a heading.
func helpSection(help, heading string) (lines []string) {
	_, section, _ := strings.Cut(help, "\n"+heading+":\n")
	section, _, _ = strings.Cut(section, "\n\n")
	for line := range strings.Lines(section) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	begin(t)
	for _, program := range fourPrograms {
		help := checkExamples(t, program)
		commands := helpSection(help, "Available Commands")
		contains(t, strings.Join(commands, "\n"), "completion")
		for _, line := range commands {
			checkExamples(t, program, strings.Fields(line)[0])
		}
	}
}

// checkExamples has bash run a command's examples, in which no other program is found. Each
// call stops at the missing config file, which is read only once its flags and arguments have passed.
func checkExamples(t *testing.T, command ...string) (help string) {
	help = printedFor(t, append(command, "--help")...)
	name, examples, dir := strings.Join(command, " "), strings.Join(helpSection(help, "Examples"), "\n"), t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "prompt.txt"), nil, 0o644))
	script := command[0] + `() { echo "$FUNCNAME $*" >>calls; "$PROGRAM" "$@" </dev/null >/dev/null 2>>complaints; true; }
command_not_found_handle() { true; }
PATH=/nowhere
` + examples + "\nwait"
	env := []string{"PROGRAM=" + testbed.Program(t, command[0]), "PINION_CONFIG=missing.yaml"}
	shell := finish(t, testbed.Start(t, testbed.Command{Path: "bash", Args: []string{"-c", script}, Env: env, Dir: dir}), 0)
	equal(t, "what bash says of the examples of "+name, shell.stderr, "")

	left := &site{workspace: dir}
	if !strings.Contains("\n"+left.read("calls"), "\n"+name) {
		t.Errorf("%s has no example of itself", name)
	}
	for complaint := range strings.Lines(left.read("complaints")) {
		if !strings.Contains(complaint, "missing.yaml") {
			t.Errorf("an example of %s does not parse: %s", name, complaint)
		}
	}
	return help
}

func TestProgramsPrintTheirVersionAndCompletion(t *testing.T) {
	begin(t)
	for _, program := range fourPrograms {
		contains(t, printedFor(t, program, "--version"), program+" version ")
		contains(t, printedFor(t, program, "completion", "bash"), "__start_"+program)
	}
	s := embedded(t, says("done"))
	complains(t, s.pinion(2, "version"), "there is --version")
	complains(t, s.pinion(2, "help", "resum"), "there is resume")
	complains(t, s.pinion(2, "completion"), "name a shell")
}

func TestCompletionOffersWhatFits(t *testing.T) {
	begin(t)
	s := embedded(t, says("done"))
	s.pinion(0, "run", "--session", "fix", "go")
	unmade := filepath.Join(s.workspace, "unmade")
	// The last line tells the shell whether to add file names.
	const files, noFiles = ":0\n", ":4\n"
	for line, want := range map[string]string{
		"resu":                             "resume\n" + noFiles,
		"show ":                            "fix\n" + noFiles,
		"show x":                           noFiles,
		"show fix ":                        noFiles,
		"show --data " + unmade + " ":      noFiles,
		"delete other f":                   "fix\n" + noFiles,
		"replay ":                          "fix\n" + files,
		"run --session ":                   "fix\n" + noFiles,
		"run --upload ":                    files,
		"serve --log-format ":              "text\njson\n" + noFiles,
		"run --sandbox ":                   "on\noff\n" + noFiles,
		"export fix --format ":             "jsonl\nmarkdown\n" + noFiles,
		"sessions --state ":                "set-aside\nnewer\ninterrupted\nwaiting\nrunning\nfailed\nidle\n" + noFiles,
		"run --model openai/gpt-4o-mini":   "openai/gpt-4o-mini\n" + noFiles,
		"run --model anthropic/claude-son": noFiles,
	} {
		c := s.command()
		c.Args, c.Env = append([]string{"__completeNoDesc"}, strings.Split(line, " ")...), []string{"PINION_DATA=" + s.data, "OPENAI_API_KEY=" + s.key}
		equal(t, "the completion of "+line, finish(t, testbed.Start(t, c), 0).stdout, want)
	}
	if _, err := os.Stat(unmade); err == nil {
		t.Error("a completion made a data folder")
	}
}
