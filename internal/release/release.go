// Package release says which release the running program is.
package release

import "runtime/debug"

// Version is what Go stamped on the program: the release's tag, or else a name for the commit that it was built from.
func Version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}
