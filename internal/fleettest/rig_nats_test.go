//go:build unix

package fleettest

import (
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/testbed"
)

// A node is a process that can be started again as it was.
type node struct {
	*testbed.Process
	name    string
	t       testing.TB
	command testbed.Command
	// ready is what it prints once it serves.
	ready string
	// disk is the folder of a keeper.
	disk string
}

// launch starts the process. With -artifacts, its whole log outlasts the test.
func (n *node) launch() {
	p, file := testbed.Start(n.t, n.command), n.name+time.Now().Format("-150405.000000.log")
	n.Process = p
	dir := n.t.ArtifactDir()
	n.t.Cleanup(func() { _ = os.WriteFile(filepath.Join(dir, file), []byte(p.Stderr.String()), 0o600) })
}

func (n *node) start() *node {
	n.t.Helper()
	n.launch()
	n.Await(n.ready)
	return n
}

func (n *node) freeze() { n.Signal(syscall.SIGSTOP) }
func (n *node) thaw()   { n.Signal(syscall.SIGCONT) }

// passwords are by role. They are random, so that no test can get into another run's server.
var passwords = func() map[string]string {
	all := map[string]string{}
	for _, role := range []string{"orchestrator", "gateway", "worker", "client", "route"} {
		all[role] = "p" + rand.Text()
	}
	return all
}()

func freeAddress() string { return "127.0.0.1:" + strconv.Itoa(testbed.FreePort()) }

// servers are one nats-server, or a cluster whose routes all pass through proxies.
type servers struct {
	nodes   []*node
	urls    []string
	network *network
}

func (s *servers) url() string { return strings.Join(s.urls, ",") }

func (s *servers) add(t testing.TB, config string, env ...string) *node {
	address, name := freeAddress(), serverNames[len(s.nodes)]
	_, port, _ := net.SplitHostPort(address)
	for role, password := range passwords {
		env = append(env, "PINION_"+strings.ToUpper(role)+"_PASSWORD="+password)
	}
	n := &node{name: name, t: t, ready: "Server is ready", command: testbed.Command{
		Path: testbed.Program(t, "nats-server"), Env: env,
		Args: []string{"-c", config, "-n", name, "-p", port, "-sd", t.TempDir()},
	}}
	s.nodes, s.urls = append(s.nodes, n), append(s.urls, "nats://"+address)
	return n
}

const shippedConfig = "../../deploy/nats.conf"

func startServer(t testing.TB, config string) *servers {
	s := &servers{}
	s.add(t, config).start()
	return s
}

var serverNames = []string{"nats0", "nats1", "nats2"}

func startCluster(t testing.TB) *servers {
	s, listens := &servers{network: newNetwork(t)}, []string{freeAddress(), freeAddress(), freeAddress()}
	for i, name := range serverNames {
		var routes []string
		for j, other := range serverNames {
			routes = append(routes, strconv.Quote("nats://route:"+passwords["route"]+"@"+s.network.proxy(name, other, listens[j])))
		}
		n := s.add(t, "../../deploy/cluster.conf", "PINION_ROUTE_LISTEN="+listens[i], "PINION_ROUTES=["+strings.Join(routes, ",")+"]")
		// Servers tell each other this address. One that led anywhere would be a way around the proxies.
		n.command.Args = append(n.command.Args, "--cluster_advertise", freeAddress())
	}
	for _, n := range s.nodes {
		n.start()
	}
	return s
}
