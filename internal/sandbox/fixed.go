package sandbox

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// MaxLinks ends a loop of symbolic links.
const MaxLinks = 40

// ErrNotFixed says that the way to a place enters one that is writable or hidden.
var ErrNotFixed = errors.New("a command could change where the path leads")

// FindFixed is [Find] for an absolute path that only the user can have laid out. It stops before it
// looks into anything writable, so unlike [View.Steers] it is right even while commands are running.
func (v View) FindFixed(path string) (Place, error) {
	links := map[string]string{}
	at, rest := splitRoot(path)
	for hops := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(at, name)
		if access, _ := v.At(next); access == Write || access == Hidden {
			return Place{}, ErrNotFixed
		}
		target, err := os.Readlink(next)
		if errors.Is(err, os.ErrNotExist) {
			return Place{}, err // Going on, ".." would pass over what is missing.
		} else if err != nil {
			at = next
			continue
		}
		if hops++; hops > MaxLinks {
			return Place{}, syscall.ELOOP
		}
		if links[next] = target; filepath.IsAbs(target) {
			at, target = splitRoot(target)
		}
		rest = filepath.ToSlash(target) + "/" + rest
	}
	return Place{at, links}, nil
}

func splitRoot(path string) (root, rest string) {
	volume := filepath.VolumeName(path)
	return volume + string(filepath.Separator), filepath.ToSlash(path[len(volume):])
}
