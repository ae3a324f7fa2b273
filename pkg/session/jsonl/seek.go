package jsonl

import (
	"errors"
	"fmt"
	"math"

	"github.com/pinion/pinion/pkg/session"
)

// nearby is the distance that is quicker to read than to search.
const nearby = 4 << 10

// A place is an offset between lines, and the number that the next record must have.
type place struct {
	offset int64
	next   session.Position
}

// seek returns the place of a record, or else that after the last sound record before it.
// It searches from the end, so its cost depends on how recent the record is, not on the size of the log.
func (l *log) seek(number session.Position) place {
	at := place{l.start, l.first}
	if number <= l.first {
		return at
	}
	for high, step := l.size, int64(nearby); high-at.offset > nearby; step = min(2*step, l.size) {
		middle := max(high-step, (at.offset+high)/2)
		if found, ok := l.probe(middle, high); ok && found.next <= number {
			at = found
		} else {
			high = middle
		}
	}
	for line := range l.lines(at.offset, l.size) {
		switch r, err := parseRecord(line.text); {
		case err != nil:
		case r.number == number:
			return place{line.offset, number}
		case r.number > number:
			return at
		default:
			at = place{line.end(), r.number + 1}
		}
	}
	return at
}

// probe returns the place of the first line that begins between two offsets, if that is a sound record.
func (l *log) probe(from, to int64) (place, bool) {
	for partial := range l.lines(from, to) {
		from = partial.end()
		break
	}
	if from < to {
		for line := range l.lines(from, l.size) {
			r, err := parseRecord(line.text)
			return place{line.offset, r.number}, err == nil
		}
	}
	return place{}, false
}

// walk gives visit the records from a place on, for as long as it wants more, and returns the place after the last that it had.
func (l *log) walk(at place, visit func(record) (more bool)) (place, error) {
	for line := range l.lines(at.offset, l.size) {
		r, err := parseRecord(line.text)
		switch {
		case err != nil && line.end() == l.size && isTorn(line.text):
		case err != nil:
			return at, l.damage(line.offset, err)
		case r.number != at.next:
			return at, l.damage(line.offset, fmt.Errorf("record %d stands in the place of record %d", r.number, at.next))
		default:
			if at = (place{line.end(), r.number + 1}); !visit(r) {
				return at, nil
			}
		}
	}
	if l.first > 1 && at.next == l.first {
		return at, l.damage(at.offset, errors.New("the record that the header names is missing"))
	}
	return at, l.err
}

// end returns the place for a new record.
func (l *log) end() (place, error) {
	at, err := l.walk(l.seek(math.MaxUint64), func(record) bool { return true })
	at.next = max(at.next, 1)
	return at, err
}
