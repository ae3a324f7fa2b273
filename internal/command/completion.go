package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// loadCompletion has the line with which each shell takes in the script of a program.
var loadCompletion = map[string]string{
	"bash":       "source <(%s completion bash)",
	"zsh":        "source <(%s completion zsh)",
	"fish":       "%s completion fish | source",
	"powershell": "%s completion powershell | Out-String | Invoke-Expression",
}

// choicesKey annotates a flag that takes one of a few words.
const choicesKey = "choices"

// Choices lets a shell complete a flag with the words that it takes.
func Choices[T ~string](flags *pflag.FlagSet, name string, choices ...T) {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	_ = flags.SetAnnotation(name, choicesKey, words) // The flag exists.
}

// addCompletion adds the command that prints a shell's script. File names are offered only where a path belongs.
func addCompletion(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	completeFlags(root)
	root.InitDefaultCompletionCmd("completion") // Unless it is named, a program without commands gets none.
	cmd, _, _ := root.Find([]string{"completion"})
	cmd.Short = "Print the script with which a shell completes commands, flags and names"
	cmd.Example = "  " + fmt.Sprintf(loadCompletion["bash"], root.Name())
	cmd.Args = Takes()
	cmd.RunE = func(*cobra.Command, []string) error {
		return Usage(errors.New("name a shell: bash, zsh, fish or powershell"))
	}
	for _, shell := range cmd.Commands() {
		shell.Example = "  " + fmt.Sprintf(loadCompletion[shell.Name()], root.Name())
	}
}

// completeFlags knows a path by what the help calls the flag's value.
func completeFlags(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		// Registering fails only for a flag that has its own completion.
		if value, _ := pflag.UnquoteUsage(flag); value == "file" || value == "folder" {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault))
		} else if words := flag.Annotations[choicesKey]; words != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
		}
	})
	for _, sub := range cmd.Commands() {
		completeFlags(sub)
	}
}

// needsSettings is false for the commands that a mistake in the config file must not break.
func needsSettings(cmd *cobra.Command) bool {
	path := strings.Fields(cmd.CommandPath())
	return len(path) < 2 || !slices.Contains([]string{"help", "completion", cobra.ShellCompRequestCmd}, path[1])
}

// Offer makes a completion of the words that list returns, for which it applies the settings. A failure offers nothing.
func Offer(list func(*cobra.Command) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (words []string, _ cobra.ShellCompDirective) {
		if configure(cmd) == nil {
			words, _ = list(cmd)
		}
		return slices.DeleteFunc(words, func(word string) bool { return !strings.HasPrefix(word, typed) }), cobra.ShellCompDirectiveNoFileComp
	}
}
