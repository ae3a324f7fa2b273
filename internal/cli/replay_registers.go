package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/pinion/pinion/internal/replay"
	"github.com/pinion/pinion/pkg/session"
)

func (r *replayer) showRegisters(cmd *cobra.Command, state *session.State) error {
	list, err := replay.Registers(state)
	if err != nil {
		return err
	} else if r.json {
		return printJSON(cmd, list)
	}
	var text strings.Builder
	for _, register := range list {
		// An encoder keeps all that it has written.
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		if err := encoder.Encode(map[string]any{register.Key: briefly(register.Value)}); err != nil {
			return err
		}
	}
	heading := fmt.Sprintf("Registers as of commit %d:\n", state.Commits)
	if !r.registers {
		heading = "\n" + heading
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), heading, indent(text.String(), "  "))
	return err
}

// briefly cuts long texts, and has YAML write numbers as numbers.
func briefly(value any) any {
	switch v := value.(type) {
	case string:
		return shorten(v, lineWidth)
	case json.RawMessage:
		return shorten(string(v), lineWidth)
	case json.Number:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: string(v)}
	case []any:
		for i := range v {
			v[i] = briefly(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = briefly(v[key])
		}
	}
	return value
}
