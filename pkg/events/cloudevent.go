package events

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"

	quickjson "github.com/segmentio/encoding/json"

	"github.com/pinion/pinion/pkg/llm"
)

const (
	specVersion  = "1.0"
	typePrefix   = "pinion."
	sourcePrefix = "/sessions/"
)

// ID returns the id of a stored session's event. An event that is published
// again, as it may be after a takeover, has the same id.
func (e *Event) ID() string {
	switch {
	case e.Type == Snapshot:
		return fmt.Sprintf("%s:snapshot:%d", e.Session, e.After)
	case e.Delta != nil && e.Delta.Usage != nil:
		u := e.Delta.Usage
		return fmt.Sprintf("%s:%s:usage:%d,%d,%d,%d", e.Session, e.EffectID, u.Input, u.Output, u.CacheRead, u.CacheWrite)
	case e.Delta != nil:
		// A block's first delta may be empty, so the offset alone would repeat.
		return fmt.Sprintf("%s:%s:%d:%d+%d", e.Session, e.EffectID, e.Delta.Index, e.Offset, len(e.Delta.Text))
	case e.Type.Transient():
		return fmt.Sprintf("%s:%s:%d", e.Session, e.EffectID, e.Offset)
	default:
		return e.Session + ":" + strconv.FormatUint(e.Sequence, 10)
	}
}

// An envelope is a CloudEvent in structured JSON. The SDK's own type takes several times as long,
// and writes its extensions in any order. The tests let it judge this one.
type envelope[D any] struct {
	SpecVersion string    `json:"specversion"`
	ID          string    `json:"id"`
	Source      string    `json:"source"`
	Type        string    `json:"type"`
	ContentType string    `json:"datacontenttype"`
	Time        time.Time `json:"time,omitzero"`
	Lane        string    `json:"lane"`
	Sequence    string    `json:"sequence,omitempty"`
	After       string    `json:"after,omitempty"`
	DataRef     string    `json:"dataref,omitempty"`
	Data        D         `json:"data"`
}

// plainData is an event without its messages, and with the fields that readers may rely on for its type even when they are empty.
type plainData struct {
	Event
	Offset    *int  `json:"offset,omitempty"`
	CallIndex *int  `json:"callIndex,omitempty"`
	IsError   *bool `json:"isError,omitempty"`
	Approved  *bool `json:"approved,omitempty"`
	Steering  *int  `json:"steering,omitempty"`
	FollowUps *int  `json:"followUps,omitempty"`
}

// An encoder is the room in which one event at a time is put together.
type encoder struct {
	text     bytes.Buffer
	envelope envelope[plainData]
	// A tool's result is in four events in a row. The latest is kept with its JSON.
	result     llm.Message
	resultJSON []byte
}

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// maxPooled is the most room that an encoder keeps between two events.
const maxPooled = 256 << 10

// Marshal returns a stored session's event as a CloudEvents 1.0 event in structured JSON.
// The same event always gives the same bytes.
func Marshal(e *Event) ([]byte, error) { return encode(e, e.ID(), false) }

// encode is told whether the messages of e are fixed, as those of a commit are.
func encode(e *Event, id string, fixed bool) ([]byte, error) {
	c := encoders.Get().(*encoder)
	c.fill(e, id)
	err := c.write(e, fixed)
	data := bytes.Clone(c.text.Bytes())
	if c.text.Cap() <= maxPooled {
		c.text.Reset()
		c.envelope = envelope[plainData]{}
		encoders.Put(c)
	}
	if err != nil {
		return nil, fmt.Errorf("encode %s event: %w", e.Type, err)
	}
	return data, nil
}

