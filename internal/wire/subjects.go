package wire

import (
	"strconv"
	"strings"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/shard"
	"github.com/pinion/pinion/pkg/session"
)

// The names that go into these subjects have passed session.CheckName or tool.Spec.Validate.

// LogSubjects matches the commits of every session.
const LogSubjects = "agent.log.*.*"

// LogSubject holds the commits of a session.
func LogSubject(session string) string {
	return shardSubject(shard.Of(session), session)
}

// SessionOfLog is the inverse of [LogSubject]. It reports whether the subject is any session's.
func SessionOfLog(subject string) (id string, ok bool) {
	id = subject[strings.LastIndexByte(subject, '.')+1:]
	return id, subject == LogSubject(id) && session.CheckName("session", id) == nil
}

func shardSubject(n int, session string) string {
	return "agent.log." + strconv.Itoa(n) + "." + session
}

// SessionSubjects matches all that a session's owner listens to.
func SessionSubjects(session string) string { return "agent.session." + session + ".*" }

// CommandSubject takes the commands for a session.
func CommandSubject(session string) string { return "agent.session." + session + ".command" }

// GlanceSubject takes watchers' questions about what is under way in a session.
func GlanceSubject(session string) string { return "agent.session." + session + ".glance" }

// ReportSubject takes the reports of a session's workers, or of its gateways.
func ReportSubject(session string, kind effect.Kind) string {
	return "agent.session." + session + "." + string(kind)
}

// SignalSubject carries an owner's signals to executors.
func SignalSubject(session string) string { return "agent.control." + session }

// OfferSubject carries offers to the gateways of a route.
func OfferSubject(route string) string { return "agent.llm." + route }

// AnnounceSubject carries the announcements of a pool's workers.
func AnnounceSubject(pool string) string { return "agent.announce." + pool }

// RollCallSubject asks every worker of a pool to announce its tools.
func RollCallSubject(pool string) string { return "agent.pools." + pool + ".rollcall" }

// WantsSubject asks every orchestrator for its [Wants].
const WantsSubject = "agent.wants"

// CheckSubject asks a worker to prepare and check arguments.
func CheckSubject(pool, worker string) string { return "agent.pools." + pool + ".check." + worker }

// BriefSubject asks a worker for the AGENTS.md and the skills of its workspace.
func BriefSubject(pool, worker string) string { return "agent.pools." + pool + ".brief." + worker }

// ForgetSubject tells all workers that keep private workspaces of a deletion.
const ForgetSubject = "agent.pools.forget"

func callSubject(pool, tool string) string { return "agent.tools." + pool + "." + tool }

func wakeSubject(session string) string { return "agent.wake." + session }

func timerSubject(session, name string) string { return "agent.timers." + session + "." + name }

func claimSubject(call effect.Ref) string {
	return claimsPrefix(shard.PartOf(call.Session)) + call.Session + "." + string(call.ID)
}

func claimsPrefix(part int) string { return "agent.claims." + strconv.Itoa(part) + "." }

func parkedSubject(kind effect.Kind, ref effect.Ref) string {
	return "agent.parked." + string(kind) + "." + ref.Session + "." + string(ref.ID)
}
