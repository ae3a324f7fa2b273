package sqlite

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/pinion/pinion/pkg/session"
)

func TestSecondWriterIsRefusedWhileTheLeaseIsRenewed(t *testing.T) {
	path := stored(t)
	first := open(t, path)
	if _, err := Open(path); !errors.Is(err, session.ErrBusy) || !strings.Contains(err.Error(), fmt.Sprint("process ", os.Getpid())) {
		t.Errorf("error = %v, want ErrBusy and the holder's process", err)
	}
	must(t, add(first, 0, "first"))
	must(t, first.Close())
	if err := add(first, 1, "closed"); !errors.Is(err, session.ErrUnwritable) {
		t.Errorf("a closed store: error = %v, want ErrUnwritable", err)
	}
	must(t, add(open(t, path), 1, "second"))
}

func TestWriterThatLostItsLeaseChangesNothing(t *testing.T) {
	path := stored(t, "a", "b")
	stalled := open(t, path, WithLease(minLease))
	stalled.stopRenewing()
	stalled.renewing.Wait()
	// A clock that has been set back must not prolong the lease.
	execute(t, path, fmt.Sprint(`UPDATE lease SET renewed = `, time.Now().Add(time.Hour).UnixNano()))

	next := open(t, path)
	// Its positions are right, so only the lease is in its way.
	for _, err := range []error{add(stalled, 2, "stale"), stalled.Trim(t.Context(), "s", 2), stalled.SetCheckpoint(t.Context(), "s", []byte("stale"))} {
		if !errors.Is(err, session.ErrUnwritable) || !strings.Contains(err.Error(), "another writer took it") {
			t.Errorf("error = %v, want one about the lease", err)
		}
	}
	must(t, stalled.Close())
	must(t, add(next, 2, "c"))
	if got, err := read(t, next); got != "abc" || err != nil {
		t.Errorf("the log has %q, %v, want abc", got, err)
	}
}
