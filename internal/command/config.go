package command

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
)

const maxConfig = 1 << 20

// A Config is what a config file holds. The zero Config stands for no file.
type Config struct {
	Path     string
	settings map[string][]string
	sections map[string]*yaml.Node
}

type configKey struct{}

// ConfigOf returns the config file of a command that [Execute] is running.
func ConfigOf(cmd *cobra.Command) *Config { return cmd.Context().Value(configKey{}).(*Config) }

// ReadConfig reads the named file or, without a name, the default one if there is one.
func ReadConfig(path string) (*Config, error) {
	if path == "" {
		path = defaultConfig()
		if _, err := os.Stat(path); err != nil {
			return &Config{}, nil // A service's user often has no home, or one that it cannot enter.
		}
	}
	data, err := readHead(path, maxConfig+1)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read config file %s (%w); name another with --config", path, errors.Unwrap(err))
	case len(data) > maxConfig:
		return nil, fmt.Errorf("config file %s is larger than 1 MiB; name another with --config", path)
	}
	file := &Config{Path: path, settings: map[string][]string{}, sections: map[string]*yaml.Node{}}
	if err := file.parse(data); err != nil {
		return nil, fmt.Errorf("config file %s: %w", path, err)
	}
	return file, nil
}

// defaultConfig returns nothing for a user without a home.
func defaultConfig() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "pinion", "config.yaml")
}

func readHead(path string, limit int64) ([]byte, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer in.Close() //nolint:errcheck // It was only read.
	return io.ReadAll(io.LimitReader(in, limit))
}

const configForm = `write it in UTF-8, as lines of "name: value", and indent with plain spaces`

func (c *Config) parse(data []byte) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s; %s", strings.TrimPrefix(err.Error(), "yaml: "), configForm)
		}
		root := document.Content[0]
		if root.Kind != yaml.MappingNode && !isNull(root) {
			return fmt.Errorf("line %d is not a setting; %s", root.Line, configForm)
		}
		for pair := range slices.Chunk(root.Content, 2) {
			if err := c.add(pair[0].Value, pair[1]); err != nil {
				return fmt.Errorf("line %d: %w", pair[0].Line, err)
			}
		}
	}
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func (c *Config) add(name string, node *yaml.Node) error {
	_, twice := c.settings[name]
	switch {
	case twice || c.sections[name] != nil:
		return fmt.Errorf("%s is set twice; keep one", name)
	case slices.Contains(sections, name):
		c.sections[name] = node
		return nil
	case !slices.Contains(settings, name):
		return fmt.Errorf("there is no setting %.60q; there are %s", name, strings.Join(slices.Concat(settings, sections), ", "))
	}
	var (
		one    string
		many   []string
		byTool map[string]string
	)
	switch {
	case isNull(node):
	case node.Decode(&one) == nil:
		many = []string{one}
	case name == "timeout" && node.Decode(&byTool) == nil:
		for tool, limit := range byTool {
			many = append(many, tool+"="+limit)
		}
	case node.Decode(&many) != nil:
		return fmt.Errorf("%s cannot hold further settings; put its value in quotes", name)
	}
	c.settings[name] = many
	return nil
}
