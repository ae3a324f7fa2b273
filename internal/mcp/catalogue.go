package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/pinion/pinion/internal/words"
	"github.com/pinion/pinion/pkg/tool"
)

const (
	// maxTools bounds one server's list, and maxPages a list that never ends.
	maxTools       = 1000
	maxPages       = 1000
	maxDescription = 16 << 10
	maxSchema      = 256 << 10
)

func (l *link) listTools(ctx context.Context) (tools []*sdk.Tool, _ error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, listingKey{}, true), startPatience)
	defer cancel()
	cursor := ""
	for range maxPages {
		page, err := l.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			if offers := l.session.InitializeResult().Capabilities; answerIn(err) != nil && (offers == nil || offers.Tools == nil) {
				return nil, nil // It has only prompts or resources.
			}
			return nil, fmt.Errorf("list its tools: %w", err)
		}
		if tools, cursor = append(tools, page.Tools...), page.NextCursor; len(tools) > maxTools {
			break
		}
		if cursor == "" {
			return tools, nil
		}
	}
	return nil, fmt.Errorf("list its tools: it has more than %d tools or %d pages of them", maxTools, maxPages)
}

// adopt makes tools of a server's list, and logs those that it must leave out.
func (s *server) adopt(listed []*sdk.Tool) (tools []tool.Tool) {
	seen := map[string]bool{}
	for _, remote := range listed {
		repeated := seen[remote.Name]
		seen[remote.Name] = true
		if !s.cfg.serves(remote.Name) {
			continue
		}
		t, err := s.toolOf(remote)
		if repeated {
			err = errors.New("the server lists its name twice")
		}
		if err != nil {
			s.warnOnce("MCP tool left out", remote.Name, err)
			continue
		}
		tools = append(tools, t)
	}
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(s.cfg.perTool)), s.cfg.only, s.cfg.except) {
		if !seen[name] {
			s.warnOnce("MCP setting has no effect", name, errors.New("the server has no tool of that name"))
		}
	}
	slices.SortFunc(tools, func(a, b tool.Tool) int { return cmp.Compare(a.Name, b.Name) })
	return tools
}

func (s *server) toolOf(remote *sdk.Tool) (tool.Tool, error) {
	name, about := remote.Name, original(remote)
	rawSchema := about.Get("inputSchema").Raw
	switch {
	case name == "":
		return tool.Tool{}, errors.New("it has no name")
	case about.Get("execution.taskSupport").Str == "required":
		return tool.Tool{}, errors.New("it runs only as an MCP task, and tasks are not supported")
	case len(rawSchema) > maxSchema:
		return tool.Tool{}, fmt.Errorf("its input schema is over %d bytes", maxSchema)
	}
	schema, err := usableSchema([]byte(rawSchema))
	if err != nil {
		return tool.Tool{}, err
	}
	title := cmp.Or(about.Get("title").Str, about.Get("annotations.title").Str)
	// The server's hints that a tool is read-only or idempotent are its own word, so they are not read.
	policy := s.cfg.policyOf(name)
	t := tool.Tool{
		Spec: tool.Spec{
			Name:        toolName(s.cfg.name, name, s.set.opts.Taken),
			Label:       words.Clip(printable(s.cfg.name+": "+cmp.Or(title, name)), 2*maxName),
			Description: words.Clip(cmp.Or(about.Get("description").Str, title), maxDescription),
			Schema:      schema,
			Replay:      policy.replay,
			Timeout:     policy.timeout,
		},
		Run: func(ctx context.Context, args json.RawMessage) (tool.Result, error) {
			return s.call(ctx, name, args)
		},
	}
	return t, t.Validate()
}

// warnOnce keeps a server that lists its tools often from filling the log.
func (s *server) warnOnce(message, name string, cause error) {
	name, why := s.cfg.secrets.line(name), s.cfg.secrets.line(cause.Error())
	if key := name + why; !s.warned[key] && len(s.warned) < maxTools {
		s.warned[key] = true
		s.log.Warn(message, "tool", name, "error", why)
	}
}
