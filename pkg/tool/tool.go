// Package tool defines what a model can call, and checks the arguments that it sends.
package tool

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/pinion/pinion/pkg/llm"
)

// Mode says whether calls may run at the same time. The empty mode is [Parallel].
type Mode string

// The execution modes.
const (
	Parallel Mode = "parallel"
	// Sequential makes every call of a reply that names this tool run alone, in order.
	Sequential Mode = "sequential"
)

// Replay says what may happen to a call whose worker died. The empty policy is [ReplayNever].
type Replay string

// The replay policies.
const (
	// ReplayNever starts a call at most once. If its result is lost, the model is told so.
	ReplayNever Replay = "never"
	// ReplaySafe lets a call run again, because doing so has no further effect.
	ReplaySafe Replay = "safe"
)

// FileUse says what a tool does with the session's workspace. The empty one is nothing.
type FileUse string

// The uses of a workspace. Where that is private, such calls go to the worker that has it, and get it as [Call.Folder].
const (
	ReadsFiles FileUse = "reads"
	// ChangesFiles has a snapshot stored after each call.
	ChangesFiles FileUse = "changes"
)

// A Spec is all of a tool but its code. It is what a worker announces.
type Spec struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Schema is the JSON Schema of the arguments. Empty means any object.
	Schema json.RawMessage `json:"schema,omitempty"`
	// Label names the tool to people.
	Label  string  `json:"label,omitempty"`
	Mode   Mode    `json:"mode,omitempty"`
	Replay Replay  `json:"replay,omitempty"`
	Files  FileUse `json:"files,omitempty"`
	// Timeout, unless it is zero, is how long a call may run. Then its context ends. A tool with
	// a Timeout that does not return within 5 s of that, or of an abort, is left behind, with a result that says so.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Hidden keeps the tool from the model until a result names it in AddedToolNames.
	Hidden bool `json:"hidden,omitempty"`
	// Prepares says that the tool has a Prepare function. [Specs] fills it in.
	Prepares bool `json:"prepares,omitempty"`
}

// Specs describes tools, or reports the first that is invalid or has another's name.
func Specs(tools []Tool) ([]Spec, error) {
	specs := make([]Spec, len(tools))
	named := make(map[string]bool, len(tools))
	for i := range tools {
		specs[i] = tools[i].Spec
		specs[i].Prepares = specs[i].Prepares || tools[i].Prepare != nil
		if err := specs[i].Validate(); err != nil {
			return nil, err
		}
		if named[specs[i].Name] {
			return nil, fmt.Errorf("two tools are named %s", specs[i].Name)
		}
		named[specs[i].Name] = true
	}
	return specs, nil
}

// Equal reports whether two specs have the same fields.
func (s *Spec) Equal(other *Spec) bool { return reflect.DeepEqual(s, other) }

// Def returns what a model is told about the tool.
func (s *Spec) Def() llm.ToolDef {
	def := llm.ToolDef{Name: s.Name, Description: s.Description, Parameters: s.Schema}
	if len(def.Parameters) == 0 {
		def.Parameters = anyObject
	}
	return def
}

var anyObject = json.RawMessage(`{"type":"object"}`)

// A Tool is a Spec and the code behind it. Make one from a function with [New],
// or from a raw schema with a struct literal.
type Tool struct {
	Spec
	// Prepare, if set, rewrites arguments before they are checked, to accept
	// shapes that older transcripts or weaker models use. It must have no effects.
	Prepare func(args json.RawMessage) (json.RawMessage, error)
	// Run carries out a call whose arguments have passed the check. It should
	// return soon after ctx ends. An error becomes a result that the model reads.
	Run func(ctx context.Context, args json.RawMessage) (Result, error)
}

// New returns a tool whose schema is derived from the struct A. Fields are named
// by their json tags and described by their jsonschema tags, and are required
// unless marked omitempty or omitzero. A type with an UnmarshalText method is a
// string, and a [json.RawMessage] any value. New panics if A has no JSON Schema.
func New[A any](name, description string, run func(ctx context.Context, args A) (Result, error)) Tool {
	schema, err := schemaOf[A]()
	if err != nil {
		panic(fmt.Sprintf("tool %s: %v", name, err))
	}
	return Tool{
		Spec: Spec{Name: name, Description: description, Schema: schema},
		Run: func(ctx context.Context, raw json.RawMessage) (Result, error) {
			args, err := decode[A](raw)
			if err != nil {
				return Result{}, invalidArguments(name, err)
			}
			return run(ctx, args)
		},
	}
}

func decode[A any](raw json.RawMessage) (A, error) {
	var first, second A
	if json.Unmarshal(raw, &first) == nil {
		return first, nil
	}
	// To a schema 2.0 is an integer, but not to Go. Coercion writes it as 2.
	raw, err := coerceJSON(raw, new(jsonschema.Schema))
	if err == nil {
		err = json.Unmarshal(raw, &second)
	}
	return second, err
}

// A Result is what a call returns. The run keeps its slices, so a tool must not reuse them.
type Result struct {
	// Content is the text and images that the model sees.
	Content []llm.Block `json:"content,omitempty"`
	// Details is JSON for user interfaces. The model never sees it.
	Details json.RawMessage `json:"details,omitempty"`
	IsError bool            `json:"isError,omitempty"`
	// Terminate votes to end the run after this turn. It takes every result of the turn to carry.
	Terminate bool `json:"terminate,omitempty"`
	// Usage is what the tool spent on models of its own.
	Usage llm.Usage `json:"usage,omitzero"`
	// AddedToolNames are hidden tools that the model may call from its next turn on.
	AddedToolNames []string `json:"addedToolNames,omitempty"`
}

// Text returns a result that holds text.
func Text(text string) Result { return Result{Content: []llm.Block{llm.Text(text)}} }

// Failure returns an error result that holds text.
func Failure(text string) Result {
	return Result{Content: []llm.Block{llm.Text(text)}, IsError: true}
}

// Text joins the result's text blocks.
func (r *Result) Text() string { return (&llm.Message{Content: r.Content}).Text() }
