package index_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/pinion/pinion/pkg/index"
	"github.com/pinion/pinion/pkg/session"
)

func TestUnusableFileIsRebuilt(t *testing.T) {
	s := inMemory(t)
	s.say("a", "apple")
	s.wantListed("a")
	sound, err := os.ReadFile(s.Path)
	must(t, err)
	const page, userVersion = 4096, 60
	ofVersion := func(version uint32) []byte {
		data := bytes.ReplaceAll(sound, []byte("apple"), []byte("wrong"))
		binary.BigEndian.PutUint32(data[userVersion:], version)
		return data
	}
	files := map[string][]byte{
		"empty": nil, "text": []byte("not a database"), "cut short": sound[:len(sound)/2], "older": ofVersion(0), "newer": ofVersion(1000),
	}
	for at := 0; at < len(sound); at += page {
		data := bytes.Clone(sound)
		clear(data[at : at+page])
		files[fmt.Sprint("without page ", at/page)] = data
	}
	for name, data := range files {
		t.Log(name)
		must(t, os.WriteFile(s.Path, data, 0o600))
		s.wantFound("apple", "a/e1")
		s.wantListed("a")
	}
	must(t, os.RemoveAll(filepath.Dir(s.Path)))
	s.wantFound("apple", "a/e1")
	if !s.onDisk("apple") || len(s.notices) > 0 {
		t.Errorf("the file was not made again; notices: %q", s.notices)
	}
}

func TestFileIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no such permissions")
	}
	s := inMemory(t)
	s.wantListed()
	for _, path := range []string{s.Path, filepath.Dir(s.Path)} {
		info, err := os.Stat(path)
		if must(t, err); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestAnswersNeedNoFile(t *testing.T) {
	s := inMemory(t)
	s.say("a", "apple")
	must(t, os.WriteFile(filepath.Dir(s.Path), nil, 0o600)) // Unlike permissions, this stops root too.
	if s.wantFound("apple", "a/e1"); len(s.notices) != 1 || !strings.Contains(s.notices[0], s.Path) {
		t.Errorf("notices = %q, want one that names the file", s.notices)
	}
	s.Path = ""
	s.wantListed("a")
}

func TestCallsShareAFileWhileSessionsGrow(t *testing.T) {
	s := inMemory(t)
	s.Notice = nil
	var group errgroup.Group
	for i := range 12 {
		s.say(fmt.Sprint("s", i%3), "apple")
		group.Go(func() error {
			hits, err := s.Search(t.Context(), "apple", index.Filter{})
			if err == nil && len(hits) <= i {
				err = fmt.Errorf("%d hits, want at least %d", len(hits), i+1)
			}
			return err
		})
	}
	must(t, group.Wait())
	if hits := s.search("apple", index.Filter{}); len(hits) != 12 {
		t.Errorf("%d hits in the end, want 12", len(hits))
	}
}

func TestWaitForTheFileIsToldOfAndCanBeEnded(t *testing.T) {
	s := inMemory(t)
	s.wantListed()
	lock := flock.New(s.Path + ".lock")
	must(t, lock.Lock())
	defer func() { must(t, lock.Unlock()) }()
	ctx, cancel := context.WithCancel(t.Context())
	s.Notice = func(string) { cancel() }
	if _, err := s.Sessions(ctx, index.Filter{}); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want that of the context", err)
	}
}

func TestDeletedTextLeavesTheFile(t *testing.T) {
	for _, how := range []string{"by the next answer", "by Refresh"} {
		t.Run(how, func(t *testing.T) {
			s := inMemory(t)
			// Enough words for several pages and segments, so that some are the keys of pages.
			for round := range 3 {
				var secret strings.Builder
				for i := range 1000 {
					fmt.Fprintf(&secret, "%dcanary%d ", i, round)
				}
				s.say("gone", secret.String())
				s.setFact("gone", session.FactName, "", fmt.Sprint("canary name ", round))
				s.say("kept", "apple")
				s.wantListed("gone", "kept")
			}
			if s.delete("gone"); !s.onDisk("canary") {
				t.Fatal("the file never had the text")
			}
			if how == "by Refresh" {
				must(t, s.Refresh(t.Context(), "gone"))
			} else {
				s.wantListed("kept")
			}
			if s.onDisk("canary") {
				t.Error("the file still has the text")
			}
			s.wantFound("canary")
			s.wantFound("apple", "kept/e6", "kept/e4", "kept/e2")
		})
	}
}

func TestRefreshMakesNoFile(t *testing.T) {
	s := inMemory(t)
	s.say("a", "apple")
	must(t, s.Refresh(t.Context(), "a"))
	if _, err := os.Stat(filepath.Dir(s.Path)); err == nil {
		t.Error("the folder was made")
	}
}
