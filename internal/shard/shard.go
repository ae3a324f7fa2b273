// Package shard says where a session is kept. All of it belongs to the stored format.
package shard

import (
	"cmp"
	"hash/fnv"
	"sync"
)

const (
	// Count is the number of shards. Durable readers share the log by them.
	Count = 64
	// Parts is the number of streams that have the log, and of those that have the claims.
	// A lone server syncs the messages of one stream in turn, but several streams at once.
	Parts = 4
)

// Of returns the shard of a session.
func Of(session string) int {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(session))
	return int(hash.Sum32() % Count)
}

// Part returns the part that has a shard.
func Part(shard int) int { return shard / (Count / Parts) }

// PartOf returns the part that has a session.
func PartOf(session string) int { return Part(Of(session)) }

// EachPart asks about all parts at once, and returns the first part's error that there is.
func EachPart[T any](ask func(part int) (T, error)) (answers [Parts]T, _ error) {
	var (
		asking sync.WaitGroup
		errs   [Parts]error
	)
	for part := range Parts {
		asking.Go(func() { answers[part], errs[part] = ask(part) })
	}
	asking.Wait()
	return answers, cmp.Or(errs[:]...)
}
