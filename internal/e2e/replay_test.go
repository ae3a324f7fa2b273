//go:build linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
	"github.com/pinion/pinion/pkg/session"
)

// The subscriber uses none of Pinion's code.
func TestReplayPrintsTheBytesThatASubscriberGotAcrossATakeover(t *testing.T) {
	begin(t)
	s := remote(t, inTurn(refuses(503, "Busy."), replies(delegate("call_1", "", "wait")), replies(gated), says("<b>Passed</b> & gone, né?"), says("Done.")))
	running := s.launch("nats-server", "llmgateway", "toolworker")
	first := s.service("orchestrator", "--lease", "1s")
	first.Await("ready")
	sub := s.subscribe("agent.events.s.>")
	run := s.start("run", "--session", "s", "go")
	s.awaitGated()
	first.Kill()
	running["orchestrator"] = s.service("orchestrator", "--lease", "1s")

	live := map[string]string{}
	for ended := false; !ended; {
		msg, err := sub.NextMsg(testbed.Patience)
		must(t, err)
		var e struct{ Sequence string }
		must(t, json.Unmarshal(msg.Data, &e))
		if before, again := live[e.Sequence]; again {
			equal(t, "an event that was published again", string(msg.Data), before)
		} else if e.Sequence != "" {
			live[e.Sequence] = string(msg.Data)
		}
		if strings.HasSuffix(msg.Subject, ".takeover") {
			s.openGate()
		}
		ended = msg.Subject == "agent.events.s.main.agent_end"
	}
	finish(t, run, 0)
	for _, name := range []string{"orchestrator", "llmgateway", "toolworker"} {
		running[name].Kill()
	}
	var want strings.Builder
	for sequence := range len(live) {
		want.WriteString(live[fmt.Sprintf("%020d", sequence+1)] + "\n")
	}
	contains(t, want.String(), "pinion.retry", "pinion.lane_open", "pinion.takeover")
	equal(t, "the replay", s.pinion(0, "replay", "s", "--json"), printed{stdout: want.String()})
	equal(t, "the replay of an export", s.fromFile(0, s.exported("s"), "replay", "--json"), printed{stdout: want.String()})
	contains(t, s.pinion(0, "replay", "s").stdout, "User: go", "Busy", "Attempt 2", "> subagent", "] > bash echo start",
		"taken over on orchestrator", "passed the gate", "] <b>Passed</b>", "  Done.\n", "ended as completed")
	contains(t, s.pinion(0, "replay", "s", "--verify").stdout, "sound", fmt.Sprint("last event, ", len(live)))

	child := ofType(eventsIn(t, want.String()), events.LaneOpen)[0].Lane
	equal(t, "the subagent's events", eventsIn(t, s.pinion(0, "replay", "s", "--json", "--lane", child).stdout),
		slices.DeleteFunc(eventsIn(t, want.String()), func(e events.Event) bool { return e.Lane != child }))
}

func (s *site) exported(id string) string {
	return plant(s.t, id+".jsonl", s.pinion(0, "export", id).stdout)
}

// fromFile runs a command on an export without a key, and checks that it leaves no trace of a data folder.
func (s *site) fromFile(status int, path string, args ...string) printed {
	s.t.Helper()
	home := s.t.TempDir()
	c := testbed.Command{Path: testbed.Program(s.t, "pinion"), Args: append(args, path), Env: []string{"HOME=" + home}, Dir: home}
	out := finish(s.t, testbed.Start(s.t, c), status)
	made, err := os.ReadDir(home)
	must(s.t, err)
	equal(s.t, "files that the command has made", len(made), 0)
	return out
}

type register struct {
	Commit int
	Key    string
	Value  any
}