func (c *encoder) fill(e *Event, id string) {
	ce, data := &c.envelope, &c.envelope.Data
	ce.SpecVersion, ce.ContentType = specVersion, "application/json"
	ce.ID, ce.Source, ce.Type, ce.Time, ce.Lane = id, sourcePrefix+e.Session, typePrefix+string(e.Type), e.Time.UTC(), e.Lane
	if e.Type.Transient() {
		ce.After = padded(e.After)
	} else if ce.Sequence = padded(e.Sequence); e.Truncated {
		ce.DataRef = fmt.Sprintf("%s/events/%d", ce.Source, e.Sequence)
	}

	data.Event = *e
	data.Message, data.Result, data.ToolResults = nil, nil, nil
	counts := e.Type == QueueUpdate || e.Type == AgentEnd
	// A late result does not know its call's place.
	placed := e.ToolName != "" && e.Type != LateResult || e.ParentLane != ""
	data.Offset = field(&e.Offset, e.Type == MessageUpdate || e.Type == ToolExecutionUpdate)
	data.CallIndex, data.IsError = field(&e.CallIndex, placed), field(&e.IsError, e.Type == ToolExecutionEnd)
	data.Approved = field(&e.Approved, e.Type == ApprovalAnswer)
	data.Steering, data.FollowUps = field(&e.Steering, counts), field(&e.FollowUps, counts)
}

// field returns nil, which JSON leaves out, for a zero value that no reader relies on.
func field[T comparable](value *T, reliedOn bool) *T {
	if !reliedOn && *value == *new(T) {
		return nil
	}
	return value
}

// padded makes the order of the text, which is all that CloudEvents defines, that of the number.
func padded(n uint64) string {
	const zeros = "00000000000000000000"
	digits := strconv.FormatUint(n, 10)
	return zeros[len(digits):] + digits
}

// write adds the messages itself. Package json would parse again what each has written, which takes longer than all the rest.
func (c *encoder) write(e *Event, fixed bool) error {
	const ends = "}}"
	err := json.NewEncoder(&c.text).Encode(&c.envelope)
	if err != nil {
		return err
	}
	c.text.Truncate(c.text.Len() - len(ends+"\n"))
	add := func(before string, m *llm.Message) {
		if last := c.text.Bytes()[c.text.Len()-1]; last != '{' && last != '[' {
			c.text.WriteByte(',')
		}
		if c.text.WriteString(before); m != nil && err == nil {
			var data []byte
			data, err = c.message(m, fixed)
			c.text.Write(data)
		}
	}
	if e.Message != nil {
		add(`"message":`, e.Message)
	}
	if e.Result != nil {
		add(`"result":`, e.Result)
	}
	if e.Type == TurnEnd || len(e.ToolResults) > 0 {
		add(`"toolResults":[`, nil)
		for i := range e.ToolResults {
			add("", &e.ToolResults[i])
		}
		c.text.WriteByte(']')
	}
	c.text.WriteString(ends)
	return err
}

func (c *encoder) message(m *llm.Message, fixed bool) ([]byte, error) {
	if !fixed || m.Role != llm.RoleToolResult {
		return m.MarshalJSON()
	}
	if !reflect.DeepEqual(m, &c.result) {
		data, err := m.MarshalJSON()
		if err != nil {
			return nil, err
		}
		c.result, c.resultJSON = *m, data
	}
	return c.resultJSON, nil
}

// decode leaves to package json, which would take an eighth of the work of a turn, only what may be nested deeply.
// The quicker library has no limit on that, and a stack that overflows ends the process.
func decode(data []byte, v any) error {
	const maxQuickDepth = 1000
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > maxQuickDepth {
		return json.Unmarshal(data, v)
	}
	return quickjson.Unmarshal(data, v)
}

// Unmarshal reads what [Marshal] wrote.
func Unmarshal(data []byte) (Event, error) {
	var ce envelope[Event]
	if err := decode(data, &ce); err != nil {
		return Event{}, fmt.Errorf("decode event: %w", err)
	}
	name, ours := strings.CutPrefix(ce.Type, typePrefix)
	if !ours || ce.SpecVersion != specVersion {
		return Event{}, fmt.Errorf("decode event: want a type %s* of CloudEvents %s, not %.80q of %.20q", typePrefix, specVersion, ce.Type, ce.SpecVersion)
	}
	e := &ce.Data
	e.Type, e.Session, e.Lane, e.Time = Type(name), strings.TrimPrefix(ce.Source, sourcePrefix), ce.Lane, ce.Time
	var err error
	if ce.Sequence != "" {
		e.Sequence, err = strconv.ParseUint(ce.Sequence, 10, 64)
	} else {
		e.After, err = strconv.ParseUint(ce.After, 10, 64)
	}
	if err != nil {
		return Event{}, fmt.Errorf("decode the place of event %.200q: %w", ce.ID, err)
	}
	return *e, nil
}
