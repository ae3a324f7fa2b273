//go:build unix

package fleettest

import (
	"slices"
	"strings"

	"github.com/pinion/pinion/internal/wire"
	"github.com/pinion/pinion/pkg/llm"
)

// A verdict counts the calls of bash, by what the model was told of them.
type verdict struct {
	Sessions, Commands, Requests int
	// Started is the number of lines in the ledger.
	Started int
	Real    int
	// Interrupted calls may have started, and InterruptedStarted did.
	Interrupted, InterruptedStarted int
	Aborted                         int
	// Files counts the real results in private workspaces, and FilesInDoubt the interrupted ones.
	Files, FilesInDoubt int
}

// judge believes only the ledger, the requests that the provider got, and the users' own notes.
func (l *load) judge() (v verdict) {
	l.Helper()
	unexplained := map[string]bool{}
	for _, id := range l.lines(ledger) {
		if v.Started++; unexplained[id] {
			l.Errorf("call %s started twice", id)
		}
		unexplained[id] = true
	}
	histories, packs := l.histories(), wire.New(l.dial("client")).Packs(wire.Lot{})
	v.Sessions, v.Requests = len(l.said), len(l.provider.Requests())
	for id, said := range l.said {
		if isPrivate(id) {
			l.judgeFiles(&v, id, histories[id], packs)
		}
		heard := map[string]int{}
		for _, message := range histories[id] {
			if message.Role == llm.RoleUser {
				heard[message.Text()]++
			} else if message.ToolName == "bash" {
				l.judgeResult(&v, message.ToolCallID, message.Text(), unexplained[message.ToolCallID])
				delete(unexplained, message.ToolCallID)
			}
		}
		for _, text := range said {
			if v.Commands++; heard[text] != 1 {
				l.Errorf("session %s: the acknowledged message %.40q is in the history %d times", id, text, heard[text])
			}
		}
	}
	for id := range unexplained {
		l.Errorf("call %s started, but no model was told of it", id)
	}
	if v.Real == 0 {
		l.Errorf("no call had a real result: %+v", v)
	}
	return v
}

func (l *load) judgeResult(v *verdict, id, text string, started bool) {
	switch {
	case strings.Contains(text, "interrupted"):
		if v.Interrupted++; started {
			v.InterruptedStarted++
		}
	case strings.Contains(text, "The command was aborted"):
		v.Aborted++
	case withoutNews(text) == realResult+" of "+id && started:
		v.Real++
	case strings.Contains(text, "aborted") && !started:
		v.Aborted++
	default:
		l.Errorf("call %s has the result %q, and its being in the ledger is %t", id, text, started)
	}
}

// histories returns the longest request of each session, of which every other must be the beginning.
func (l *load) histories() map[string][]llm.Message {
	longest := map[string][]llm.Message{}
	same := func(a, b llm.Message) bool { return toJSON(a) == toJSON(b) }
	for _, request := range l.provider.Requests() {
		first := slices.IndexFunc(request.Messages, func(m llm.Message) bool { return m.Role == llm.RoleUser })
		id := request.Messages[first].Text()
		short, long := request.Messages, longest[id]
		if len(short) > len(long) {
			short, long = long, short
		}
		if longest[id] = long; !slices.EqualFunc(short, long[:len(short)], same) {
			l.Errorf("session %s has two histories:\n%.2000s\n%.2000s", id, toJSON(short), toJSON(long))
		}
	}
	return longest
}
