package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
)

// NoRepository is what git says when it cannot see its repository.
const NoRepository = "not a git repository"

// Opening returns what a user should allow for a canonical path to be reached: its folder, unless that is too much.
func Opening(path string) string {
	if dir := filepath.Dir(path); !TooWide(dir) {
		return dir
	}
	return path
}

// TooWide reports whether a folder holds the user's home, and so their keys. People paste the flag that they are shown.
func TooWide(dir string) bool {
	home, err := os.UserHomeDir()
	if err == nil {
		home, err = filepath.EvalSymlinks(home)
	}
	return dir == filepath.Dir(dir) || err == nil && Within(dir, home)
}

// ExplainRepository names the cure if the repository with that main folder is out of view.
func (v View) ExplainRepository(main string) string {
	if access, _ := v.At(filepath.Join(main, ".git")); access != Outside || main == "" || TooWide(main) {
		return ""
	}
	return fmt.Sprintf("The git repository is in %s, outside the sandbox; do not make another. "+
		"The user can allow it with --allow-read %[1]s, or --allow-write to commit.", main)
}
