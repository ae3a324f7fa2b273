package snapshot

import (
	"io/fs"
	"time"
)

const (
	// A file system's clock moves in ticks: those of the kernel's timer, or up to two seconds if it keeps no fractions.
	fineTick   = 20 * time.Millisecond
	coarseTick = 2 * time.Second
)

// A stamp tells that a file has not changed, without reading it. The zero stamp vouches for nothing.
type stamp struct {
	size, modified int64
	// changed is the ctime, which no program can set.
	changed int64
	inode   uint64
}

// settledBy returns s if any change to the file from that time on gives it another stamp.
// A second change within the tick of the first would not, so a younger stamp becomes zero.
func (s stamp) settledBy(now time.Time) stamp {
	tick := fineTick
	if s.changed%int64(time.Second) == 0 {
		tick = coarseTick
	}
	if s.changed >= now.Add(-tick).UnixNano() {
		return stamp{}
	}
	return s
}

func (s stamp) vouchesFor(info fs.FileInfo) bool { return s != stamp{} && s == stampOf(info) }
