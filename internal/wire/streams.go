package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/shard"
)

// RegistersBucket has the sessions' checkpoints.
const RegistersBucket = "PINION_REGISTERS"

// LogStream names a part of the log.
func LogStream(part int) string { return "PINION_LOG_" + strconv.Itoa(part) }

// isLogStream passes over an operator's streams with like names, such as a mirror.
func isLogStream(name string) bool {
	for part := range shard.Parts {
		if name == LogStream(part) {
			return true
		}
	}
	return false
}

// LogStreamOf names the stream with a session's commits.
func LogStreamOf(session string) string { return LogStream(shard.PartOf(session)) }

func claimsStream(part int) string { return "PINION_CLAIMS_" + strconv.Itoa(part) }

// ClaimsStreamOf names the stream with a session's claims.
func ClaimsStreamOf(session string) string { return claimsStream(shard.PartOf(session)) }

const (
	wakesStream   = "PINION_WAKES"
	callsStream   = "PINION_TOOLS"
	timersStream  = "PINION_TIMERS"
	limitsStream  = "PINION_LIMITS"
	readersStream = "PINION_READERS"
	usersStream   = "PINION_USERS"
	waitsStream   = "PINION_WAITS"

	// maxQueued bounds the sessions that wait for an owner, the timers, the notices, and the parked results of each kind.
	maxQueued = 1_000_000
	// A call stays queued for callLife. Its owner sends it again for as long as it is wanted.
	callLife     = 30 * time.Second
	maxCallBytes = 128 << 20
	// tableLife outlasts all that a table of limits says.
	tableLife = time.Hour
	// A record of a user that nothing has changed for userLife is about a day that is over, or runs that are.
	userLife = 7 * 24 * time.Hour
	// noDuplicates is the shortest window that a server takes. It reads that window again at every start.
	noDuplicates = 100 * time.Millisecond
	// setUpTimeout allows for an election.
	setUpTimeout = 10 * time.Second
)

// ErrNoJetStream says that the server has JetStream turned off.
var ErrNoJetStream = errors.New("this NATS server or account has no JetStream; start the server with -js")

// ErrLayout says that the streams cannot be used until an operator has seen to them.
var ErrLayout = errors.New("the streams are not as Pinion needs them")

// vitalStreams are those that break a promise if they drop a message early.
func vitalStreams() []jetstream.StreamConfig {
	var logs, claims [shard.Parts]jetstream.StreamConfig
	for part := range shard.Parts {
		logs[part] = jetstream.StreamConfig{Name: LogStream(part), AllowDirect: true, Metadata: map[string]string{formatKey: strconv.Itoa(storeFormat)}}
		claims[part] = jetstream.StreamConfig{Name: claimsStream(part), Subjects: []string{claimsPrefix(part) + "*.*"}, MaxAge: effect.ClaimLife}
	}
	for n := range shard.Count {
		log := &logs[shard.Part(n)]
		log.Subjects = append(log.Subjects, shardSubject(n, "*"))
	}
	return slices.Concat(logs[:], claims[:], []jetstream.StreamConfig{
		{Name: blobs.stream, Subjects: []string{blobs.prefix + ".>"}},
		{Name: filesStream, Subjects: []string{chunksPrefix + ">", metasPrefix + ">"}, AllowDirect: true},
	})
}

func streams() []jetstream.StreamConfig {
	all := append(vitalStreams(), []jetstream.StreamConfig{
		{ // A bucket, as nats.go makes one, but without its window for duplicates.
			Name: "KV_" + RegistersBucket, Subjects: []string{"$KV." + RegistersBucket + ".>"},
			MaxMsgsPerSubject: 1, AllowRollup: true, DenyDelete: true, AllowDirect: true,
		},
		{
			Name: wakesStream, Subjects: []string{wakeSubject("*")}, Retention: jetstream.WorkQueuePolicy,
			MaxMsgsPerSubject: 1, MaxMsgs: maxQueued,
			// Epochs are wakes' sequences, so they must go on rising even if this stream is made anew.
			FirstSeq: uint64(time.Now().UnixMicro()),
		},
		{
			Name: callsStream, Subjects: []string{callSubject("*", "*")}, Retention: jetstream.WorkQueuePolicy,
			Storage: jetstream.MemoryStorage, MaxAge: callLife, Duplicates: callLife, MaxBytes: maxCallBytes,
		},
		{Name: timersStream, Subjects: []string{"agent.timers.>"}, Retention: jetstream.WorkQueuePolicy, MaxMsgs: maxQueued},
		{
			Name: limitsStream, Subjects: []string{tableSubject("*")}, Storage: jetstream.MemoryStorage,
			MaxMsgsPerSubject: 1, MaxAge: tableLife,
			// Gateways keep the table with the highest sequence, and outlive this stream.
			FirstSeq: uint64(time.Now().UnixMicro()),
		},
		{Name: readersStream, Subjects: []string{rosterSubject("*")}, MaxMsgsPerSubject: 1},
		{Name: usersStream, Subjects: []string{userSubject("*.*")}, MaxMsgsPerSubject: 1, MaxAge: userLife},
		{Name: waitsStream, Subjects: []string{noticePrefix + ">"}, MaxMsgs: maxQueued},
	}...)
	for _, kind := range []effect.Kind{effect.Tool, effect.Model} {
		parcels := ShelfOf(kind)
		all = append(all,
			jetstream.StreamConfig{Name: parcels.stream, Subjects: []string{parcels.prefix + ".>"}, MaxAge: parcelLife},
			jetstream.StreamConfig{
				Name: parkedStream(kind), Subjects: []string{parkedSubject(kind, effect.Ref{Session: "*", ID: "*"})},
				Retention: jetstream.WorkQueuePolicy, MaxMsgs: maxQueued, MaxAge: effect.ClaimLife,
			})
	}
	for i := range all {
		all[i].Discard = jetstream.DiscardNew
		all[i].Duplicates = max(all[i].Duplicates, noDuplicates)
	}
	return all
}

