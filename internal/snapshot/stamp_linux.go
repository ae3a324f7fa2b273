package snapshot

import (
	"io/fs"
	"syscall"
)

func stampOf(info fs.FileInfo) stamp {
	sys := info.Sys().(*syscall.Stat_t)
	return stamp{size: info.Size(), modified: info.ModTime().UnixNano(), changed: sys.Ctim.Nano(), inode: sys.Ino}
}
