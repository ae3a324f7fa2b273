package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

const marginClock = "15:04:05.000"

// A pastView shows what a [textView] did, for every lane, with the commit and the time in the margin.
// It adds what a run leaves to its prompt, its questions and its exit status.
type pastView struct {
	target *target
	out    *bufio.Writer
	lanes  map[string]*textView
	// said is what the lanes have made of one event.
	said bytes.Buffer
	day  string
}

func newPastView(t *target, out *bufio.Writer) *pastView {
	return &pastView{target: t, out: out, lanes: map[string]*textView{}}
}

func (v *pastView) show(commit uint64, e *events.Event) (err error) {
	v.said.Reset()
	if v.word(e); v.said.Len() == 0 {
		return nil
	}
	at := e.Time.Local()
	if day := at.Format(time.DateOnly); day != v.day {
		v.day = day
		_, _ = fmt.Fprintf(v.out, "Session %s, on %s\n", v.target.session, day) // The writer keeps an error for the next write.
	}
	margin := fmt.Sprintf("%5d  %s  ", commit, at.Format(marginClock))
	if e.Lane != session.MainLane {
		margin += "[" + oneLine(e.Lane, lineWidth) + "] "
	}
	// Further lines are indented, so that no text can pass for a commit.
	first, rest, _ := strings.Cut(v.said.String(), "\n")
	_, err = v.out.WriteString(margin + first + "\n" + indent(rest, strings.Repeat(" ", len(margin))))
	return err
}

func (v *pastView) word(e *events.Event) {
	lane := v.lanes[e.Lane]
	if lane == nil {
		t := *v.target
		t.lane = e.Lane
		lane = &textView{target: &t, out: &v.said, progress: &v.said, live: true, announced: true}
		v.lanes[e.Lane] = lane
	}
	say := func(text string) { v.said.WriteString(asLines(text)) }
	switch m := cmp.Or(e.Message, new(llm.Message)); {
	case e.Type == events.MessageStart:
	case e.Type == events.MessageEnd && m.Role == llm.RoleUser:
		say("User: " + bodyOf(m))
	case e.Type == events.AgentEnd:
		delete(v.lanes, e.Lane)
		say(strings.TrimSpace("The run has ended as " + string(e.Outcome) + ". " + e.Reason))
	default:
		_ = lane.show(e) // A buffer takes anything.
		lane.close()
		say(unsaid(e))
	}
}

// unsaid words what a [textView] has no words for.
func unsaid(e *events.Event) string {
	switch e.Type {
	case events.AgentStart:
		return "A run begins" + onProcess(e) + "."
	case events.Takeover:
		return "The run is taken over" + onProcess(e) + "."
	case events.MessageEnd:
		if m := e.Message; m != nil && m.StopReason == llm.StopError {
			return "The reply has failed: " + m.ErrorMessage + " " + diagnosisOf(m)
		}
	case events.ApprovalRequest:
		return requestOf(approvalIn(e))
	case events.QueueUpdate:
		return fmt.Sprintf("Queued: %d steering, %d follow-up.", e.Steering, e.FollowUps)
	case events.LateResult:
		return "A result has come after its attempt was given up: " + oneLine(cmp.Or(e.Result, new(llm.Message)).Text(), lineWidth)
	case events.LaneOpen:
		if e.ParentLane == "" {
			return "The lane begins at " + cmp.Or(e.EntryID, "the start") + "."
		}
	case events.CompactionEnd, events.RewindEnd:
		if e.EndsOperation() && e.Outcome != events.Completed {
			return "The summary has ended as " + string(e.Outcome) + ". " + e.Reason
		}
	case events.EntryAdd:
		return "An application has added entry " + e.EntryID + "."
	case events.FactUpdate:
		return oneLine(fmt.Sprintf("The %s is now %q.", strings.TrimSpace(e.FactKind+" "+e.Key), e.Text), lineWidth)
	}
	return ""
}

func onProcess(e *events.Event) string {
	if e.Process == "" {
		return ""
	}
	return " on orchestrator " + oneLine(e.Process, lineWidth)
}