func TestReplayStopsAtACommitAndRunsNothing(t *testing.T) {
	begin(t)
	s := embedded(t, inTurn(replies(llm.Text("One\x1b[2J moment.\n    9  00:00:00.000  Forged."), gated)))
	run := s.start("run", "--session", "s", "go")
	s.awaitGated()
	s.pinion(0, "steer", "s", "and then this")
	run.Kill()
	s.env = nil
	before := s.pinion(0, "export", "s").stdout

	whole := s.pinion(0, "replay", "s", "--speed", "100").stdout
	contains(t, whole, "User: go", "moment.", "> bash echo start", "Queued: 1 steering")
	lacks(t, whole, "\n    9  00:00")
	wantPlain(t, whole)
	commit := records[struct{ Commit json.Number }](t, s.pinion(0, "replay", "s", "--requests", "--json").stdout)[0].Commit.String()
	early := s.pinion(0, "replay", "s", "--until", commit).stdout
	contains(t, early, "User: go", "Registers as of commit "+commit, "  op.state.main:\n", "kind: model", "  settings.main:\n", "model: "+modelName)
	lacks(t, early, "moment.", "and then this", "$msgpack")
	equal(t, "the last event by then", last(eventsIn(t, s.pinion(0, "replay", "s", "--until", commit, "--json").stdout)).Type, events.MessageStart)

	now := map[string]any{}
	for _, r := range records[register](t, s.pinion(0, "replay", "s", "--registers", "--json").stdout) {
		now[r.Key] = r.Value
	}
	equal(t, "the leaf", now["leaf.main"], any(last(s.entries("s")).ID))
	contains(t, fmt.Sprint(now), "and then this")
	s.pinion(0, "replay", "s", "--verify")

	// An import would abort the call. A replay shows it as it was left.
	file := plant(t, "s.jsonl", before)
	equal(t, "the replay of the export", s.fromFile(0, file, "replay").stdout, whole)
	contains(t, s.fromFile(0, file, "explain").stdout, "The log has a call of bash, and no result.")
	s.fromFile(0, file, "replay", "--verify")
	piped := s.command("replay", "-")
	piped.Stdin = strings.NewReader(before)
	equal(t, "the replay of standard input", finish(t, testbed.Start(t, piped), 0).stdout, whole)

	s.pinion(0, "explain", "s")
	equal(t, "the log afterwards", s.pinion(0, "export", "s").stdout, before)
	s.wantOneStart()
	s.wantRequests(1)
}

func last[T any](list []T) T { return list[len(list)-1] }

// asProvided has what a Chat Completions endpoint can know of a request.
func asProvided(req llm.Request) (parts []string) {
	parts = append(parts, strings.TrimPrefix(req.Model, "openai/"))
	for _, def := range req.Tools {
		var schema any
		_ = json.Unmarshal(def.Parameters, &schema)
		parts = append(parts, fmt.Sprint(def.Name, def.Description, schema))
	}
	for _, m := range req.Messages {
		parts = append(parts, string(m.Role)+m.ToolCallID+": "+m.Text())
		for _, call := range m.ToolCalls() {
			parts = append(parts, call.ID+call.Name+string(call.Arguments))
		}
	}
	return parts
}

func TestReplayPrintsEachRequestAsTheProviderGotIt(t *testing.T) {
	begin(t)
	s := embedded(t, inTurn(
		replies(readCall("c1", "notes")), refuses(503, "Busy."), says("Read."), refuses(400, "No."), says("Again."),
		says("The gist."), replies(delegate("c2", "", "look")), says("Looked."), says("Delegated."),
	))
	s.write("notes", strings.Repeat("Some notes.\n", 200))
	s.pinion(0, "run", "--session", "s", "--retries", "0", "--fallback", "openai/spare", "read")
	s.pinion(1, "run", "--session", "s", "--system", "Be brief.", "fail")
	s.pinion(0, "run", "--session", "s", "once more")
	s.pinion(0, "compact", "s", "--keep-recent-tokens", "1")
	s.pinion(0, "run", "--session", "s", "delegate")
	s.wantRequests(9)

	file := s.exported("s")
	list := records[struct{ EffectID string }](t, s.pinion(0, "replay", "s", "--requests", "--json").stdout)
	equal(t, "requests", len(list), 9)
	for i, got := range s.provider.Requests() {
		out := s.fromFile(0, file, "replay", "--json", "--request", fmt.Sprint(i+1)).stdout
		equal(t, fmt.Sprint("request ", i+1), asProvided(records[llm.Request](t, out)[0]), asProvided(got))
	}
	contains(t, s.pinion(0, "replay", "s", "--requests").stdout, modelName, "openai/spare", "summary", "sub-")
	fifth := s.pinion(0, "replay", "s", "--request", list[4].EffectID).stdout
	contains(t, fifth, "[request 5,", "[tool read]", "[system]\n  Be brief.", "> read", "Some notes.", "[user]\n  fail", "[user]\n  once more")
	lacks(t, fifth, "No.", "Again.")
	complains(t, s.pinion(1, "replay", "s", "--request", "10"), "no request", "--requests")
	s.pinion(0, "replay", "s", "--verify")
}

