package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/providers"
)

// loadProviders returns those of an embedded gateway.
func loadProviders(cmd *cobra.Command) (providers.Set, error) {
	set, err := providers.Load(command.ConfigOf(cmd), os.Getenv)
	return set, command.Usage(err)
}
