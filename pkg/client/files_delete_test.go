//go:build unix

package client_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/pinion/pinion/internal/testbed"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/worker"
)

// noise writes a megabyte that does not compress, and its checksum.
func noise(name string) string {
	return fmt.Sprintf("bash head -c 1000000 /dev/urandom >%s; cksum <%[1]s >%[1]s.sum", name)
}

const wholeFiles = `look for f in *.sum; do cksum <${f%.sum} | cmp - $f && echo ${f%.sum}; done`

func (f *fleet) wantMegabytes(want uint64) {
	f.t.Helper()
	if _, objects, size := f.bucket(); size/1e6 != want || want == 0 && size > 0 {
		f.t.Errorf("the bucket has %d bytes in %d objects, want %d MB", size, len(objects), want)
	}
}

func (f *fleet) remove(id string) {
	f.t.Helper()
	f.must(harness.Delete(f.ctx, f.Store(), id))
}

func (f *fleet) awaitNoCopy(disk worker.Workspaces, id string) {
	f.t.Helper()
	testbed.Eventually(f.t, "the worker removes its copy", func() bool {
		_, err := os.Stat(filepath.Join(disk.Dir, id))
		return err != nil
	})
}

func TestForksShareStorageAndDeletionFreesOnlyWhatNoneUses(t *testing.T) {
	f := keepingFleet(t)
	disk := f.disk()
	stop, s := f.keeper(disk), f.Session("s")
	f.do(s, noise("a"))
	early := f.status(s).Leaf
	f.do(s, noise("b"))
	child := f.fork("s", early, "child")
	f.wantMegabytes(2)
	f.do(child, noise("c"))
	grandchild := f.fork("child", "", "grandchild")

	store, objects, _ := f.bucket()
	for _, object := range objects {
		_, err := store.GetBytes(f.ctx, object.Name) // This checks the digest.
		f.must(err)
	}

	f.remove("s")
	f.wantMegabytes(2)
	f.awaitNoCopy(disk, "s")
	if err := harness.Delete(f.ctx, f.Store(), "s"); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("deleting it again gives %v", err)
	}
	// A new session with the same id has nothing of the old one, and shares nothing with its forks.
	f.want(s, "look ls", "")
	f.do(s, noise("d"))
	f.remove("child")
	f.wantMegabytes(3)
	stop()

	f.keeper(f.disk())
	f.want(grandchild, wholeFiles, "a\nc")
	f.must(grandchild.Rewind(f.ctx, early))
	f.want(grandchild, wholeFiles, "a")
	f.remove("grandchild")
	f.want(s, wholeFiles, "d")
	f.remove("s")
	f.wantMegabytes(0)
}

func TestDeletionFreesAnUploadThatNoCommandUsed(t *testing.T) {
	f := keepingFleet(t)
	_, err := f.Upload(f.ctx, "s", f.folder(map[string]string{"a": "1"}), client.UploadRules{})
	f.must(err)
	f.remove("s")
	f.wantMegabytes(0)
}

func TestDeletionRacesWithForksAndWriters(t *testing.T) {
	f := keepingFleet(t)
	f.keeper(f.disk())
	f.do(f.Session("0"), "bash seq 1000 >a; cksum <a >a.sum")
	living, made := []string{"0"}, 0
	for range 8 {
		// The eldest and the next are deleted while they are being forked, and another writes.
		made++
		spare := fmt.Sprint(made)
		f.fork(living[0], "", spare)
		var (
			racing sync.WaitGroup
			forks  = make([]string, 2*len(living))
			errs   = make([]error, 3*len(living)+1)
		)
		for i, id := range living {
			for j := range 2 {
				made++
				to := fmt.Sprint(made)
				racing.Go(func() {
					_, err := harness.Fork(f.ctx, f.Store(), harness.Forking{Session: id, To: to})
					if err == nil {
						forks[2*i+j] = to
					} else if !errors.Is(err, client.ErrNotFound) {
						errs[3*i+j] = err
					}
				})
			}
			racing.Go(func() { errs[3*i+2] = harness.Delete(f.ctx, f.Store(), id) })
		}
		racing.Go(func() { _, errs[len(errs)-1] = f.Session(spare).Prompt(f.ctx, "bash date +%N >>log", settings) })
		racing.Wait()
		f.must(errors.Join(errs...))

		living = []string{spare}
		for _, id := range forks {
			if id == "" {
				continue
			}
			// No worker has a folder for it yet.
			if f.want(f.Session(id), wholeFiles, "a"); len(living) == 1 {
				living = append(living, id)
			} else {
				f.remove(id)
			}
		}
	}
	var racing sync.WaitGroup
	errs := make([]error, len(living))
	for i, id := range living {
		racing.Go(func() { errs[i] = harness.Delete(f.ctx, f.Store(), id) })
	}
	racing.Wait()
	f.must(errors.Join(errs...))
	f.wantMegabytes(0)
}

func TestDiscardedUploadLeavesTheWorkspaceOfItsSessionAlone(t *testing.T) {
	f := keepingFleet(t)
	disk := f.disk()
	f.keeper(disk)
	s := f.Session("s")
	f.want(s, "bash mkdir node_modules; echo kept >node_modules/m", "")
	f.want(f.Session("other"), "bash touch a", "")
	upload, err := f.Upload(f.ctx, "s", f.folder(map[string]string{"a": "1"}), client.UploadRules{})
	f.must(err)
	upload.Discard(f.ctx)

	// A worker hears of deletions in order.
	f.remove("other")
	f.awaitNoCopy(disk, "other")
	f.want(s, "look cat node_modules/m", "kept")
}

func TestDeletionRemovesAWorkspaceThatWasNeverStored(t *testing.T) {
	f := keepingFleet(t)
	disk := f.disk()
	f.keeper(disk)
	f.want(f.Session("s"), "look ls", "")
	f.remove("s")
	f.awaitNoCopy(disk, "s")
}
