package wire_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/pinion/pinion/internal/effect"
)

var ref = effect.Ref{Session: "s", ID: "1-a"}

func TestRivalsAgreeOnOneClaim(t *testing.T) {
	c := setUp(t)
	if claim, err := c.Claimed(t.Context(), ref); claim != nil || err != nil {
		t.Fatalf("before any claim: got %+v, %v", claim, err)
	}
	standing := make([]effect.Claim, 16)
	var rivals sync.WaitGroup
	for i := range standing {
		rivals.Go(func() {
			var err error
			if standing[i], err = c.Claim(t.Context(), ref, effect.Claim{Executor: "w", Nonce: fmt.Sprint(i)}); err != nil {
				t.Error(err)
			}
		})
	}
	rivals.Wait()
	if distinct := slices.Compact(standing); len(distinct) != 1 {
		t.Fatalf("rivals believe in the claims %+v, want one", distinct)
	}
	// The winner asks again when an answer is lost, and an owner may come too late to withdraw.
	for _, again := range []effect.Claim{standing[0], {}} {
		if got, err := c.Claim(t.Context(), ref, again); got != standing[0] || err != nil {
			t.Errorf("claim %+v: got %+v, %v; want %+v", again, got, err, standing[0])
		}
	}
}

func TestUnreadableClaimIsNoWithdrawal(t *testing.T) {
	c := setUp(t)
	_, err := c.JS.Publish(t.Context(), "agent.claims.0.s.1-a", []byte("garbage"))
	must(t, err)
	if claim, err := c.Claim(t.Context(), ref, effect.Claim{}); err != nil || claim.Withdrawn() {
		t.Errorf("got %+v, %v; want the claim of some worker", claim, err)
	}
}

func TestCallThatIsDispatchedAgainIsQueuedOnce(t *testing.T) {
	c := setUp(t)
	for _, id := range []effect.ID{"1-a", "1-a", "1-b"} {
		must(t, c.Dispatch(t.Context(), &effect.Call{Effect: effect.Ref{Session: "s", ID: id}, Pool: "p", Tool: "t"}))
	}
	if got := streamOf(t, c, "PINION_TOOLS").CachedInfo().State.Msgs; got != 2 {
		t.Errorf("%d calls are queued, want 2", got)
	}
}
