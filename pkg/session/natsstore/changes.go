package natsstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/session"
)

var _ session.ChangeFeed = (*Store)(nil)

// A streamMark is the log stream at one moment. A stream that was made anew or restored
// gives out the same sequences again, but not at the same times.
type streamMark struct {
	created, lastTime int64
	last, messages    uint64
}

const markFormat = "%d %d %d %d"

// Changes implements [session.ChangeFeed]. It reads only the messages that follow the cursor.
func (s *Store) Changes(ctx context.Context, cursor string) (session.Changes, error) {
	changes, err := s.changes(ctx, cursor)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return session.Changes{Unknown: true, Lengths: map[string]uint64{}}, nil
	case errors.Is(err, nats.ErrNoResponders):
		return changes, wire.ErrNoJetStream
	case err != nil:
		return changes, fmt.Errorf("list the sessions: %w", err)
	}
	return changes, nil
}

func (s *Store) changes(ctx context.Context, cursor string) (changes session.Changes, err error) {
	stream, err := s.conn.JS.Stream(ctx, wire.LogStream)
	if err != nil {
		return changes, err
	}
	if err := s.checkFormat(ctx); err != nil {
		return changes, err
	}
	info := stream.CachedInfo()
	now := streamMark{info.Created.UnixNano(), info.State.LastTime.UnixNano(), info.State.LastSeq, info.State.Msgs}
	if changes.Cursor = fmt.Sprintf(markFormat, now.created, now.lastTime, now.last, now.messages); changes.Cursor == cursor {
		return changes, nil
	}
	var then streamMark
	_, err = fmt.Sscanf(cursor, markFormat, &then.created, &then.lastTime, &then.last, &then.messages)
	if changes.Unknown = err != nil || then.created != now.created || then.last == 0 || then.last > now.last; !changes.Unknown {
		tail, sound := s.tailAfter(ctx, then, now.last)
		changes.Appended, changes.Unknown = slices.Collect(maps.Keys(tail.sessions)), !sound
		if sound && tail.anchored && then.messages+tail.messages == now.messages {
			return changes, nil
		}
	}
	if info, err = stream.Info(ctx, jetstream.WithSubjectFilter(wire.LogSubjects)); err != nil {
		return changes, err
	}
	changes.Lengths = make(map[string]uint64, len(info.State.Subjects))
	for subject, length := range info.State.Subjects {
		if id, ok := sessionOfSubject(subject); ok {
			changes.Lengths[id] = length
		}
	}
	return changes, nil
}

func sessionOfSubject(subject string) (id string, ok bool) {
	id = subject[strings.LastIndexByte(subject, '.')+1:]
	return id, subject == wire.LogSubject(id) && session.CheckName("session", id) == nil
}

// A streamTail describes the messages that follow a mark.
type streamTail struct {
	sessions map[string]bool
	messages uint64
	// anchored says that the mark's own message is still there.
	anchored bool
}

// tailAfter reads as far as end. It is not sound if it cannot get there, or if another message has the mark's place.
func (s *Store) tailAfter(ctx context.Context, mark streamMark, end uint64) (tail streamTail, sound bool) {
	tail.sessions = map[string]bool{}
	for next := mark.last; next <= end; {
		batch, _ := s.conn.Following(ctx, wire.LogSubjects, next-1) // Whatever the cause, the caller then asks about every log.
		if len(batch) == 0 {
			return tail, false
		}
		for _, msg := range batch {
			switch next = msg.Sequence + 1; {
			case msg.Sequence == mark.last:
				if tail.anchored = msg.Time.UnixNano() == mark.lastTime; !tail.anchored {
					return tail, false
				}
			case msg.Sequence <= end:
				tail.messages++
				if id, ok := sessionOfSubject(msg.Subject); ok {
					tail.sessions[id] = true
				}
			}
		}
	}
	return tail, true
}
