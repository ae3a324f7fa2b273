//go:build !linux && !darwin

package snapshot

import "io/fs"

// Without a ctime, an edit can hide behind the old size and time. So here every Take reads every file.
func stampOf(fs.FileInfo) stamp { return stamp{} }