// CheckParts fails with [ErrLayout] if a part of the log is missing. Call it once another part is known
// to have commits: all are made before the first, so this one has been lost, or forgotten in a restore.
func (c *Conn) CheckParts(ctx context.Context) error {
	for part := range shard.Parts {
		if _, err := c.JS.Stream(ctx, LogStream(part)); errors.Is(err, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("%w: the log has sessions but lacks its stream %s; restore that too", ErrLayout, LogStream(part))
		} else if err != nil {
			return fmt.Errorf("look for stream %s: %w", LogStream(part), err)
		}
	}
	return nil
}

// SetUp creates the streams that are missing, but no part of a log that has sessions. It leaves the others
// as an operator has tuned them, except that it adds replicas to those with too few.
// Zero replicas means three in a cluster, and otherwise one.
func (c *Conn) SetUp(ctx context.Context, replicas int) error {
	ctx, cancel := context.WithTimeout(ctx, setUpTimeout)
	defer cancel()
	// A lost connection has no cluster name either, and must not be taken for a lone server.
	cluster := c.NC.ConnectedClusterName()
	if !c.NC.IsConnected() {
		return ErrUnreachable
	}
	if cluster == "" {
		replicas = cmp.Or(replicas, 1)
	} else {
		// The servers that are up are not counted, or a cluster that is still starting
		// would get streams that are down whenever one server is.
		replicas = cmp.Or(replicas, 3)
		// A cluster without a leader drops requests, and the next would wait for all of setUpTimeout.
		if _, err := c.Request(ctx, "$JS.API.INFO", nil); err != nil && !errors.Is(err, nats.ErrNoResponders) {
			return fmt.Errorf("find the cluster's leader: %w", err)
		}
	}
	existing := map[string]*jetstream.StreamConfig{}
	list, parts, hasSessions := c.JS.ListStreams(ctx), 0, false
	for info := range list.Info() {
		existing[info.Config.Name] = &info.Config
		if isLogStream(info.Config.Name) {
			parts, hasSessions = parts+1, hasSessions || info.State.Msgs > 0
		}
	}
	if err := list.Err(); errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return ErrNoJetStream
	} else if err != nil {
		return fmt.Errorf("list the streams: %w", err)
	}
	if log := existing[LogStream(0)]; log != nil {
		if err := checkFormat(log); err != nil {
			return err
		}
	}
	// The list leaves out a stream that does not answer, so it proves nothing missing.
	if hasSessions && parts < shard.Parts {
		if err := c.CheckParts(ctx); err != nil {
			return err
		}
	}

	var group errgroup.Group
	for _, config := range streams() {
		if config.Replicas = replicas; config.Name == wakesStream && hasSessions {
			config.Metadata = map[string]string{lostKey: "true"}
		}
		group.Go(func() (err error) {
			if tuned := existing[config.Name]; tuned == nil {
				_, err = c.JS.CreateStream(ctx, config)
			} else if tuned.Replicas < replicas {
				tuned.Replicas = replicas
				_, err = c.JS.UpdateStream(ctx, *tuned)
			}
			if refusal, refused := errors.AsType[*jetstream.APIError](err); refused && refusal.ErrorCode == codeSubjectsTaken {
				if other, _ := c.JS.StreamNameBySubject(ctx, config.Subjects[0]); other != "" && other != config.Name {
					return fmt.Errorf("%w: stream %s has the subjects of %s; use another account or data folder", ErrLayout, other, config.Name)
				}
			}
			// Another orchestrator may have been quicker.
			if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
				return fmt.Errorf("set up stream %s with %d replicas: %w", config.Name, replicas, err)
			}
			return nil
		})
	}
	return group.Wait()
}
