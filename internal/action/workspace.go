package action

import (
	"errors"
	"fmt"
	"os"

	"github.com/pinion/pinion/internal/preset"
	"github.com/pinion/pinion/pkg/harness"
)

// ErrOtherWorkspace refuses a run whose tools would change another project than its session is about.
var ErrOtherWorkspace = errors.New("the session works in another folder")

// Workspace returns the folder in which pinion serve works, or nothing on a fleet and with private workspaces.
func (d *Deployment) Workspace() string {
	if d.folder == nil {
		return ""
	}
	return d.folder.Workspace()
}

// WorksIn reports whether path leads to the [Deployment.Workspace].
func (d *Deployment) WorksIn(path string) bool {
	served, errServed := os.Stat(d.Workspace())
	given, errGiven := os.Stat(path)
	return errServed == nil && errGiven == nil && os.SameFile(served, given)
}

// CheckWorkspace is for a run that is left to the services of pinion serve.
func (d *Deployment) CheckWorkspace(p *preset.Plan) error {
	served, own := d.Workspace(), p.After.Workspace
	if served == "" || own == "" || p.Pool() != harness.DefaultPool || d.WorksIn(own) {
		return nil
	}
	return fmt.Errorf("%w, %.300s, than pinion serve, which would run its tools in %s", ErrOtherWorkspace, own, served)
}
