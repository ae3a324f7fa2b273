package effect

import (
	"context"
	"time"

	"github.com/pinion/pinion/pkg/session"
)

// MoveAllowance is the time that a call has, beyond its tool's own, to restore and to store a private workspace.
const MoveAllowance = 30 * time.Minute

// A Stay is a stretch of time in which one worker has a session's private workspace. An owner
// begins one only when no call of the last is open, and takes no snapshot from an earlier one.
type Stay struct {
	// Workspace tells a session from an earlier one with the same id.
	Workspace string `json:"workspace"`
	Number    uint64 `json:"number"`
	Worker    string `json:"worker"`
	// Settled is the latest snapshot that the owner has stored. Within a stay, the worker may have a later one.
	Settled session.Snapshot `json:"settled"`
}

// A Keeper has the private workspaces of an executor.
type Keeper interface {
	// Visit gives run the folder of a call's stay, and adds to the result a snapshot of what it may
	// have changed. The call's work ends when it is cancelled; what it has done is stored until life ends.
	Visit(life, work context.Context, call *Call, changes bool, run func(work context.Context, folder string) *Result) *Result
}
