//go:build linux

package e2e

import (
	"crypto/rand"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/llm"
)

// roles are the programs that the test binary can be, by its first argument.
var roles = map[string]func(args []string){"mcp-server": serveMCP, "without": execWithout}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		roles[os.Args[1]](os.Args[2:])
		return
	}
	// The tests mostly wait for timers, so one for each core would be too few.
	_ = flag.Set("test.parallel", "6")
	testbed.Main(m)
}

const modelName = "openai/scripted"

// A site is a user's project folder, and a deployment to run it on.
type site struct {
	t        testing.TB
	provider *testbed.Provider
	key      string

	workspace, data string
	// url is empty when the server is embedded.
	url string
	// env is given to every pinion command.
	env []string
}

func begin(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("starts processes")
	}
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
}

func newSite(t testing.TB, model llm.Model) *site {
	return &site{t: t, provider: testbed.NewProvider(t, model), key: "sk-" + rand.Text(), workspace: t.TempDir(), data: t.TempDir()}
}

// embedded returns a site where each command brings its own services.
func embedded(t testing.TB, model llm.Model) *site {
	s := newSite(t, model)
	s.env = append(s.provider.Env(s.key), "PINION_MODEL="+modelName)
	return s
}

// remote returns a site with a place for a NATS server, and nothing running.
func remote(t testing.TB, model llm.Model) *site {
	s := newSite(t, model)
	s.url, s.env = "nats://127.0.0.1:"+reservePort(t), []string{"PINION_MODEL=" + modelName}
	return s
}

// fleet returns a site with a stock server and the three services.
func fleet(t testing.TB, model llm.Model) *site {
	s := remote(t, model)
	s.launch("nats-server", "orchestrator", "llmgateway", "toolworker")
	return s
}

type deployer func(testing.TB, llm.Model) *site

// onBoth runs a test embedded, and on a fleet.
func onBoth(t *testing.T, test func(*testing.T, deployer)) {
	onEitherWorker(t, func(t *testing.T, onFleet bool) {
		if onFleet {
			test(t, fleet)
		} else {
			test(t, embedded)
		}
	})
}

// reservePort binds a port without listening. Connections to it are refused, and
// no other program is handed it, until a server of the test's asks for it by number.
func reservePort(t testing.TB) string {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, err)
	t.Cleanup(func() { _ = syscall.Close(fd) })
	must(t, syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := syscall.Getsockname(fd)
	must(t, err)
	return strconv.Itoa(address.(*syscall.SockaddrInet4).Port)
}

// service starts one program of a fleet. Only the gateway gets the key.
func (s *site) service(name string, more ...string) *testbed.Process {
	return testbed.Start(s.t, s.serviceCommand(name, more...))
}

func (s *site) serviceCommand(name string, more ...string) testbed.Command {
	c := testbed.Command{Path: testbed.Program(s.t, name), Args: []string{"--nats", s.url}}
	switch name {
	case "nats-server":
		c.Args = []string{"-js", "-sd", s.data, "-a", "127.0.0.1", "-p", s.url[strings.LastIndex(s.url, ":")+1:]}
	case "llmgateway":
		c.Env = s.provider.Env(s.key)
	case "toolworker":
		c.Args = append(c.Args, "--workspace", s.workspace)
	}
	c.Args = append(c.Args, more...)
	return c
}

// launch starts programs one after another, each once the last is ready or waits for NATS.
func (s *site) launch(names ...string) map[string]*testbed.Process {
	started := map[string]*testbed.Process{}
	for i, name := range names {
		started[name] = s.service(name)
		if slices.Index(names, "nats-server") > i {
			started[name].Await("waiting for NATS")
		} else {
			started[name].Await("ready")
		}
	}
	return started
}

// withTools starts a fleet's worker with flags, and returns those that a run needs instead if it embeds its worker.
func withTools(t *testing.T, onFleet bool, model llm.Model, flags ...string) (_ *site, run []string) {
	if !onFleet {
		return embedded(t, model), flags
	}
	s := remote(t, model)
	s.launch("nats-server", "orchestrator", "llmgateway")
	s.service("toolworker", flags...).Await("ready")
	return s, nil
}

// onEitherWorker runs a test with an embedded worker, and with a toolworker.
func onEitherWorker(t *testing.T, test func(t *testing.T, onFleet bool)) {
	begin(t)
	for name, onFleet := range map[string]bool{"embedded": false, "fleet": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, onFleet)
		})
	}
}

func self(t testing.TB) string {
	path, err := os.Executable()
	must(t, err)
	return path
}

// plant writes a file in a new folder outside any workspace.
func plant(t testing.TB, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func (s *site) command(args ...string) testbed.Command {
	where := []string{"--data", s.data}
	if s.url != "" {
		where = []string{"--nats", s.url}
	}
	return testbed.Command{Path: testbed.Program(s.t, "pinion"), Args: append(where, args...), Env: slices.Clone(s.env), Dir: s.workspace}
}

// start starts a pinion command in the workspace.
func (s *site) start(args ...string) *testbed.Process {
	s.t.Helper()
	return testbed.Start(s.t, s.command(args...))
}

// pinion runs a command, which must end with the given status.
func (s *site) pinion(status int, args ...string) printed {
	s.t.Helper()
	return finish(s.t, s.start(args...), status)
}

// printed is the output of a process that has ended.
type printed struct{ stdout, stderr string }

func finish(t testing.TB, p *testbed.Process, status int) printed {
	t.Helper()
	if got := p.Wait(); got != status {
		t.Fatalf("exit status = %d, want %d", got, status)
	}
	return printed{p.Stdout.String(), p.Stderr.String()}
}

func (s *site) write(name, content string) {
	s.t.Helper()
	must(s.t, os.WriteFile(filepath.Join(s.workspace, name), []byte(content), 0o644))
}

// read returns nothing for a file that is not there.
func (s *site) read(name string) string {
	data, _ := os.ReadFile(filepath.Join(s.workspace, name))
	return string(data)
}

// request returns the provider's nth request, from 0, and waits for it if need be.
func (s *site) request(n int) []llm.Message {
	s.t.Helper()
	testbed.Eventually(s.t, "the provider has request "+strconv.Itoa(n), func() bool { return len(s.provider.Requests()) > n })
	return s.provider.Requests()[n].Messages
}

func (s *site) wantRequests(n int) {
	s.t.Helper()
	if got := len(s.provider.Requests()); got != n {
		s.t.Fatalf("the provider got %d requests, want %d", got, n)
	}
}
