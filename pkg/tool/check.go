package tool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/google/jsonschema-go/jsonschema"
)

// ErrInvalidArguments is the cause of every error about a call's arguments.
var ErrInvalidArguments = errors.New("invalid arguments")

var errNotJSON = errors.New("they are not valid JSON")

func invalidArguments(name string, cause error) error {
	return fmt.Errorf("%w for tool %s: %w; correct them and call it again", ErrInvalidArguments, name, cause)
}

// Check prepares args, converts scalars that have the wrong JSON type but the
// right meaning, and validates them against the schema. It returns what the tool
// should be given, or an error that is written for the model.
func (t *Tool) Check(args json.RawMessage) (json.RawMessage, error) {
	schema, err := t.compile()
	if err != nil {
		return nil, err
	}
	if len(args) == 0 {
		return nil, invalidArguments(t.Name, errNotJSON)
	}
	if t.Prepare != nil {
		if args, err = t.prepare(args); err != nil {
			return nil, invalidArguments(t.Name, err)
		}
	}
	if schema.shape.accepts(args) {
		return args, nil
	}
	if !json.Valid(args) {
		return nil, invalidArguments(t.Name, errNotJSON)
	}
	if validate(args, schema.Resolved) == nil {
		return args, nil
	}
	if args, err = coerceJSON(args, schema.Schema()); err == nil {
		err = validate(args, schema.Resolved)
	}
	if err != nil {
		return nil, invalidArguments(t.Name, err)
	}
	return args, nil
}

func validate(args json.RawMessage, schema *jsonschema.Resolved) error {
	var value any
	if err := json.Unmarshal(args, &value); err != nil {
		return err
	}
	return schema.Validate(value)
}

func (t *Tool) prepare(args json.RawMessage) (prepared json.RawMessage, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("preparing them panicked: %v", p)
		}
	}()
	return t.Prepare(bytes.Clone(args))
}

// Validate reports what is wrong with the Spec, if anything is.
func (s *Spec) Validate() error {
	switch {
	case !validName(s.Name):
		return fmt.Errorf("tool name %q must be 1 to 64 letters, digits, _ or -", s.Name)
	case s.Mode != "" && s.Mode != Parallel && s.Mode != Sequential:
		return fmt.Errorf("tool %s: mode %q is neither %s nor %s", s.Name, s.Mode, Parallel, Sequential)
	case s.Replay != "" && s.Replay != ReplayNever && s.Replay != ReplaySafe:
		return fmt.Errorf("tool %s: replay policy %q is neither %s nor %s", s.Name, s.Replay, ReplayNever, ReplaySafe)
	case s.Files != "" && s.Files != ReadsFiles && s.Files != ChangesFiles:
		return fmt.Errorf("tool %s: its use of files %q is neither %s nor %s", s.Name, s.Files, ReadsFiles, ChangesFiles)
	case s.Timeout < 0:
		return fmt.Errorf("tool %s: timeout %v is negative", s.Name, s.Timeout)
	}
	_, err := s.compile()
	return err
}

// validName holds names to what every provider accepts, which is also safe in a subject.
func validName(name string) bool {
	for _, c := range []byte(name) {
		if (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '_' && c != '-' {
			return false
		}
	}
	return len(name) >= 1 && len(name) <= 64
}
