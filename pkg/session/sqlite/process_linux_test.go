package sqlite

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/session"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "writer" {
		fmt.Println("ended:", beWriter(os.Args[2]))
		return
	}
	m.Run()
}

// beWriter adds a record, freezes at SIGUSR1, and adds another when it thaws.
func beWriter(path string) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGCONT)
	s, err := Open(path, WithLease(2*time.Second))
	if err == nil {
		err = add(s, 0, "a")
	}
	if err != nil {
		return err
	}
	fmt.Println("written")
	<-signals
	// Within a transaction it would keep SQLite's own lock, and nobody could take over.
	s.writing.Lock()
	fmt.Println("freezing")
	err = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	<-signals
	s.writing.Unlock()
	return errors.Join(err, add(s, 1, "stale"))
}

func TestLeaseFencesAnotherProcess(t *testing.T) {
	if testing.Short() {
		t.Skip("starts processes")
	}
	self, err := os.Executable()
	must(t, err)
	for _, fate := range []string{"frozen", "killed"} {
		t.Run(fate, func(t *testing.T) {
			t.Parallel()
			path := stored(t)
			writer := testbed.Start(t, testbed.Command{Path: self, Args: []string{"writer", path}})
			writer.Await("written")
			if _, err := Open(path); !errors.Is(err, session.ErrBusy) {
				t.Fatalf("beside a live writer: error = %v, want ErrBusy", err)
			}
			if fate == "killed" {
				writer.Kill()
			} else {
				writer.Signal(syscall.SIGUSR1)
				writer.Await("freezing")
			}

			next := open(t, path)
			writer.Signal(syscall.SIGCONT)
			if writer.Wait(); fate == "frozen" && !strings.Contains(writer.Stdout.String(), "another writer took it") {
				t.Errorf("the thawed writer printed %q, want that it has lost the lease", writer.Stdout.String())
			}
			must(t, add(next, 1, "b"))
			if got, err := read(t, next); got != "ab" || err != nil {
				t.Errorf("the log has %q, %v, want ab", got, err)
			}
		})
	}
}
