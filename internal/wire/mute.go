package wire

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pinion/pinion/pkg/session"
)

// muteAfter is for how long a stream must ignore writes before a full disk is suspected.
const muteAfter = 3 * requestTimeout

// ErrMute says that a lone server is up but leaves a stream's writes unanswered, which
// is all that it ever says of a failed disk. The write may yet be stored.
var ErrMute = errors.New("NATS has stopped answering writes, as it does when its disk is full; free some disk space and restart the server")

// asFull makes a refusal of [ErrMute]. It is for writes that do no harm if they are stored after all.
func asFull(err error) error {
	if errors.Is(err, ErrMute) && !errors.Is(err, session.ErrFull) {
		return fmt.Errorf("%w (%w)", session.ErrFull, ErrMute)
	}
	return err
}

// mutes has the streams whose latest writes got no answer.
type mutes struct {
	nc *nats.Conn

	mu      sync.Mutex
	streams map[string]*mute
}

type mute struct {
	since, last time.Time
	reconnects  uint64
	// inDoubt has the subjects of those writes. Their repeats show when the stream is back.
	inDoubt map[string]bool
}

// streamKey returns as much of a subject as tells streams apart here.
func streamKey(subject string) string {
	key, rest, _ := strings.Cut(strings.TrimPrefix(subject, "agent."), ".")
	next, session, _ := strings.Cut(rest, ".")
	switch key {
	case "log":
		return LogStreamOf(session)
	case "claims":
		return key + next
	}
	return key
}

// current must be called with the lock. It forgets a stream that nobody
// has tried lately, or whose server may have been restarted.
func (m *mutes) current(subject string) *mute {
	stream := m.streams[streamKey(subject)]
	if stream == nil || time.Since(stream.last) > muteAfter || stream.reconnects != m.nc.Stats().Reconnects {
		return nil
	}
	return stream
}

// refuses reports whether a write should not even be sent, so that its refusal is certain.
func (m *mutes) refuses(subject string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	stream := m.current(subject)
	return stream != nil && stream.last.Sub(stream.since) >= muteAfter && !stream.inDoubt[subject]
}

// record takes the outcome of a write, and reports whether its stream is now mute.
func (m *mutes) record(subject string, began time.Time, ignored bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !ignored {
		delete(m.streams, streamKey(subject))
		return false
	}
	stream := m.current(subject)
	if stream == nil {
		stream = &mute{since: began, reconnects: m.nc.Stats().Reconnects, inDoubt: map[string]bool{}}
		m.streams[streamKey(subject)] = stream
	}
	stream.last, stream.inDoubt[subject] = time.Now(), true
	return stream.last.Sub(stream.since) >= muteAfter
}
