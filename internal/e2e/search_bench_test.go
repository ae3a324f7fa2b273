//go:build linux

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
)

const (
	storedSessions = 10_000
	newSessions    = 1_000
)

// prose returns words from a vocabulary of 50,000, as unevenly used as those of a language. "the" is in every text.
func prose(seed string, words int) string {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(seed))
	zipf := rand.NewZipf(rand.New(rand.NewPCG(hash.Sum64(), 0)), 1.1, 2, 50_000)
	text := []string{"the"}
	for range words - 1 {
		text = append(text, strconv.FormatUint((zipf.Uint64()+1)*2654435761%(1<<30), 36))
	}
	return strings.Join(text, " ")
}

// readsAndAnswers reads one of a hundred files, and then answers at some length.
func readsAndAnswers(_ context.Context, req llm.Request, emit func(llm.Delta)) (llm.Message, error) {
	prompt := textOf(req.Messages, llm.RoleUser)[0]
	reply := llmtest.Say(prose(prompt, 100))
	if results(req.Messages) == "" {
		reply = llmtest.Reply(llm.Text(prose(prompt+"?", 15)), llm.ToolCall("c", "read", `{"path":"file`+prompt[len(prompt)-2:]+`"}`))
	}
	llmtest.Stream(reply, emit)
	return reply, nil
}

func (s *site) runSessions(from, to int) {
	c := client.New(testbed.Dial(s.t, s.url))
	var group errgroup.Group
	group.SetLimit(32)
	for i := from; i < to; i++ {
		group.Go(func() error {
			id := fmt.Sprintf("s%05d", i)
			settings := client.Settings{Model: modelName, System: new(prose("system", 35))}
			_, err := c.Session(id).Prompt(s.t.Context(), prose(id, 30)+" ticket-"+id, settings)
			return err
		})
	}
	must(s.t, group.Wait())
}

// A timing is in milliseconds: from a process's start to its exit, and of the processor time that it used.
type timing struct{ wall, cpu float64 }

// timed runs a command that must print so many lines.
func (s *site) timed(lines int, args ...string) timing {
	c := s.command(args...)
	var out bytes.Buffer
	process := exec.Command(c.Path, c.Args...)
	process.Env, process.Stdout = c.Env, &out
	began := time.Now()
	must(s.t, process.Run())
	took := time.Since(began)
	equal(s.t, "the lines of "+strings.Join(args, " "), bytes.Count(out.Bytes(), []byte("\n")), lines)
	used := process.ProcessState.UserTime() + process.ProcessState.SystemTime()
	return timing{took.Seconds() * 1000, used.Seconds() * 1000}
}

// BenchmarkFinding times whole commands on 10,000 sessions that a fleet has really run.
func BenchmarkFinding(b *testing.B) {
	begin(b)
	s, cache := remote(b, llm.ModelFunc(readsAndAnswers)), b.TempDir()
	s.env = append(s.env, "XDG_CACHE_HOME="+cache, "HOME="+b.TempDir())
	for i := range 100 {
		s.write(fmt.Sprintf("file%02d", i), prose(strconv.Itoa(i), 150))
	}
	started := s.launch("nats-server", "orchestrator", "llmgateway", "toolworker")
	stop := func(names ...string) {
		for _, name := range names {
			started[name].Signal(syscall.SIGTERM)
			started[name].Wait()
		}
	}
	once := func(name string, t timing) { fmt.Printf("%s: %.0f ms, %.0f cpu-ms\n", name, t.wall, t.cpu) }

	s.runSessions(0, storedSessions-newSessions)
	s.timed(2, "sessions", "--limit", "1")
	s.runSessions(storedSessions-newSessions, storedSessions)
	stop("orchestrator", "llmgateway", "toolworker")
	once("server: after 1,000 new sessions", s.timed(storedSessions+1, "sessions"))
	must(b, os.RemoveAll(cache))
	once("server: rebuild", s.timed(storedSessions+1, "sessions"))
	b.Run("server", s.benchmarkWarmIndex)

	stop("nats-server")
	s.url = ""
	once("embedded: rebuild", s.timed(storedSessions+1, "sessions"))
	b.Run("embedded", s.benchmarkWarmIndex)
	info, err := os.Stat(filepath.Join(s.data, "index.db"))
	must(b, err)
	fmt.Printf("the index has %d MB\n", info.Size()/1e6)
	s.pinion(0, "follow-up", "s00001", "more")
	once("embedded: after one change", s.timed(storedSessions+1, "sessions"))
	once("embedded: delete", s.timed(0, "delete", "s00002"))
	once("embedded: after a deletion", s.timed(storedSessions, "sessions"))
}

func (s *site) benchmarkWarmIndex(b *testing.B) {
	for _, c := range []struct {
		name  string
		lines int
		args  []string
	}{
		{"show", 5, []string{"show", "--json", "s00001"}}, // What any command costs that reads a session.
		{"sessions", storedSessions + 1, []string{"sessions"}},
		{"sessions-json", storedSessions, []string{"sessions", "--json"}},
		{"sessions-limit", 21, []string{"sessions", "--limit", "20"}},
		{"search-rare", 2, []string{"search", "ticket-s00021"}},
		{"search-common", 51, []string{"search", "the"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			var (
				times []float64
				cpu   float64
			)
			for b.Loop() {
				took := s.timed(c.lines, c.args...)
				times, cpu = append(times, took.wall), cpu+took.cpu
			}
			slices.Sort(times)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times[len(times)/2], "median-ms")
			b.ReportMetric(times[len(times)-1], "worst-ms")
			b.ReportMetric(cpu/float64(len(times)), "cpu-ms")
		})
	}
}
