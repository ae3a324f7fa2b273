package agui_test

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// An npmClient is @ag-ui/client, in Node.
type npmClient struct {
	*rig
	in  io.Writer
	out *json.Decoder
}

func npmPrefix(t *testing.T) string {
	prefix := os.Getenv("PINION_AGUI_CLIENT")
	if prefix == "" {
		t.Skip("set PINION_AGUI_CLIENT to the prefix under which npm has installed @ag-ui/client")
	} else if testing.Short() {
		t.Skip("the client in Go takes the server through the same")
	}
	return prefix
}

func startNPMClient(r *rig, prefix string) *npmClient {
	var log bytes.Buffer
	node := exec.CommandContext(r.ctx, "node", "testdata/frontend.mjs", prefix, r.url)
	node.Stderr = &log
	in, err := node.StdinPipe()
	r.must(err)
	out, err := node.StdoutPipe()
	r.must(err)
	r.must(node.Start())
	r.t.Cleanup(func() {
		if _ = node.Wait(); r.t.Failed() { // The end of the test has killed it.
			r.t.Log(log.String())
		}
	})
	return &npmClient{rig: r, in: in, out: json.NewDecoder(out)}
}

func (c *npmClient) start(input object) { c.must(json.NewEncoder(c.in).Encode(input)) }

func (c *npmClient) next() (r report) {
	c.must(c.out.Decode(&r))
	return r
}

func (c *npmClient) stop() {
	_, err := io.WriteString(c.in, "stop\n")
	c.must(err)
}

// A goClient follows the protocol's rules for what is open, and for what a snapshot replaces.
type goClient struct {
	*rig
	// legacy makes it pass for a client from before 1.0.
	legacy     bool
	body       io.Closer
	lines      *bufio.Reader
	open       map[string]bool
	messages   []message
	complaints []string
}

func (r *rig) request(body []byte) (status int, answer io.ReadCloser) {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.ctx, http.MethodPost, r.url, bytes.NewReader(body))
	r.must(err)
	response, err := http.DefaultClient.Do(request)
	r.must(err)
	r.t.Cleanup(func() { _ = response.Body.Close() })
	return response.StatusCode, response.Body
}

func (c *goClient) start(input object) {
	if !c.legacy {
		input["protocolVersion"] = "1.0"
	}
	data, err := json.Marshal(input)
	c.must(err)
	status, body := c.request(data)
	c.body, c.lines, c.open = body, bufio.NewReader(body), map[string]bool{}
	if c.messages, c.complaints = slices.Clone(input["messages"].([]message)), nil; status != http.StatusOK {
		problem, _ := io.ReadAll(body)
		c.complaints = []string{fmt.Sprintf("HTTP %d: %s", status, problem)}
	}
}

func (c *goClient) stop() { c.must(c.body.Close()) }

func (c *goClient) next() report {
	for {
		line, err := c.lines.ReadBytes('\n')
		if err != nil {
			return report{Messages: c.messages, Complaints: c.complaints}
		} else if data, found := bytes.CutPrefix(line, []byte("data: ")); found {
			var e event
			c.must(json.Unmarshal(data, &e))
			c.check(&e)
			c.apply(&e)
			return report{Event: &e}
		}
	}
}

func (c *goClient) check(e *event) {
	cut := max(strings.LastIndex(e.Type, "_"), 0)
	key, sound := e.Type[:cut]+cmp.Or(e.ToolCallID, e.MessageID), c.open["RUN"]
	switch e.Type[cut:] {
	case "_STARTED":
		sound, c.open[key] = !sound, true
	case "_START":
		sound, c.open[key] = sound && !c.open[key], true
	case "_CONTENT", "_ARGS":
		sound = c.open[key] && e.Delta != ""
	case "_END":
		sound = c.open[key]
		delete(c.open, key)
	case "_FINISHED", "_ERROR":
		sound, c.open = sound && (len(c.open) == 1 || e.Type == "RUN_ERROR"), map[string]bool{}
	}
	if !sound {
		c.complaints = append(c.complaints, fmt.Sprintf("%+v is out of order", e))
	}
}

func (c *goClient) message(id, role string) *message {
	if i := slices.IndexFunc(c.messages, func(m message) bool { return m.ID == id }); i >= 0 {
		return &c.messages[i]
	}
	c.messages = append(c.messages, message{ID: id, Role: role})
	return &c.messages[len(c.messages)-1]
}

func (c *goClient) apply(e *event) {
	switch e.Type {
	case "TEXT_MESSAGE_START", "REASONING_MESSAGE_START":
		c.message(e.MessageID, e.Role)
	case "TEXT_MESSAGE_CONTENT", "REASONING_MESSAGE_CONTENT":
		m := c.message(e.MessageID, "")
		text, _ := m.Content.(string)
		m.Content = text + e.Delta
	case "TOOL_CALL_START":
		m, call := c.message(e.ParentMessageID, "assistant"), toolCall{ID: e.ToolCallID, Type: "function"}
		call.Function.Name = e.ToolCallName
		m.ToolCalls = append(m.ToolCalls, call)
	case "TOOL_CALL_ARGS":
		for _, m := range c.messages {
			if i := slices.IndexFunc(m.ToolCalls, func(call toolCall) bool { return call.ID == e.ToolCallID }); i >= 0 {
				m.ToolCalls[i].Function.Arguments += e.Delta
			}
		}
	case "TOOL_CALL_RESULT":
		c.messages = append(c.messages, message{ID: e.MessageID, Role: "tool", Content: e.Content, ToolCallID: e.ToolCallID})
	case "MESSAGES_SNAPSHOT":
		ownsReasoning := slices.ContainsFunc(e.Messages, func(m message) bool { return m.Role == "reasoning" })
		c.messages = slices.DeleteFunc(c.messages, func(old message) bool {
			return (old.Role != "reasoning" || ownsReasoning) && !slices.ContainsFunc(e.Messages, func(m message) bool { return m.ID == old.ID })
		})
		for _, m := range e.Messages {
			*c.message(m.ID, m.Role) = m
		}
	}
}
