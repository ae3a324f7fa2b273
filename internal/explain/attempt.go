package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pinion/pinion/internal/effect"
)

// sighted returns what a live owner knows of an attempt, or nil.
func (q *inquiry) sighted(s *stay) *effect.Sighted {
	if q.now == nil {
		return nil
	}
	return q.now.sighted(s.EffectID)
}

func (q *inquiry) describeRequest(t *track, s *stay, w *Wait) {
	seen, reply := q.sighted(s), "the reply of "+s.Name
	if s.Kind == Compaction {
		reply = "a summary by " + s.Name
	}
	if seen != nil {
		w.Process = seen.Executor
	}
	switch {
	case seen != nil && !seen.Started, seen == nil && s.awaited.Unstarted:
		w.Kind, w.What, w.Advice = NoGateway, "No gateway has taken the request for "+reply+".", "Start one with: llmgateway"
		if q.now != nil && q.now.hasGateway(q.ctx) {
			w.What += " Those that run have no free slot, or are stopping."
			w.Advice = "Wait, start another llmgateway, or raise its --slots."
		}
	case seen != nil && seen.Overdue:
		q.silent(w, seen, "The gateway that has the request for "+reply, "The request is then made again.")
	case s.isHeld():
		w.Kind, w.Since, w.What = RateLimit, s.heldFrom, sentence(t.Waiting)
		w.Advice = "Wait. If the provider allows more, raise its limits in the gateways' config."
	case seen != nil:
		w.Since, w.What, w.Advice = latest(s.Start, s.released), "The gateway is getting "+reply+".", q.patience()
	default:
		w.What, w.Advice = "The log has the request for "+reply+", and no answer.", "Nothing shows that it needs you."
	}
}

func (q *inquiry) describeCall(t *track, s *stay, w *Wait) error {
	seen := q.sighted(s)
	started := seen != nil && seen.Started
	if w.Pool = t.Pool; started {
		w.Process = seen.Executor
	}
	// An owner hears of a start only with the first report, and the claim is there before that.
	if q.now != nil && !q.now.bare && w.Process == "" {
		claim, err := q.now.conn.Claimed(q.ctx, effect.Ref{Session: q.Session, ID: effect.ID(s.EffectID)})
		if err != nil {
			return err
		} else if claim != nil && !claim.Withdrawn() {
			started, w.Process = true, claim.Executor
		}
	}
	switch {
	case started && seen != nil && seen.Overdue:
		q.silent(w, seen, "The worker that runs a call of "+s.Name, "The call then runs again if its tool is safe, and otherwise the model is told that it was interrupted.")
	case started && seen != nil:
		w.What, w.Advice = "A call of "+s.Name+" is running.", q.patience()
	case started:
		w.What, w.Advice = "A worker has started a call of "+s.Name+", and the log has no result.", "Nothing shows that it needs you."
	case t.StoreFull:
		w.Kind, w.What, w.Advice = StoreFull, sentence(t.Waiting), "Make room in JetStream. The call then starts by itself."
	case q.now == nil && !s.isHeld():
		w.What, w.Advice = "The log has a call of "+s.Name+", and no result.", "Nothing shows that it needs you."
	default:
		return q.askPool(t, w, true)
	}
	return nil
}

// askPool finds out why no worker has taken a call that is queued, or has answered a question of the owner's.
func (q *inquiry) askPool(t *track, w *Wait, queued bool) (err error) {
	var tools []string
	if q.now != nil {
		if tools, err = q.now.tools(q.ctx, t.Pool); err != nil {
			return err
		}
	}
	blocked := "the run cannot learn its tools"
	if w.Name != "" {
		blocked = "a call of " + w.Name + " cannot start"
	}
	worker := "toolworker --pool " + t.Pool + " --workspace DIR"
	if t.Private {
		worker = "toolworker --pool " + t.Pool + " --workspaces DIR"
	}
	w.Kind, w.Pool, w.Advice = NoWorker, t.Pool, "Start one with: "+worker
	switch {
	case t.Moving && !queued:
		w.Kind, w.What, w.Advice = Queued, sentence(t.Waiting), "Nothing: it starts when they have ended, or have been given up."
	case q.now == nil && t.Waiting != "":
		w.What = sentence(t.Waiting)
	case tools == nil:
		w.What = fmt.Sprintf("Pool %s has no worker, so %s.", t.Pool, blocked)
	case w.Name != "" && !slices.Contains(tools, w.Name):
		w.What = fmt.Sprintf("No worker of pool %s has the tool %s.", t.Pool, w.Name)
		w.Advice = "Start one that has it. Otherwise the model is soon told that the tool is gone."
	case t.Private && !queued && t.Waiting != "":
		w.What = fmt.Sprintf("The session has a private workspace, and no worker of pool %s keeps those, so %s.", t.Pool, blocked)
	case t.Private && queued && q.time.Sub(w.Since) >= leastWait:
		w.Kind, w.What = WorkersBusy, fmt.Sprintf("No worker of pool %s that can take it has a free slot, so %s.", t.Pool, blocked)
		w.Advice = "Wait, or raise their --slots. A call that needs the session's files waits for the worker that has them, so another would not help it."
	case queued && q.time.Sub(w.Since) >= leastWait:
		w.Kind, w.What = WorkersBusy, fmt.Sprintf("All workers of pool %s are busy, so %s.", t.Pool, blocked)
		w.Advice = "Wait, raise their --slots, or start another with: " + worker
	default:
		w.Kind, w.What = Queued, fmt.Sprintf("Pool %s has a worker, which has yet to answer.", t.Pool)
		w.Advice = "If this lasts, see the worker's log."
	}
	return nil
}

func (q *inquiry) silent(w *Wait, seen *effect.Sighted, who, then string) {
	w.Kind, w.Since = Silent, q.time.Add(-time.Duration(seen.SilentMS)*time.Millisecond)
	w.What = who + " has stopped reporting: it is dead, frozen or cut off."
	w.Advice = fmt.Sprintf("See to %s. The orchestrator gives it up after its --silence. %s", cmp.Or(w.Process, "that process"), then)
}

func (q *inquiry) patience() string {
	return "Wait, or end the run with: " + q.command("abort")
}
