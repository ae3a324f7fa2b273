package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/codec"
	"github.com/pinion/pinion/internal/effect"
)

const (
	// maxOverwritten is the longest log whose bytes are overwritten. For each message
	// the server writes a whole block of its stream again, and takes no other write meanwhile.
	maxOverwritten = 500
	// removeTimeout allows for a purge that reads every block of a stream.
	removeTimeout = time.Minute
)

// TrimLog removes a session's commits before the sequence first, and the blobs that no other commit names.
func (c *Conn) TrimLog(ctx context.Context, session string, first uint64) error {
	var doomed []uint64
	err := c.each(ctx, LogStreamOf(session), LogSubject(session), func(m *addressed) bool {
		if m.Sequence < first {
			doomed = append(doomed, m.Sequence)
		}
		return m.Sequence < first && len(doomed) <= maxOverwritten
	})
	switch {
	case err != nil:
	case len(doomed) > maxOverwritten:
		err = c.purge(ctx, LogStreamOf(session), LogSubject(session), first)
	default:
		// From the end, so that a reader never finds a log that lacks its beginning.
		slices.Reverse(doomed)
		err = c.overwrite(ctx, LogStreamOf(session), doomed)
	}
	if err != nil {
		return err
	}
	return c.sweepBlobs(ctx, session)
}

func (c *Conn) sweepBlobs(ctx context.Context, session string) error {
	shelf, chunks := BlobsOf(session), map[string][]uint64{}
	err := c.each(ctx, shelf.stream, shelf.prefix+".*.*", func(m *addressed) bool {
		name, _, _ := strings.Cut(strings.TrimPrefix(m.Subject, shelf.prefix+"."), ".")
		chunks[name] = append(chunks[name], m.Sequence)
		return true
	})
	if err != nil || len(chunks) == 0 {
		return err
	}
	err = c.each(ctx, LogStreamOf(session), LogSubject(session), func(m *addressed) bool {
		var s stub
		if IsStub(m.Data) && codec.Unmarshal(m.Data, &s) == nil {
			delete(chunks, s.Parcel.Name)
		}
		return true
	})
	for _, sequences := range chunks {
		// The last chunk stands for a whole payload, so it goes first.
		if slices.Reverse(sequences); err == nil {
			err = c.overwrite(ctx, shelf.stream, sequences)
		}
	}
	return err
}

// DropPending removes what is on its way to or from a session: queued calls, parked results, large messages and timers.
// Claims stay, since they hold no content and keep a call from starting twice.
func (c *Conn) DropPending(ctx context.Context, session string) error {
	for _, kind := range []effect.Kind{effect.Tool, effect.Model} {
		for stream, subjects := range map[string]string{
			parkedStream(kind):   parkedSubject(kind, effect.Ref{Session: session, ID: "*"}),
			ShelfOf(kind).stream: ShelfOf(kind).prefix + "." + session + ".*.*",
		} {
			var sequences []uint64
			err := c.each(ctx, stream, subjects, func(m *addressed) bool {
				sequences = append(sequences, m.Sequence)
				return true
			})
			if slices.Reverse(sequences); err == nil {
				err = c.overwrite(ctx, stream, sequences)
			}
			if err != nil {
				return err
			}
		}
	}
	if err := c.dropCalls(ctx, session); err != nil {
		return err
	}
	return c.purge(ctx, timersStream, timerSubject(session, "*"), 0)
}

// dropCalls removes those that were aborted while no worker was free. Only a call's message id names its session.
func (c *Conn) dropCalls(ctx context.Context, session string) error {
	var sequences []uint64
	header := []byte("\r\n" + jetstream.MsgIDHeader + ": " + session + ".")
	err := c.each(ctx, callsStream, callSubject("*", "*"), func(m *addressed) bool {
		if bytes.Contains(m.Header, header) {
			sequences = append(sequences, m.Sequence)
		}
		return true
	})
	if err != nil && !errors.Is(err, ErrNoStream) { // It is in memory, so a restarted server has none.
		return err
	}
	return c.overwrite(ctx, callsStream, sequences)
}

// each gives visit the messages on some subjects, for as long as it wants more.
func (c *Conn) each(ctx context.Context, stream, subjects string, visit func(*addressed) (more bool)) error {
	for after := uint64(0); ; {
		m, err := askLeader[addressed](ctx, c, stream, nextQuery(subjects, after))
		if m == nil || !visit(m) {
			return err
		}
		after = m.Sequence
	}
}

type addressed struct {
	Stored
	Subject string `json:"subject"`
	Header  []byte `json:"hdrs"`
}

// overwrite removes messages, and their bytes from the server's files.
func (c *Conn) overwrite(ctx context.Context, name string, sequences []uint64) error {
	if len(sequences) == 0 {
		return nil
	}
	stream, err := c.JS.Stream(ctx, name)
	if err != nil {
		return fmt.Errorf("open stream %s: %w", name, err)
	}
	for _, sequence := range sequences {
		try, cancel := context.WithTimeout(ctx, removeTimeout)
		err := stream.SecureDeleteMsg(try, sequence)
		if cancel(); err == nil {
			continue
		}
		// A queue's reader, or another trim, may have been quicker.
		if m, readErr := askLeader[Stored](ctx, c, name, map[string]any{"seq": sequence}); m != nil || readErr != nil {
			return fmt.Errorf("remove message %d from stream %s: %w", sequence, name, err)
		}
	}
	return nil
}

// purge removes the messages before a sequence, or all if that is zero. Their bytes stay until the server compacts its files.
func (c *Conn) purge(ctx context.Context, name, subjects string, before uint64) error {
	ctx, cancel := context.WithTimeout(ctx, removeTimeout)
	defer cancel()
	stream, err := c.JS.Stream(ctx, name)
	if err == nil {
		err = stream.Purge(ctx, jetstream.WithPurgeSubject(subjects), jetstream.WithPurgeSequence(before))
	}
	if err != nil {
		return fmt.Errorf("purge %s from stream %s: %w", subjects, name, err)
	}
	return nil
}
