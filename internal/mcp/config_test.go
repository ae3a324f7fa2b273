package mcp

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
)

func load(t *testing.T, text string) *Config {
	t.Helper()
	cfg, err := Load(writeFile(t, text), "project")
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func loadServer(t *testing.T, entry string) *serverConfig {
	t.Helper()
	return load(t, `{"mcpServers":{"s":`+entry+`}}`).servers[0]
}

func TestFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	const plain = "{\n\"mcpServers\": {\n\"café\": {\"command\": \"srv\", \"args\": [\"http://x/*y*/\", \"é\"]}\n}\n}\n"
	want := load(t, plain)
	if s := want.servers[0]; s.name != "café" || !slices.Equal(s.command.Args, []string{"srv", "http://x/*y*/", "é"}) {
		t.Fatalf("server = %s %q", s.name, s.command.Args)
	}
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(plain)
	for name, text := range map[string]string{
		"byte order mark": "\ufeff" + plain,
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16LE":        little,
		"UTF-16BE":        big,
		"comments":        "/* mine */" + strings.ReplaceAll(plain, "\n", " // why\r\n") + "// the end",
		"comments and CR": strings.ReplaceAll(plain, "\n", " // why\r"),
		"trailing commas": strings.NewReplacer(`"]}`, `",],},`, "}\n}\n}", "},},}").Replace(plain),
		"other settings":  strings.Replace(plain, "{", `{"theme": "dark",`, 1),
		"VS Code":         strings.Replace(plain, "mcpServers", "servers", 1),
		"nulls":           strings.Replace(plain, `"args"`, `"env": null, "url": null, "args"`, 1),
		"disabled":        strings.Replace(plain, `"café"`, `"old": {"type": "sse", "url": "${UNSET}", "disabled": true}, "café"`, 1),
	} {
		if got := load(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, want %+v", name, got.servers[0], want.servers[0])
		}
	}
}

func TestSpellingsOfOtherHosts(t *testing.T) {
	for _, keys := range []string{
		`"url"`, `"serverUrl"`, `"httpUrl"`, `"type":"http","url"`, `"type":"streamable-http","url"`,
		`"type":"streamableHttp","url"`, `"transport":"streamable_http","url"`, `"type":"HTTP","tools":["*"],"url"`,
	} {
		if s := loadServer(t, "{"+keys+`:"https://example.com/mcp"}`); s.url != "https://example.com/mcp" || len(s.ignored) > 0 || !s.serves("any") {
			t.Errorf("%s: %+v", keys, s)
		}
	}
	if s := loadServer(t, `{"transportType":"stdio","command":"x","autoApprove":[]}`); !slices.Equal(s.ignored, []string{"autoApprove"}) {
		t.Errorf("ignored = %v, want autoApprove", s.ignored)
	}
	for text, want := range map[string]time.Duration{`"1m30s"`: 90 * time.Second, `60`: time.Minute, `0.5`: time.Second / 2, `600000`: 10 * time.Minute} {
		if got := loadServer(t, `{"command":"x","timeout":`+text+`}`).policyOf("any").timeout; got != want {
			t.Errorf("timeout %s = %v, want %v", text, got, want)
		}
	}
}

func TestVariablesAreFilledIn(t *testing.T) {
	t.Setenv("SET", "a ${EMPTY} b")
	t.Setenv("EMPTY", "")
	home, _ := os.UserHomeDir()
	workspace, _ := filepath.Abs("project")
	got := loadServer(t, `{"command":"~/bin/x","args":["${SET}","${env:SET}","${SET:-no}","${UNSET:-yes}","${EMPTY:-yes}","${UNSET:-}",
		"${EMPTY}","$SET ${1} ${x%y}","${workspaceFolder}",8080]}`).command.Args
	want := []string{home + "/bin/x", "a ${EMPTY} b", "a ${EMPTY} b", "a ${EMPTY} b", "yes", "yes", "", "", "$SET ${1} ${x%y}", workspace, "8080"}
	if !slices.Equal(got, want) {
		t.Errorf("args = %q, want %q", got, want)
	}
}

