package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// none is the value of a flag that takes back what a session remembers.
const none = "none"

// A limit is the value of a flag such as --budget or --max-turns. It refuses 0, which
// means "nothing" to some users and "no limit" to others.
type limit[T int | float64] struct{ value T }

func (l *limit[T]) Set(text string) error {
	if text == none {
		l.value = 0
		return nil
	}
	number, err := strconv.ParseFloat(strings.TrimPrefix(text, "$"), 64)
	if err != nil || !(number > 0 && number <= math.MaxInt32) || float64(T(number)) != number {
		return errors.New("give " + l.Type())
	}
	l.value = T(number)
	return nil
}

func (l *limit[T]) String() string {
	if l.value == 0 {
		return none
	}
	return strconv.FormatFloat(float64(l.value), 'f', -1, 64)
}

func (l *limit[T]) Type() string {
	if _, whole := any(l.value).(int); whole {
		return "a whole number above 0, or none"
	}
	return "an amount above 0 such as 2.50, or none"
}
