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

	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/session"
)

var _ session.ChangeFeed = (*Store)(nil)

// A streamMark is a stream of the log at one moment. A stream that was made anew or restored
// gives out the same sequences again, but not at the same times.
type streamMark struct {
	created, lastTime int64
	last, messages    uint64
}

// A cursor has a mark for each part of the log.
const markFormat, markSeparator = "%d %d %d %d", ","

// Changes implements [session.ChangeFeed]. It reads only the messages that follow the cursor.
func (s *Store) Changes(ctx context.Context, cursor string) (session.Changes, error) {
	var (
		changes      session.Changes
		since, marks [shard.Parts]string
	)
	copy(since[:], strings.Split(cursor, markSeparator))
	parts, err := shard.EachPart(func(part int) (partChanges, error) { return s.changesOf(ctx, part, since[part]) })
	if err == nil {
		err = s.checkFormat(ctx)
	}
	if err != nil {
		return changes, err
	}
	removed := false
	for part, p := range parts {
		changes.Appended, changes.Unknown = append(changes.Appended, p.appended...), changes.Unknown || p.unknown
		marks[part], removed = p.mark, removed || p.removed
	}
	if changes.Cursor = strings.Join(marks[:], markSeparator); changes.Unknown || removed {
		changes.Lengths, err = s.lengths(ctx)
	}
	return changes, err
}

// partChanges are [session.Changes] within a part.
type partChanges struct {
	mark             string
	appended         []string
	unknown, removed bool
}

func (s *Store) changesOf(ctx context.Context, part int, since string) (p partChanges, _ error) {
	stream, err := s.conn.JS.Stream(ctx, wire.LogStream(part))
	if err != nil {
		return partChanges{unknown: true}, listingError(err)
	}
	info := stream.CachedInfo()
	now := streamMark{info.Created.UnixNano(), info.State.LastTime.UnixNano(), info.State.LastSeq, info.State.Msgs}
	if p.mark = fmt.Sprintf(markFormat, now.created, now.lastTime, now.last, now.messages); p.mark == since {
		return p, nil
	}
	var then streamMark
	_, err = fmt.Sscanf(since, markFormat, &then.created, &then.lastTime, &then.last, &then.messages)
	if p.unknown = err != nil || then.created != now.created || then.last == 0 || then.last > now.last; !p.unknown {
		tail, sound := s.tailAfter(ctx, part, then, now.last)
		p.appended, p.unknown = slices.Collect(maps.Keys(tail.sessions)), !sound
		p.removed = !tail.anchored || then.messages+tail.messages != now.messages
	}
	return p, nil
}

// lengths counts the records of every session. It fails rather than leave out a part, since files that no listed session needs are removed.
func (s *Store) lengths(ctx context.Context) (map[string]uint64, error) {
	var missing [shard.Parts]bool
	parts, err := shard.EachPart(func(part int) (map[string]uint64, error) {
		var info *jetstream.StreamInfo
		stream, err := s.conn.JS.Stream(ctx, wire.LogStream(part))
		if err == nil {
			info, err = stream.Info(ctx, jetstream.WithSubjectFilter(wire.LogSubjects))
		}
		if err != nil {
			missing[part] = true
			return nil, listingError(err)
		}
		return info.State.Subjects, nil
	})
	if err != nil {
		return nil, err
	}
	lengths := map[string]uint64{}
	for _, subjects := range parts {
		for subject, length := range subjects {
			if id, ok := wire.SessionOfLog(subject); ok {
				lengths[id] = length
			}
		}
	}
	if len(lengths) > 0 && slices.Contains(missing[:], true) {
		if err := s.conn.CheckParts(ctx); err != nil {
			return nil, listingError(err)
		}
	}
	return lengths, nil
}

// listingError is nil for a stream that no orchestrator has made yet.
func listingError(err error) error {
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil
	case errors.Is(err, nats.ErrNoResponders):
		return wire.ErrNoJetStream
	}
	return fmt.Errorf("list the sessions: %w", err)
}

// A streamTail describes the messages that follow a mark.
type streamTail struct {
	sessions map[string]bool
	messages uint64
	// anchored says that the mark's own message is still there.
	anchored bool
}

// tailAfter reads as far as end. It is not sound if it cannot get there, or if another message has the mark's place.
func (s *Store) tailAfter(ctx context.Context, part int, mark streamMark, end uint64) (tail streamTail, sound bool) {
	tail.sessions = map[string]bool{}
	for next := mark.last; next <= end; {
		batch, _ := s.conn.Following(ctx, wire.LogStream(part), wire.LogSubjects, next-1) // Whatever the cause, the caller then asks about every log.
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
				if id, ok := wire.SessionOfLog(msg.Subject); ok {
					tail.sessions[id] = true
				}
			}
		}
	}
	return tail, true
}
