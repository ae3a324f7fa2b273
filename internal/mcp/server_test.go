package mcp

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/release"
	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/tool"
)

func TestCrashFailsEveryCallOnceAndRestartsTheServer(t *testing.T) {
	t.Parallel()
	r := start(t, object{"s": stdio(t, "serve")})
	var changes atomic.Int32
	r.OnChange(func([]tool.Tool) { changes.Add(1) })
	running, bystander := make(chan struct{}), make(chan tool.Result)
	go func() { bystander <- r.invoke(t.Context(), "s__wait", `{}`, func(string) { close(running) }) }()
	<-running

	effects := filepath.Join(t.TempDir(), "effects")
	wantFailure(t, r.call("s__crash", compact(object{"text": effects})), "exited with status 3", outcomeUnknown)
	wantFailure(t, <-bystander, "exited with status 3", outcomeUnknown)
	wantText(t, r.call("s__echo", `{"text":"back"}`), "back")
	if got := len(notes(effects)); got != 1 {
		t.Errorf("the call ran %d times, want once", got)
	}
	if got := changes.Load(); got != 1 {
		t.Errorf("OnChange was called %d times, want only its first, since the tools are the same", got)
	}
	wantParts(t, r.log.String(), `msg="MCP server is down" server=s error="its process exited with status 3"`)
}

func TestRestartBringsTheServersNewTools(t *testing.T) {
	t.Parallel()
	r := start(t, object{"s": stdio(t, "serve")})
	r.call("s__grow", `{"text":"extra"}`)
	testbed.Eventually(t, "the tool comes", func() bool { return r.has("s__extra") })
	r.call("s__crash", `{}`)
	testbed.Eventually(t, "the tool goes with its process", func() bool { return !r.has("s__extra") && r.has("s__echo") })
}

