// Package summary decides what a compaction keeps, and words what a model is asked
// and told about the rest. It does no I/O: package harness makes the requests.
package summary

import "cmp"

const (
	defaultReserve = 16_384
	defaultKeep    = 20_000
	// assumedWindow sizes the requests for a summary when the real window is unknown.
	assumedWindow = 128_000
	// maxOutput is within the output limit of nearly every model.
	maxOutput = 8192
)

// Limits are in tokens.
type Limits struct {
	// Window is zero if it is unknown.
	Window, Reserve, Keep int64
}

// filled returns l with defaults that suit its window. Whatever l asks for, a
// context that has just been compacted leaves room to go on.
func (l Limits) filled() Limits {
	l.Window = cmp.Or(l.Window, assumedWindow)
	l.Reserve = min(cmp.Or(l.Reserve, min(defaultReserve, l.Window/4)), l.Window*3/4)
	l.Keep = min(cmp.Or(l.Keep, min(defaultKeep, l.Window/4)), (l.Window-l.Reserve)/2)
	return l
}

// Exceeded reports whether a context of this size is due a compaction.
func (l Limits) Exceeded(size int64) bool { return l.Window > 0 && size > l.Window-l.filled().Reserve }

// outputFor is the most that a summary may take of a window.
func outputFor(window int64) int64 { return min(maxOutput, window/5) }