func TestMistakesNameTheirPlaceAndCureButNoSecret(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "SECRET")
	server := func(entry string) string { return `{"mcpServers":{"s":` + entry + `}}` }
	for text, want := range map[string]string{
		``:                                    `no "mcpServers"`,
		strings.Repeat("[", maxBrackets+1):    "more than 10000 lists",
		strings.Repeat(" ", maxConfig+1):      "larger than 1 MiB",
		`[]`:                                  `no "mcpServers"`,
		"{\"mcpServers\":{\"caf\xe9\":{}}}":   "save it as UTF-8",
		`{"mcpServers":[]}`:                   "mcpServers: must be an object",
		`{"mcpServers":{},"servers":{}}`:      "keep one",
		`{"mcpServers":{"s":{},"s":{}}}`:      "mcpServers.s: appears twice",
		server("\n" + `{"env":{"K":SECRET}}`): "line 2, column 13: invalid value",
		server(`{"command":"C:\SECRET"}`):     `write \ as \\`,
		server(`{}`):                          `mcpServers.s: needs a "command" or a "url"`,
		server(`{"command":""}`):              "command: is empty",
		server(`{"command":["a","SECRET"]}`):  "command: must be a string",

		server(`{"command":"x","url":"http://h"}`):                     `both "command" and "url"`,
		server(`{"type":"sse","url":"http://h/SECRET"}`):               "HTTP+SSE transport is not supported",
		server(`{"type":"ws","url":"ws://h"}`):                         `use "stdio" or "http"`,
		server(`{"type":"http","command":"x"}`):                        "does not go with",
		server(`{"url":"h/SECRET"}`):                                   "starts with http://",
		server(`{"url":"http://h","oauth":{"secret":"SECRET"}}`):       "oauth: is not supported",
		server(`{"url":"http://h","headers":{"A":"SECRET\nB: c"}}`):    "headers.A: cannot hold a line break",
		server(`{"url":"http://h","headers":{"A: SECRET":""}}`):        "not a header's",
		server(`{"url":"http://h","headers":{"A":"B\u00a0SECRET"}}`):   "no-break space",
		server(`{"command":"x","args":"SECRET"}`):                      "args: must be a list",
		server(`{"command":"x","env":{"K=SECRET":""}}`):                "env.K: is not a variable's name",
		server(`{"command":"x","env":{"K":"SECRET${UNSET}"}}`):         "env.K: variable UNSET is not set",
		server(`{"command":"x","env":{"K":"${OPENAI_API_KEY}"}}`):      "stay in the gateway",
		server(`{"command":"x","env":{"K":"${input:api-key}"}}`):       "use an environment variable",
		server(`{"command":"x","disabled":"maybe"}`):                   "must be true or false",
		server(`{"command":"x","replay":"always"}`):                    `replay: must be "never" or "safe"`,
		server(`{"command":"x","timeout":1800}`):                       `write "1800s" or "1800ms"`,
		server(`{"command":"x","timeout":-1}`):                         "above zero",
		server(`{"command":"x","toolSettings":{"t":{"repaly":"no"}}}`): "toolSettings.t.repaly: is not a setting",
		`{"mcpServers":{"a":{},"b":{}}}`:                               "\nmcpServers.b: needs",
	} {
		path := writeFile(t, text)
		_, err := Load(path, "")
		if got := fmt.Sprint(err); !strings.Contains(got, want) || !strings.Contains(got, path) || strings.Contains(got, "SECRET") {
			t.Errorf("%.200s\nerror = %v\nwant the path, %q and no secret", text, err, want)
		}
	}
}

func TestFurtherServersNeverReplaceThoseOfTheFile(t *testing.T) {
	cfg, err := parse([]byte(`{"mcpServers":{"b":{"command":"own"}}}`), "")
	if err == nil {
		cfg, err = cfg.With([]byte(`{"mcpServers":{"a":{"command":"added"},"b":{"command":"added"}}}`), "")
	}
	if err != nil || cfg.String() != `MCP servers ["b" "a"]` || cfg.servers[0].command.Args[0] != "own" {
		t.Errorf("With = %v, %v, want the file's b, and then a", cfg, err)
	}
}
