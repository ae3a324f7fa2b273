// Package sse writes server-sent events, and other responses whose readers may stall.
package sse

import (
	"io"
	"net/http"
	"slices"
	"sync"
	"time"
)

// piece is how many bytes a reader has to take within the limit, so that a slow one is not mistaken for a stalled one.
const piece = 64 << 10

// Impatient returns a writer that fails if w's reader takes nothing for as long as limit.
func Impatient(w http.ResponseWriter, limit time.Duration) io.Writer { return impatient{w, limit} }

type impatient struct {
	w     http.ResponseWriter
	limit time.Duration
}

func (i impatient) Write(data []byte) (written int, _ error) {
	for part := range slices.Chunk(data, piece) {
		_ = http.NewResponseController(i.w).SetWriteDeadline(time.Now().Add(i.limit)) // If the connection is closed, the write says so.
		n, err := i.w.Write(part)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// A Stream sends each write at once, and a comment when there has been none for a while. It holds nothing back.
type Stream struct {
	keepAlive time.Duration

	mu   sync.Mutex
	idle *time.Timer
	// out.w is nil once the stream is closed.
	out impatient
}

// Open makes a response a stream of events, which its handler must close. The headers go out with the first write.
func Open(w http.ResponseWriter, keepAlive, stallLimit time.Duration) *Stream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no") // Or nginx holds the events back.
	s := &Stream{keepAlive: keepAlive, out: impatient{w, stallLimit}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = time.AfterFunc(keepAlive, func() { _, _ = s.Write([]byte(": alive\n\n")) })
	return s
}

// Write must be given whole events.
func (s *Stream) Write(events []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out.w == nil {
		return 0, io.ErrClosedPipe
	}
	defer s.idle.Reset(s.keepAlive)
	n, err := s.out.Write(events)
	if err == nil {
		err = http.NewResponseController(s.out.w).Flush()
	}
	return n, err
}

// Close ends the comments.
func (s *Stream) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.out.w = nil
	s.idle.Stop()
}
