package jsonl

import (
	"math/big"
	"regexp"
	"strings"

	"github.com/pinion/pinion/pkg/session"
)

const logSuffix = ".jsonl"

// device matches the names that Windows keeps for itself, whatever their extension.
var device = regexp.MustCompile(`^(con|prn|aux|nul|com[0-9]|lpt[0-9])$`)

// fileName is the same on every system. Many ignore case, so an id with capitals is followed by their places.
func fileName(id string) string {
	var capitals big.Int
	for i, c := range id {
		if 'A' <= c && c <= 'Z' {
			capitals.SetBit(&capitals, i, 1)
		}
	}
	if capitals.Sign() == 0 && !device.MatchString(id) {
		return id + logSuffix
	}
	return id + "+" + capitals.Text(16) + logSuffix
}

// idOf is the inverse of fileName.
func idOf(name string) (id string, ok bool) {
	id, _, _ = strings.Cut(strings.TrimSuffix(name, logSuffix), "+")
	return id, session.CheckName("session", id) == nil && fileName(id) == name
}

func checkpointPath(logPath string) string {
	return strings.TrimSuffix(logPath, logSuffix) + ".checkpoint"
}
