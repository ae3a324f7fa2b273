package pi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/pinion/pinion/pkg/llm"
)

// A record is a line after the header. Its Type decides which fields apply.
type record struct {
	Type      string    `json:"type"`
	ID        string    `json:"id"`
	ParentID  string    `json:"parentId"`
	Timestamp time.Time `json:"timestamp"`

	Message *message `json:"message"`

	Provider      string `json:"provider"`
	ModelID       string `json:"modelId"`
	Model         string `json:"model"`
	ThinkingLevel string `json:"thinkingLevel"`
	Usage         usage  `json:"usage"`

	Summary string `json:"summary"`
	FromID  string `json:"fromId"`
	// A compaction names what it keeps by id, or by its place in a file of version 1, or holds a copy.
	FirstKeptID    string    `json:"firstKeptEntryId"`
	FirstKeptIndex int       `json:"firstKeptEntryIndex"`
	RetainedTail   []message `json:"retainedTail"`
	SystemMessage  *message  `json:"systemMessage"`
	TokensBefore   float64   `json:"tokensBefore"`

	CustomType string          `json:"customType"`
	Data       json.RawMessage `json:"data"`
	Content    content         `json:"content"`
	Details    json.RawMessage `json:"details"`

	TargetID    string `json:"targetId"`
	Label       string `json:"label"`
	Name        string `json:"name"`
	Replacement *struct {
		Content content `json:"content"`
	} `json:"replacement"`
}

type message struct {
	Role      string  `json:"role"`
	Content   content `json:"content"`
	Timestamp float64 `json:"timestamp"`

	Sections     sections      `json:"sections"`
	ToolsAdded   []llm.ToolDef `json:"toolsAdded"`
	ToolsRemoved []llm.ToolDef `json:"toolsRemoved"`

	API          string         `json:"api"`
	Provider     string         `json:"provider"`
	Model        string         `json:"model"`
	StopReason   llm.StopReason `json:"stopReason"`
	ErrorMessage string         `json:"errorMessage"`
	Usage        usage          `json:"usage"`

	ToolCallID string          `json:"toolCallId"`
	ToolName   string          `json:"toolName"`
	IsError    bool            `json:"isError"`
	Details    json.RawMessage `json:"details"`

	Command        string `json:"command"`
	Output         string `json:"output"`
	ExitCode       int    `json:"exitCode"`
	Cancelled      bool   `json:"cancelled"`
	Truncated      bool   `json:"truncated"`
	FullOutputPath string `json:"fullOutputPath"`
	Excluded       bool   `json:"excludeFromContext"`

	Summary string `json:"summary"`
}

type usage struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cacheRead"`
	CacheWrite int64 `json:"cacheWrite"`
	Cost       struct {
		Total        float64 `json:"total"`
		FromProvider bool    `json:"totalFromProvider"`
	} `json:"cost"`
}

// convert takes a cost of zero for an unknown price, which is how pi writes one, unless the provider said so.
func (u *usage) convert() llm.Usage {
	converted := llm.Usage{Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite}
	if u.Cost.Total > 0 || u.Cost.FromProvider {
		converted.Cost = new(u.Cost.Total)
	}
	return converted
}

// content is written as a string, or as blocks. Those have the fields of ours, but for
// their signatures, which are in forms that only pi's own adapters can give back.
type content []llm.Block

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = content{llm.Text("")}
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	if err := json.Unmarshal(data, (*[]llm.Block)(c)); err != nil {
		return err
	}
	for i := range *c {
		switch block := &(*c)[i]; block.Type {
		case llm.BlockText, llm.BlockThinking, llm.BlockImage:
		case llm.BlockToolCall:
			*block = llm.ToolCall(block.ID, block.Name, string(block.Arguments))
		default:
			return fmt.Errorf("content of type %.40q is unknown to this release", block.Type)
		}
	}
	return nil
}

// A section is a named part of the system prompt. A nil text removes it.
type section struct {
	name string
	text *string
}

// sections keep the order of their object's keys, which is that of the prompt.
type sections []section

func (s *sections) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if open, err := decoder.Token(); err != nil || open != nil && open != json.Delim('{') {
		return errors.New("the sections of a system message must be an object")
	}
	for decoder.More() {
		name, err := decoder.Token()
		next := section{name: fmt.Sprint(name)}
		if err == nil {
			err = decoder.Decode(&next.text)
		}
		if err != nil {
			return err
		}
		*s = append(*s, next)
	}
	return nil
}

// decode keeps the names of Go's types from the user.
func decode(line []byte, v any) error {
	err := json.Unmarshal(line, v)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("the field %s cannot be of type %.40s", wrong.Field, wrong.Value)
	}
	if wrong, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Errorf("the timestamp %.40q is not like 2026-01-31T12:00:00Z", wrong.Value)
	}
	return err
}
