package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/pinion/pinion/internal/testbed"
)

type peerArgs struct {
	Text  string `json:"text,omitempty"`
	Count int    `json:"count,omitempty"`
}

func say(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}

func blankPNG(width, height int) []byte {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, width, height)))
	return data.Bytes()
}

// note adds a line to a file, as a side effect that a test can count.
func note(path string) {
	if f, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		_, _ = fmt.Fprintln(f, os.Getpid())
		_ = f.Close()
	}
}

func notes(path string) []string {
	data, _ := os.ReadFile(path)
	return strings.Fields(string(data))
}

// newPeer returns a server on the SDK. It speaks the given versions, or all.
func newPeer(versions ...string) *sdk.Server {
	peer := sdk.NewServer(&sdk.Implementation{Name: "peer"}, &sdk.ServerOptions{SupportedProtocolVersions: versions, PageSize: 5})
	type request = *sdk.CallToolRequest
	add := func(name string, run func(context.Context, request, peerArgs) *sdk.CallToolResult) {
		about := &sdk.Tool{Name: name, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true}}
		sdk.AddTool(peer, about, func(ctx context.Context, req request, args peerArgs) (*sdk.CallToolResult, any, error) {
			return run(ctx, req, args), nil, nil
		})
	}
	simple := func(name string, run func(peerArgs) string) {
		add(name, func(_ context.Context, _ request, args peerArgs) *sdk.CallToolResult { return say(run(args)) })
	}
	simple("echo", func(args peerArgs) string { return args.Text })
	simple("environ", func(peerArgs) string { return strings.Join(os.Environ(), "\n") })
	simple("folder", func(peerArgs) string { dir, _ := os.Getwd(); return dir })
	simple("pids", func(peerArgs) string { return fmt.Sprint(os.Getpid(), os.Getppid()) })
	simple("grow", func(args peerArgs) string { simple(args.Text, func(peerArgs) string { return "new" }); return "ok" })
	simple("shrink", func(args peerArgs) string { peer.RemoveTools(args.Text); return "ok" })
	simple("crash", func(args peerArgs) string { note(args.Text); syscall.Exit(3); return "" })
	simple("print", func(args peerArgs) string {
		for range args.Count {
			fmt.Fprintln(os.Stderr, os.ExpandEnv(args.Text))
		}
		return "ok"
	})
	simple("detach", func(peerArgs) string {
		out, _ := exec.Command("sh", "-c", `setsid sh -c 'trap "" TERM; echo $$; exec sleep 100 >/dev/null 2>&1' &`).Output()
		return strings.TrimSpace(string(out))
	})
	add("key", func(_ context.Context, req request, _ peerArgs) *sdk.CallToolResult {
		return say(fmt.Sprint(req.Params.Meta[idempotencyKey], " for ", req.Params.Meta[userKey], " ", req.Params.Meta[labelsKey]))
	})
	add("client", func(_ context.Context, req request, _ peerArgs) *sdk.CallToolResult {
		return say(req.ClientInfo().Name + " " + req.ClientInfo().Version)
	})
	add("fail", func(_ context.Context, _ request, args peerArgs) *sdk.CallToolResult {
		result := say(os.ExpandEnv(args.Text))
		result.IsError = true
		return result
	})
	add("draw", func(context.Context, request, peerArgs) *sdk.CallToolResult {
		return &sdk.CallToolResult{
			Content: []sdk.Content{&sdk.ImageContent{MIMEType: "image/png", Data: blankPNG(2, 2)}}, StructuredContent: object{"id": 9007199254740993},
		}
	})
	var cancelled, released atomic.Int32
	simple("cancelled", func(peerArgs) string { return fmt.Sprint(cancelled.Load()) })
	simple("release", func(peerArgs) string { return fmt.Sprint(released.Add(1)) })
	add("wait", func(ctx context.Context, req request, args peerArgs) *sdk.CallToolResult {
		_ = req.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{
			ProgressToken: req.Params.GetProgressToken(), Progress: 1, Total: 2, Message: args.Text,
		})
		for released.Load() == 0 {
			select {
			case <-ctx.Done():
				cancelled.Add(1)
				return say("cancelled")
			case <-time.After(5 * time.Millisecond):
			}
		}
		return say(args.Text)
	})
	peer.AddTool(&sdk.Tool{Name: "refuse", InputSchema: object{"type": "object"}}, func(context.Context, request) (*sdk.CallToolResult, error) {
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "out of paper " + os.Getenv("API_TOKEN")}
	})
	return peer
}

func serveStdio(versions []string) {
	_ = newPeer(versions...).Run(context.Background(), &sdk.StdioTransport{})
}

// httpModes are the ways in which a server can answer over HTTP.
var httpModes = map[string]*sdk.StreamableHTTPOptions{
	"sessions":  {},
	"json":      {JSONResponse: true},
	"stateless": {Stateless: true, PropagateRequestCancellation: true},
}

func peerHandler(mode string) http.Handler {
	peer := newPeer()
	if mode != "stateless" {
		peer = newPeer(handshakeVersion)
	}
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return peer }, httpModes[mode])
}

func serveHTTP(args []string) {
	listener, err := net.Listen("tcp", args[1])
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr(), "listening")
	_ = http.Serve(listener, peerHandler(args[0]))
}

// startHTTP runs a peer in a process of its own, and returns that and its address.
func startHTTP(t *testing.T, mode, address string) (*testbed.Process, string) {
	p := testbed.Start(t, testbed.Command{Path: self(t), Args: []string{"serve-http", mode, address}})
	p.Await("listening")
	return p, strings.Fields(p.Stdout.String())[0]
}

// followScript is a stdio server that breaks rules. Its argument gives what to print for
// each method, with ID for the request's id. It exits on any other request.
func followScript(args []string) {
	script := map[string]string{
		"initialize": reply(`{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"old"}}`),
		"tools/list": reply(`{"tools":[{"name":"only"}]}`),
	}
	_ = json.Unmarshal([]byte(args[0]), &script)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		request := gjson.Parse(lines.Text())
		answer, known := script[request.Get("method").Str]
		if request.Get("id").Exists() && !known {
			return
		}
		if answer == "FLOOD" {
			answer = strings.Repeat("x", maxMessage+1)
		}
		fmt.Println(strings.ReplaceAll(answer, "ID", request.Get("id").Raw))
		if strings.HasSuffix(answer, "FREEZE") {
			time.Sleep(testbed.Patience)
		}
	}
}

func reply(result string) string { return `{"jsonrpc":"2.0","id":ID,"result":` + result + "}" }

func scripted(t *testing.T, script object) object { return stdio(t, "script", compact(script)) }

// hostServers is a worker that starts a file's servers, has one start a daemon, and prints all their ids.
func hostServers(args []string) {
	cfg, err := Load(args[0], "")
	if err != nil {
		panic(err)
	}
	for _, t := range Start(context.Background(), cfg, Options{Wait: testbed.Patience}).Tools() {
		if t.Name == "s__pids" || t.Name == "s__detach" {
			result, _ := t.Run(context.Background(), nil)
			fmt.Println(result.Text())
		}
	}
	fmt.Fprintln(os.Stderr, "hosting")
	time.Sleep(testbed.Patience)
}
