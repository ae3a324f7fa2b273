//go:build unix

package fleettest

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pinion/pinion/pkg/events"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/llm/llmtest"
)

// ledger is the file to which each call of bash appends its id.
const ledger = "ledger"

// A busyModel makes calls for two turns after each message of the user's. No two
// of its calls have one id, so an id that is in the ledger twice was started twice.
type busyModel struct {
	seed uint64
	// shared is the fleet's workspace, by which a call in a private one finds the ledger.
	shared  string
	replies atomic.Uint64
}

func busyFleet(t testing.TB, s *servers, timers timers, seed uint64) *fleet {
	model := &busyModel{seed: seed}
	f := newFleetWith(t, s, timers, model)
	model.shared = f.workspace
	return f
}

func (m *busyModel) Stream(ctx context.Context, request llm.Request, emit func(llm.Delta)) (llm.Message, error) {
	number := m.replies.Add(1)
	random, turns := rand.New(rand.NewPCG(m.seed, number)), 0
	private := slices.ContainsFunc(request.Messages, func(m llm.Message) bool { return m.Role == llm.RoleUser && isPrivate(m.Text()) })
	for _, message := range request.Messages {
		switch message.Role {
		case llm.RoleUser:
			turns = 0
		case llm.RoleAssistant:
			turns++
		}
	}
	content := []llm.Block{llm.Text("one word after another")}
	closing := strings.HasPrefix(request.Messages[len(request.Messages)-1].Text(), closingPrompt)
	for i := 0; turns < 2 && !closing && i <= random.IntN(3); i++ {
		id := fmt.Sprintf("c%dx%d", number, i)
		if random.IntN(5) == 0 {
			content = append(content, llm.ToolCall(id, "read", toJSON(object{"path": filepath.Join(m.shared, ledger), "limit": 1})))
			continue
		}
		command := fmt.Sprintf("echo %s >> %s; sleep 0.%d; echo %s of %[1]s", id, filepath.Join(m.shared, ledger), random.IntN(10), realResult)
		if private {
			command = "ls > " + id + "; " + command
		}
		content = append(content, llm.ToolCall(id, "bash", toJSON(object{"command": command})))
	}
	reply := llmtest.Reply(content...)
	llmtest.Stream(reply, func(delta llm.Delta) {
		emit(delta)
		time.Sleep(time.Duration(random.IntN(80)) * time.Millisecond)
	})
	return reply, ctx.Err()
}

// closingPrompt ends each session, so that the provider gets to see all of it.
const closingPrompt = "close"

// A load is users who prompt, steer and abort, and remember what was acknowledged.
type load struct {
	*fleet
	aborts   bool
	stopping atomic.Bool
	users    sync.WaitGroup

	mu sync.Mutex
	// said has the acknowledged messages of each session, the first of which is the session's id.
	said     map[string][]string
	open     map[string]bool
	outcomes map[events.Outcome]int
	seen     map[events.Type]int
}

// startLoad gives so many of the users private workspaces.
func startLoad(f *fleet, seed uint64, users, private int, aborts bool) *load {
	l := &load{
		fleet: f, aborts: aborts, said: map[string][]string{}, open: map[string]bool{},
		outcomes: map[events.Outcome]int{}, seen: map[events.Type]int{},
	}
	f.Cleanup(l.users.Wait)
	for user := range users {
		l.users.Go(func() {
			random, kind := rand.New(rand.NewPCG(seed, uint64(user))), "u"
			if user < private {
				kind = privatePool
			}
			for n := 0; !l.stopping.Load() && l.Context().Err() == nil; n++ {
				l.converse(fmt.Sprintf("%s%ds%d", kind, user, n), random)
			}
		})
	}
	return l
}

func (l *load) note(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

func (l *load) converse(id string, random *rand.Rand) {
	l.note(func() { l.open[id] = true })
	closing := closingPrompt
	if random.IntN(40) == 0 {
		closing += strings.Repeat(".", 1200<<10)
	}
	for _, text := range []string{id, "more", closing} {
		if text == "more" && l.stopping.Load() {
			continue
		}
		var meddling func() (bool, error)
		switch choice, delay := random.IntN(4), time.Duration(random.IntN(2000))*time.Millisecond; {
		case text == closing:
		case choice == 0:
			meddling = func() (bool, error) { time.Sleep(delay); return false, l.steer(id, "steering for "+text) }
		case choice == 1 && l.aborts:
			meddling = func() (bool, error) {
				time.Sleep(delay)
				receipt, err := l.client.Session(id).Abort(l.Context())
				return receipt.Running, err
			}
		}
		outcome, err := l.run(id, text, meddling)
		for again := 0; err == nil && text == closing && outcome != events.Completed; again++ {
			outcome, err = l.run(id, fmt.Sprint(closingPrompt, again), nil)
		}
		if err != nil {
			if l.Context().Err() == nil {
				l.Errorf("session %s: %v", id, err)
			}
			return
		}
	}
	l.note(func() { delete(l.open, id) })
}

func (l *load) steer(id, text string) error {
	_, err := l.client.Session(id).Steer(l.Context(), llm.User(text))
	if err == nil {
		l.note(func() { l.said[id] = append(l.said[id], text) })
	}
	return err
}

// run follows a prompt to its end. Meanwhile meddle, if it is not nil, may act, and says whether it aborted the run.
func (l *load) run(id, text string, meddle func() (bool, error)) (events.Outcome, error) {
	var (
		meddler   sync.WaitGroup
		aborted   bool
		meddleErr error
		last      events.Event
	)
	defer meddler.Wait()
	for e, err := range l.client.Session(id).Run(l.Context(), promptTo(id, text)) {
		switch {
		case err != nil:
			return "", err
		case e.Sequence == 0:
			continue
		case last.Sequence == 0:
			l.note(func() { l.said[id] = append(l.said[id], text) })
			if meddle != nil {
				meddler.Go(func() { aborted, meddleErr = meddle() })
			}
		case e.Sequence != last.Sequence+1:
			return "", fmt.Errorf("event %d follows event %d", e.Sequence, last.Sequence)
		}
		last = e
		l.note(func() { l.seen[e.Type]++ })
	}
	meddler.Wait()
	l.note(func() { l.outcomes[last.Outcome]++ })
	if aborted != (last.Outcome == events.Aborted) {
		return "", fmt.Errorf("the run ended as %s, though the acknowledgement of an abort is %t", last.Outcome, aborted)
	}
	return last.Outcome, meddleErr
}

func (l *load) runs() (ended int) {
	l.note(func() {
		for _, n := range l.outcomes {
			ended += n
		}
	})
	return ended
}

// finish lets the users close their sessions. They are stuck if no run ends for the given time.
func (l *load) finish(patience time.Duration) {
	l.Helper()
	l.stopping.Store(true)
	done := make(chan struct{})
	go func() { l.users.Wait(); close(done) }()
	for before := -1; before != l.runs(); {
		before = l.runs()
		select {
		case <-done:
			return
		case <-time.After(patience):
		}
	}
	var stuck []string
	l.note(func() { stuck = slices.Sorted(maps.Keys(l.open)) })
	for _, id := range stuck {
		status, err := l.client.Session(id).Status(l.Context())
		l.Errorf("session %s is stuck: %+v, %v", id, status, err)
	}
	l.FailNow()
}
