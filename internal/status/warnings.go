package status

import (
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/wire"
)

// nearlyFull is the share of a limit from which it is worth a warning.
const nearlyFull = 0.8

func (r *Report) warn(format string, args ...any) {
	if sentence := fmt.Sprintf(format, args...); !slices.Contains(r.Warnings, sentence) {
		r.Warnings = append(r.Warnings, sentence)
	}
}

func (r *Report) checkRoom(what string, used uint64, limit int64) {
	if share := float64(used) / float64(limit); limit > 0 && share >= nearlyFull {
		r.warn("%s is %.0f%% full, and then takes no more; raise its limit, or delete sessions.", what, 100*share)
	}
}

func (r *Report) checkServers() {
	var unchecked []string
	for _, s := range r.Servers {
		if s.State != "up" {
			r.warn("Server %s is %s, so the loss of another may stop all writes; see its log.", s.Name, s.State)
		}
		if s.SyncsAlways == nil {
			unchecked = append(unchecked, s.Name)
		} else if !*s.SyncsAlways {
			r.warn("Server %s acknowledges a write before it is on disk, so a power cut can lose commands and run a call twice; set sync_interval: always.", s.Name)
		}
	}
	if len(unchecked) > 0 {
		r.NotChecked = append(r.NotChecked, fmt.Sprintf(
			"sync_interval of %s, which a client cannot see; give --monitor URL or --system-nats URL.", strings.Join(unchecked, ", ")))
	}
}

func (r *Report) checkStore(s *Server, js *server.JetStreamVarz) {
	// A server adds the last name to what it is given, and without anything takes nats in the temporary folder.
	if dir := js.Config.StoreDir; path.Dir(dir) == "/tmp/nats" {
		r.warn("Server %s keeps its store in %s, which a reboot may empty; start it with -sd DIR.", s.Name, dir)
	}
	if js.Stats != nil {
		r.checkRoom("The store of server "+s.Name, js.Stats.Store, js.Config.MaxStore)
	}
}

// inProcess reports whether nc leads to a server of this process, and so has no address.
func inProcess(nc *nats.Conn) bool { return nc.ConnectedAddr() == "pipe" }

func (r *Report) checkConnection(nc *nats.Conn) {
	if !nc.AuthRequired() {
		r.warn("NATS admits anyone who can reach it, and they can run commands on the workers; give it users, as deploy/nats.conf does.")
	}
	address, _ := netip.ParseAddrPort(nc.ConnectedAddr()) // One that cannot be read is no loopback.
	if _, err := nc.TLSConnectionState(); err != nil && !inProcess(nc) && !address.Addr().IsLoopback() {
		r.warn("This connection has no TLS, so passwords and transcripts cross the network in the clear; add a tls block to the servers.")
	}
}

func (r *Report) checkStreams(survey *wire.Survey, clustered bool, opts *Options) {
	r.checkRoom("The account's storage", r.Stored, r.Limit)
	var missing, few []string
	for _, s := range survey.Streams {
		if s.Info == nil {
			missing = append(missing, s.Wanted.Name)
			continue
		}
		config := &s.Info.Config
		if clustered && config.Replicas < 3 {
			few = append(few, config.Name)
		}
		r.checkRoom("Stream "+config.Name, s.Info.State.Bytes, config.MaxBytes)
		r.checkRoom("Stream "+config.Name, s.Info.State.Msgs, config.MaxMsgs)
		if way := wayToLose(config, &s.Wanted); s.Vital && way != "" {
			r.warn("Stream %s %s, so a session can be damaged or a call run twice; undo that with: nats stream edit %[1]s", config.Name, way)
		}
	}
	if len(few) > 0 {
		r.warn("Fewer than three servers have %s, so the loss of one stops work; start an orchestrator with --replicas 3.", strings.Join(few, ", "))
	}
	if len(missing) > 0 && !opts.Embedded {
		r.warn("The deployment lacks %s; restore what has been lost, or start an orchestrator, which creates what is new.", strings.Join(missing, ", "))
	}
}

// wayToLose says how a stream can drop a message that Pinion counts on, if it can.
func wayToLose(config, wanted *jetstream.StreamConfig) string {
	switch {
	case config.Storage != jetstream.FileStorage:
		return "is kept in memory"
	case config.PersistMode == jetstream.AsyncPersistMode:
		return "is written to disk asynchronously"
	case config.Retention != jetstream.LimitsPolicy:
		return "drops what has been consumed"
	case config.MaxAge > 0 && (wanted.MaxAge == 0 || config.MaxAge < wanted.MaxAge):
		return "drops messages after " + config.MaxAge.String()
	case config.Discard == jetstream.DiscardOld && (config.MaxBytes > 0 || config.MaxMsgs > 0), config.MaxMsgsPerSubject > 0 && !config.DiscardNewPerSubject:
		return "drops old messages to make room"
	}
	return ""
}
