package wire

import (
	"encoding/json"
	"time"

	"github.com/pinion/pinion/pkg/tool"
)

// AnnounceEvery is how often a worker says that it is there.
const AnnounceEvery = time.Second

// An Announcement goes from a worker to every orchestrator, on [AnnounceSubject].
type Announcement struct {
	Worker string `json:"worker"`
	// Revision is when the worker's tools last changed, in Unix microseconds.
	Revision int64 `json:"revision"`
	// Catalogue is sent only when it is new or has been asked for, since it can be large.
	Catalogue *Catalogue `json:"catalogue"`
	Leaving   bool       `json:"leaving"`
}

// A Catalogue is what a worker serves.
type Catalogue struct {
	Tools []tool.Spec `json:"tools"`
	// Briefs says that the worker has a workspace, and answers on [BriefSubject].
	Briefs bool `json:"briefs"`
	// Keeps says that it keeps private workspaces, and so is also a pool of one, by its own name.
	Keeps bool `json:"keeps"`
}

// A Forget, on [ForgetSubject], says that a session has been deleted.
type Forget struct {
	Session string `json:"session"`
}

// A Check is a request on [CheckSubject], and its answer: valid Args, or a Problem for the model.
type Check struct {
	// Session, in a request, is the one to which a large answer belongs.
	Session string          `json:"session"`
	Tool    string          `json:"tool"`
	Args    json.RawMessage `json:"args"`
	Problem string          `json:"problem"`
}

// CheckWith returns t's answer about args.
func CheckWith(t *tool.Tool, args json.RawMessage) *Check {
	valid, err := t.Check(args)
	if err != nil {
		return &Check{Problem: err.Error()}
	}
	return &Check{Args: valid}
}