func TestVerifyNamesTheFirstCommitThatDiffers(t *testing.T) {
	begin(t)
	s := fleet(t, inTurn(replies(llm.ToolCall("lacked", "other", "{}")), replies(readCall("c2", "notes")), llmtest.Script(llmtest.Say("Finished."))))
	s.pinion(0, "run", "--session", "s", "go")
	store := client.New(testbed.Dial(t, s.url)).Store()
	var sound [][]byte
	for record, err := range store.Read(t.Context(), "s", 0) {
		must(t, err)
		sound = append(sound, record.Data)
	}
	export := strings.SplitAfter(s.pinion(0, "export", "s").stdout, "\n")
	type verdict struct {
		Sound  bool
		Commit int
	}
	equal(t, "the verdict", records[verdict](t, s.pinion(0, "replay", "s", "--verify", "--json").stdout), []verdict{{Sound: true}})

	// Each is done to the first commit that has the text, and to its line of the export.
	for n, damage := range []struct{ text, becomes, want string }{
		{"There is no tool", "There is no fool", "another message"},
		{"turn_end", "turn_xnd", "turn_end"},
		{"completed", "xompleted", "agent_end"},
		{"notes", "(lost)", "stands"},
		{"Finished.", "(torn)", ""},
	} {
		at := slices.IndexFunc(sound, func(record []byte) bool { return bytes.Contains(record, []byte(damage.text)) })
		spoil := func(text string) string {
			switch damage.becomes {
			case "(lost)":
				return ""
			case "(torn)":
				return text[:len(text)/2]
			}
			return strings.Replace(text, damage.text, damage.becomes, 1)
		}
		id, after := fmt.Sprint("damaged-", n), session.Position(0)
		for i, record := range sound {
			var err error
			if i == at {
				record = []byte(spoil(string(record)))
			}
			if len(record) > 0 {
				after, err = store.Append(t.Context(), id, after, record)
			}
			must(t, err)
		}
		lines := slices.Clone(export)
		lines[at+1] = spoil(lines[at+1])
		file := plant(t, "damaged.jsonl", strings.Join(lines, ""))
		for _, out := range []printed{s.pinion(1, "replay", id, "--verify", "--json"), s.fromFile(1, file, "replay", "--verify", "--json")} {
			complains(t, out, fmt.Sprintf("commit %d is not sound", at+1), damage.want)
			equal(t, "the verdict", records[verdict](t, out.stdout), []verdict{{Commit: at + 1}})
		}
	}

	torn := s.pinion(1, "replay", "damaged-4")
	contains(t, torn.stdout, "User: go", "> read notes")
	complains(t, torn, "damaged")
	contains(t, s.pinion(0, "explain", "damaged-4").stdout, "is set aside", "pinion replay --verify damaged-4")
	complains(t, s.pinion(1, "replay", "nobody", "--verify"), "nobody", "pinion sessions")
	s.pinion(0, "delete", "s")
	complains(t, s.pinion(1, "replay", "s", "--verify"), "pinion sessions")
	complains(t, s.pinion(1, "replay", "s"), "pinion sessions")
}

func TestReplayAndExplainSayWhatIsWrongWithTheirInput(t *testing.T) {
	begin(t)
	s := embedded(t, says("Hello."))
	s.pinion(0, "run", "--session", "s", "hi")
	export := s.pinion(0, "export", "s").stdout
	s.write("report", export)
	s.write("empty.jsonl", "")
	s.write("events.jsonl", s.pinion(0, "replay", "s", "--json").stdout)
	s.write("short.jsonl", export[:strings.LastIndex(export, `{"type":"end"`)])
	for _, c := range []struct {
		status     int
		args, want string
	}{
		{2, "replay s --until 0", "from 1"},
		{2, "replay s --speed NaN", "above 0"},
		{2, "replay s --verify --until 1", "cannot be combined"},
		{2, "replay s.>", "no such file"},
		{2, "explain s --run 0", "from 1"},
		{1, "replay s --until 99", "the last of session s is"},
		{1, "replay s --lane other", "lane other"},
		{1, "explain s --lane other", "lane other"},
		{1, "explain s --run 2", "it has 1 run"},
		{1, "explain nobody", "pinion sessions"},
		{1, "replay report", "./report"},
		{1, "replay empty.jsonl --verify", "empty"},
		{1, "replay events.jsonl --verify", "header"},
		{1, "replay short.jsonl --verify", "cut short"},
		{1, "explain " + filepath.Dir(s.workspace), "folder"},
	} {
		out := s.pinion(c.status, strings.Fields(c.args)...)
		complains(t, out, c.want)
		equal(t, "the output of "+c.args, out.stdout, "")
	}
}
