package embedded

import (
	"os"
	"path/filepath"
)

const workspaceFile = "workspace"

// SetWorkspace tells the folder's other processes where the worker of the default pool works. Private workspaces have no path.
func (f *Folder) SetWorkspace(path string) error {
	if err := os.WriteFile(filepath.Join(f.dir, workspaceFile), []byte(path), 0o600); err != nil {
		return f.explain(err)
	}
	return nil
}

// Workspace returns the path that was last set, if one was.
func (f *Folder) Workspace() string {
	path, _ := os.ReadFile(filepath.Join(f.dir, workspaceFile))
	return string(path)
}
