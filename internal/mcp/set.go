// Package mcp serves the tools of Model Context Protocol servers as [tool.Tool] values.
//
// The caller must:
//
//  1. [Load] a file, which reports mistakes before anything starts,
//  2. [Start] its servers, and serve [Set.Tools],
//  3. register [Set.OnChange], to hear of tools that come and go,
//  4. [Set.Close] after the last call has returned.
//
// No call is ever sent twice here. Whether a lost one runs again is for its
// session's owner to decide, by the tool's replay policy.
//
// On Unix the program starts itself again to supervise each server's processes.
// This package's init recognises that start and never returns from it.
package mcp

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/pinion/pinion/pkg/tool"
)

// defaultWait is the default of [Options.Wait].
const defaultWait = 20 * time.Second

// Options are the host's part of the settings.
type Options struct {
	// Taken are the names of the host's own tools, which no server's tool will get.
	Taken []string
	// Wait is how long Start, or a call, waits for a server that is starting.
	Wait time.Duration
	// Log defaults to [slog.Default].
	Log *slog.Logger
}

// A Set is the servers of one file, kept running.
type Set struct {
	opts    Options
	servers []*server
	// life ends when the set is closed.
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	// telling keeps changes in order. It is held while onChange runs, and mu is not.
	telling  sync.Mutex
	onChange func([]tool.Tool)
	byServer map[*server][]tool.Tool

	mu    sync.Mutex
	tools []tool.Tool
}

// Start starts all servers at once, and returns when each has listed its tools or failed,
// when the wait is over, or when ctx ends. Those that are not up are logged and tried
// again until Close, whatever becomes of ctx.
func Start(ctx context.Context, cfg *Config, opts Options) *Set {
	opts.Wait, opts.Log, opts.Taken = cmp.Or(opts.Wait, defaultWait), cmp.Or(opts.Log, slog.Default()), slices.Clone(opts.Taken)
	set := &Set{opts: opts, byServer: map[*server][]tool.Tool{}}
	set.life, set.stop = context.WithCancel(context.Background())
	var tried []<-chan struct{}
	for _, c := range cfg.servers {
		s := newServer(set, c)
		set.servers, tried = append(set.servers, s), append(tried, s.tried)
	}
	for _, s := range set.servers {
		set.running.Go(s.run)
	}
	wait, cancel := context.WithTimeout(ctx, opts.Wait)
	defer cancel()
	for i, s := range set.servers {
		select {
		case <-tried[i]:
		case <-wait.Done():
		}
		if !isClosed(tried[i]) && ctx.Err() == nil {
			s.log.Warn("MCP server is slow to start; its tools will join when it is up", "waited", opts.Wait)
		}
	}
	return set
}

// Tools returns the tools as they are now, in a stable order. Those of a server
// that has gone down stay, so that a restart changes no prompt.
func (set *Set) Tools() []tool.Tool {
	set.mu.Lock()
	defer set.mu.Unlock()
	return slices.Clone(set.tools)
}

// Complete reports whether every server has listed its tools.
func (set *Set) Complete() bool {
	set.telling.Lock()
	defer set.telling.Unlock()
	return len(set.byServer) == len(set.servers)
}

// OnChange calls f with all the tools, at once and then whenever they differ, so no change
// since an earlier [Set.Tools] is lost. Calls come one at a time, and none after Close has
// returned. f replaces any earlier function, and must call neither OnChange nor Close.
func (set *Set) OnChange(f func([]tool.Tool)) {
	set.telling.Lock()
	defer set.telling.Unlock()
	set.onChange = f
	f(set.Tools())
}

// Close fails the calls that are still running, and returns when the servers' processes are dead.
func (set *Set) Close() {
	set.stop()
	set.running.Wait()
}

// publish replaces the tools of one server.
func (set *Set) publish(from *server, tools []tool.Tool) {
	set.telling.Lock()
	defer set.telling.Unlock()
	if before := set.byServer[from]; slices.EqualFunc(before, tools, func(a, b tool.Tool) bool { return a.Equal(&b.Spec) }) {
		set.byServer[from] = before // An empty list counts as one.
		return
	}
	set.byServer[from] = tools

	var all []tool.Tool
	named := map[string]bool{}
	for _, name := range set.opts.Taken {
		named[name] = true
	}
	for _, s := range set.servers {
		for _, t := range set.byServer[s] {
			// It takes a name that spells another's hash.
			if named[t.Name] {
				s.log.Warn("MCP tool left out", "tool", t.Name, "error", "another tool has its name")
				continue
			}
			named[t.Name], all = true, append(all, t)
		}
	}
	set.mu.Lock()
	set.tools = all
	set.mu.Unlock()
	if set.onChange != nil {
		set.onChange(slices.Clone(all))
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// nudge signals on a channel with room for one, unless a signal is waiting already.
func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
