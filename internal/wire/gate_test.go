package wire

import (
	"testing"
	"testing/synctest"
)

func TestCrowdedStreamHoldsUpOnlyItsOwnRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, entered := &gate{width: 2}, make(chan func(), 4)
		for _, id := range []string{"a", "b", "e", "c"} { // Only the last is in another part.
			go func() {
				if leave, err := g.enter(t.Context(), streamKey(LogSubject(id))); err == nil {
					entered <- leave
				}
			}()
			synctest.Wait()
		}
		if len(entered) != 3 {
			t.Fatalf("%d requests are under way, want two of one stream and one of the other", len(entered))
		}
		(<-entered)()
		if synctest.Wait(); len(entered) != 3 {
			t.Error("the request that waited has not taken the free place")
		}
	})
}
