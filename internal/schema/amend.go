package schema

import (
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

// This file has what reflection cannot see: constants, and the work of MarshalJSON methods.

// closedValues are all that a type has.
var closedValues = map[reflect.Type][]any{
	reflect.TypeFor[events.Outcome](): texts(events.Completed, events.Failed, events.Aborted, events.Stopped, events.Declined),
	reflect.TypeFor[events.Trigger](): texts(events.Manual, events.Threshold, events.Overflow),
}

// knownValues are those of types to which an application, a provider or an imported session may add.
var knownValues = map[reflect.Type][]any{
	reflect.TypeFor[llm.Role]():       texts(llm.RoleSystem, llm.RoleUser, llm.RoleAssistant, llm.RoleToolResult),
	reflect.TypeFor[llm.BlockType]():  texts(llm.BlockText, llm.BlockThinking, llm.BlockImage, llm.BlockToolCall),
	reflect.TypeFor[llm.StopReason](): texts(llm.StopEnd, llm.StopToolUse, llm.StopLength, llm.StopError, llm.StopAborted, llm.StopDeferred),
	reflect.TypeFor[llm.ErrorKind](): texts(
		llm.ErrorAuth, llm.ErrorQuota, llm.ErrorBadRequest, llm.ErrorContextOverflow, llm.ErrorContentFilter,
		llm.ErrorRateLimit, llm.ErrorOverloaded, llm.ErrorServer, llm.ErrorInterrupted,
	),
	reflect.TypeFor[session.EntryType](): texts(
		session.EntryMessage, session.EntryCompaction, session.EntryBranchSummary, session.EntryCustom, session.EntryLateResult,
	),
}

func texts[T ~string](values ...T) (list []any) {
	for _, value := range values {
		list = append(list, string(value))
	}
	return list
}

var amendments = map[reflect.Type]func(*jsonschema.Schema){
	reflect.TypeFor[llm.Message](): func(message *jsonschema.Schema) {
		content := message.Properties["content"]
		content.Type, content.Types = "array", nil
		message.AllOf = []*jsonschema.Schema{
			when("role", llm.RoleSystem, "toolsAdded", "toolsRemoved"),
			when("role", llm.RoleAssistant, "usage"),
			when("role", llm.RoleToolResult, "isError"),
		}
	},
	reflect.TypeFor[llm.Block](): func(block *jsonschema.Schema) {
		block.AllOf = []*jsonschema.Schema{
			when("type", llm.BlockText, "text"),
			when("type", llm.BlockThinking, "thinking"),
			when("type", llm.BlockToolCall, "id", "name", "arguments"),
		}
	},
}

// when requires some fields of an object in which another has the given value.
func when[T ~string](field string, value T, required ...string) *jsonschema.Schema {
	return &jsonschema.Schema{
		If:   &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{field: constant(string(value))}},
		Then: &jsonschema.Schema{Required: required},
	}
}

func constant(text string) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "string", Const: new(any(text))}
}
