package patch

import (
	"strings"

	"github.com/pinion/pinion/internal/snapshot"
)

// A Kind says what happened to a path.
type Kind string

// The kinds of Change.
const (
	Added   Kind = "added"
	Changed Kind = "changed"
	Removed Kind = "removed"
)

// A Change is a difference in a file or a symlink.
type Change struct {
	Path string
	Kind Kind
	// From is nil for what was added, and To for what was removed.
	From, To *snapshot.Entry
}

// Changes lists the paths that the patch between two trees touches, in the order of their listings.
func Changes(from, to *snapshot.Tree) (changes []Change) {
	for a, b := from.Entries, to.Entries; len(a) > 0 || len(b) > 0; {
		var order int
		switch {
		case len(a) == 0:
			order = 1
		case len(b) == 0:
			order = -1
		default:
			order = snapshot.ComparePaths(a[0].Path, b[0].Path)
		}
		var before, after *snapshot.Entry
		if order <= 0 {
			before, a = asGitSees(&a[0]), a[1:]
		}
		if order >= 0 {
			after, b = asGitSees(&b[0]), b[1:]
		}
		switch {
		case before == nil && after == nil:
		case before == nil:
			changes = append(changes, Change{after.Path, Added, nil, after})
		case after == nil:
			changes = append(changes, Change{before.Path, Removed, before, nil})
		case gitMode(before) != gitMode(after) || !before.SameContent(after):
			changes = append(changes, Change{after.Path, Changed, before, after})
		}
	}
	return changes
}

// asGitSees returns nil for a folder, and for a path for which git would refuse the whole patch.
func asGitSees(e *snapshot.Entry) *snapshot.Entry {
	if e.Mode.IsDir() {
		return nil
	}
	// On every system, git guards against the other names that these have on Windows.
	for name := range strings.FieldsFuncSeq(e.Path, func(r rune) bool { return r == '/' || r == '\\' }) {
		name, _, _ = strings.Cut(name, ":")
		name = strings.ToLower(strings.TrimRight(name, ". "))
		if name == ".git" || name == "git~1" || e.Target != "" && isGitmodules(name) {
			return nil
		}
	}
	return e
}

func isGitmodules(name string) bool {
	stem, number, isShort := strings.Cut(name, "~")
	if !isShort || len(name) != 8 {
		return name == ".gitmodules"
	}
	return stem == "gitmod" && "1" <= number && number <= "4" ||
		strings.HasPrefix("gi7eba", stem) && number >= "1" && strings.Trim(number, "0123456789") == ""
}

func gitMode(e *snapshot.Entry) string {
	switch {
	case e.Target != "":
		return "120000"
	case e.Mode&0o100 != 0:
		return "100755"
	}
	return "100644"
}