func TestServersThatAreDownStopNoOther(t *testing.T) {
	t.Parallel()
	gone, address := startHTTP(t, "sessions", "127.0.0.1:0")
	gone.Kill()
	r := start(t, object{
		"good":    stdio(t, "serve"),
		"missing": object{"command": "no-such-program"},
		"joined":  object{"command": "no-such-program --token abc123"},
		"lost":    with(stdio(t, "serve"), "cwd", filepath.Join(t.TempDir(), "nowhere")),
		"quits":   stdio(t, "-test.no-such-flag"),
		"refuses": scripted(t, object{"initialize": `{"jsonrpc":"2.0","id":ID,"error":{"code":1,"message":"no licence"}}`}),
		"endless": scripted(t, object{"tools/list": reply(`{"tools":[{"name":"a"},{"name":"b"}],"nextCursor":"more"}`)}),
		"away":    object{"url": "http://" + address},
	})
	wantText(t, r.call("good__echo", `{"text":"hi"}`), "hi")
	for name, cause := range map[string]string{
		"missing": "no-such-program was not found", "joined": `the rest in \"args\"`, "lost": "nowhere", "quits": "exited with status 2.* output=",
		"refuses": "no licence", "endless": "more than 1000 tools", "away": "refused",
	} {
		pattern := `WARN msg="MCP server is down" server=` + name + " .*" + strings.ReplaceAll(cause, `\`, `\\`)
		if !regexp.MustCompile(pattern).MatchString(r.log.String()) {
			t.Errorf("no line of the log matches %s", pattern)
		}
	}
	if strings.Contains(r.log.String(), "abc123") {
		t.Error("the log shows a command's arguments")
	}
	startHTTP(t, "sessions", address)
	testbed.Eventually(t, "the late server's tools join", func() bool { return r.has("away__echo") && r.has("good__echo") })
}

func TestRetriesBackOff(t *testing.T) {
	t.Parallel()
	r := start(t, object{"s": object{"command": "no-such-program"}})
	var retries [][]string
	testbed.Eventually(t, "three attempts fail", func() bool {
		retries = regexp.MustCompile(`retry=(\S+)`).FindAllStringSubmatch(r.log.String(), 3)
		return len(retries) == 3
	})
	for i, retry := range retries {
		if delay, _ := time.ParseDuration(retry[1]); delay < firstBackoff<<i*3/4 || delay > firstBackoff<<i {
			t.Errorf("delay %d = %v, want a little under %v", i, delay, firstBackoff<<i)
		}
	}
}

func TestStartDoesNotWaitForASilentServer(t *testing.T) {
	t.Parallel()
	r := startWith(t, object{"a": scripted(t, object{"initialize": "FREEZE"}), "b": stdio(t, "serve")}, Options{Wait: 50 * time.Millisecond})
	wantParts(t, r.log.String(), `is slow to start; its tools will join when it is up" server=a`)
	testbed.Eventually(t, "the other server is up", func() bool { return r.has("b__echo") })
}

func TestCallToAServerThatStaysDownDoesNotRun(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	r := start(t, object{"s": with(stdio(t, "serve"), "cwd", dir)})
	folder := r.call("s__folder", `{}`)
	if want, _ := filepath.EvalSymlinks(dir); folder.Text() != want {
		t.Errorf("the server runs in %s, want %s", folder.Text(), want)
	}
	if err := os.Remove(dir); err != nil {
		t.Skip("this system cannot remove a process's folder")
	}
	r.call("s__crash", `{}`)
	wantFailure(t, r.call("s__echo", `{}`), "not available", `"cwd"`, "did not run")
}

// untidyList has two sound tools among ones that are each wrong in another way.
const untidyList = `{"tools":[null,7,{"name":5},` +
	`{"name":"ordered","description":["?"],"annotations":{"readOnlyHint":"yes"},` +
	`"inputSchema":{"type":"object","properties":{"z":{"type":"string"},"a":{"maximum":9007199254740993}}}},` +
	`{"name":"scalar","inputSchema":{"type":"string"}},{"name":"loops","inputSchema":{"$ref":"#"}},` +
	`{"name":"task","execution":{"taskSupport":"required"}},{"name":"read"},{"name":"read"}]}`

func wantUntidyListMended(t *testing.T, r *rig) {
	t.Helper()
	if got, want := names(r.Tools()), []string{"s__ordered", "s__read"}; !slices.Equal(got, want) {
		t.Errorf("tools = %v, want %v", got, want)
	}
	want := `{"type":"object","properties":{"z":{"type":"string"},"a":{"maximum":9007199254740993}}}`
	if got := r.tool("s__ordered").Schema; string(got) != want {
		t.Errorf("schema = %s, want it as it was sent", got)
	}
	wantParts(t, r.log.String(), "has no name", "tool=scalar", "tool=loops", "tool=task", "its name twice")
}

func TestBadToolsAndStrayOutputTakeNothingElseDown(t *testing.T) {
	t.Parallel()
	r := start(t, object{"s": scripted(t, object{
		"tools/list": "Listening on stdio\r\n" + `{"level":"info"}` + "\n" + reply(untidyList) + "\r",
		"tools/call": reply(`{"content":[{"type":"hologram"}]}`),
	})})
	wantUntidyListMended(t, r)
	wantFailure(t, r.call("s__read", `{}`), "hologram", outcomeUnknown)
	wantParts(t, r.log.String(), `text="Listening on stdio"`)
	if strings.Contains(r.log.String(), "is down") {
		t.Error("the server was restarted, want it left running")
	}
}

func TestServerWithoutToolsIsUp(t *testing.T) {
	t.Parallel()
	r := start(t, object{"s": scripted(t, object{
		"initialize": reply(`{"protocolVersion":"2025-06-18","capabilities":{"prompts":{}}}`),
		"tools/list": `{"jsonrpc":"2.0","id":ID,"error":{"code":-32601,"message":"no"}}`,
	})})
	wantParts(t, r.log.String(), `msg="MCP server is up" server=s tools=0`)
}

func TestServerIsToldTheProgramsVersion(t *testing.T) {
	t.Parallel()
	result := start(t, object{"s": stdio(t, "serve")}).call("s__client", `{}`)
	wantParts(t, result.Text(), "pinion "+release.Version())
}

func TestOversizedMessageFailsItsCall(t *testing.T) {
	t.Parallel()
	r := start(t, object{"s": scripted(t, object{"tools/call": "FLOOD"})})
	wantFailure(t, r.call("s__only", `{}`), "over 32 MiB", outcomeUnknown)
}

func TestAbortFreesACallThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	r := start(t, object{"s": scripted(t, object{"tools/list": reply(`{"tools":[{"name":"only"}]}`) + "\nFREEZE"})})
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	wantFailure(t, r.invoke(ctx, "s__only", compact(object{"text": strings.Repeat("x", 1<<20)}), nil), "deadline exceeded")
}
