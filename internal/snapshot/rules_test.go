//go:build unix

package snapshot_test

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pinion/pinion/internal/snapshot"
	st "github.com/pinion/pinion/internal/snapshot/snapshottest"
)

type reasons = map[string]string

// wantLeftOut takes a snapshot, and checks that it has all of the folder but these, and says so.
func wantLeftOut(t *testing.T, f *snapshot.Folder, store *st.Store, want reasons) {
	t.Helper()
	tree, err := snapshot.Load(t.Context(), store, take(t, f, store).Root)
	must(t, err)
	got := reasons{}
	for _, o := range tree.LeftOut {
		got[o.Path] = o.Reason
	}
	if !maps.Equal(got, want) || tree.LeftOutCount != len(want) {
		t.Fatalf("left out %d: %v, want %v", tree.LeftOutCount, got, want)
	}
	must(t, filepath.WalkDir(f.Dir, func(name string, d fs.DirEntry, err error) error {
		path := strings.TrimPrefix(name, f.Dir+"/")
		if isKept := want[path] == "" && want[path+"/"] == ""; name != f.Dir && isKept != (tree.Find(path) != nil) {
			t.Errorf("%s is in the snapshot: %v, want %v", path, !isKept, isKept)
		}
		if want[path+"/"] != "" {
			return fs.SkipDir
		}
		return err
	}))
}

func filesNamed(paths ...string) st.Files {
	files := st.Files{}
	for _, path := range paths {
		files[path] = st.File(path)
	}
	return files
}

func TestPatternsApplyInTheirOrderHoweverTheyAreSaved(t *testing.T) {
	t.Parallel()
	windows := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	for name, save := range map[string]func(string) string{
		"plain":        func(text string) string { return text },
		"no last line": strings.TrimSpace,
		"BOM and CRLF": func(text string) string { return "\uFEFF" + windows(text) },
		"UTF-16": func(text string) string {
			saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows(text))
			return saved
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := folder(t, filesNamed("node_modules/x", "src/__pycache__/x", ".venv/x", "a.1", "b.1", "a.2", "sub/a.2", "sub/b.2",
				"a.3", "b.3", "sub/only", "only", "sub/mine", "é x", ".git/a.1", ".git/node_modules/x", "sub/.git/a.3"))
			st.Files{
				".git/info/exclude": st.File(save("!.venv/\n*.1\n")),
				".gitignore":        st.File(save("!b.1\n# a comment\n\n*.2\n!a.3\né x\n.git\n")),
				"sub/.gitignore":    st.File(save("!*.2\n/only\n!mine\n")),
				".pinionignore":     st.File(save("!b.3\nmine\n")),
			}.Write(t, f.Dir)
			f.Rules.LeaveOut = []string{"*.3", "sub/b.2"}
			const cache, ignored = snapshot.ReasonCache, snapshot.ReasonIgnored
			wantLeftOut(t, f, st.NewStore(), reasons{
				"node_modules/": cache, "src/__pycache__/": cache,
				"a.1": ignored, "a.2": ignored, "sub/b.2": ignored, "a.3": ignored, "sub/only": ignored, "sub/mine": ignored, "é x": ignored,
			})
		})
	}
}

func TestNoPatternLeavesOutWhatTheLastSnapshotHas(t *testing.T) {
	t.Parallel()
	f, store := folder(t, filesNamed("out/old")), st.NewStore()
	take(t, f, store)
	st.Files{".gitignore": st.File("out/"), "out/old": st.File("changed"), "out/new": st.File("")}.Write(t, f.Dir)
	wantLeftOut(t, f, store, reasons{"out/new": snapshot.ReasonIgnored})
}

func TestNoPatternLeavesOutWhatGitTracks(t *testing.T) {
	t.Parallel()
	long := "out/" + strings.Repeat("long", 50) // In format 4, the path after it drops more bytes than one byte counts.
	for name, c := range map[string]struct{ init, then string }{
		"format 2":  {"", "update-index --index-version 2"},
		"format 3":  {"", "update-index --skip-worktree a.log"},
		"format 4":  {"", "update-index --index-version 4"},
		"SHA-256":   {"--object-format=sha256", "update-index --index-version 2"},
		"submodule": {"--separate-git-dir=../modules", "update-index --index-version 2"},
	} {
		t.Run(name, func(t *testing.T) {
			f := folder(t, st.Files{".gitignore": st.File("*.log\nout*/")})
			repo := f.Dir + "/repo"
			filesNamed("a.log", "b.log", long, "out/tracked", "out/other", "out.d/x", "node_modules/x").Write(t, repo)
			git(t, repo, strings.Fields("init -q --template= "+c.init)...)
			git(t, repo, "add", "-f", "a.log", long, "out/tracked", "node_modules")
			git(t, repo, strings.Fields(c.then)...)
			if name == "submodule" {
				st.Files{".git": st.File("gitdir: ../modules\n")}.Write(t, repo)
			}
			const ignored = snapshot.ReasonIgnored
			wantLeftOut(t, f, st.NewStore(), reasons{"repo/b.log": ignored, "repo/out/other": ignored, "repo/out.d/": ignored})
		})
	}
}

func TestBrokenIndexIsSurvived(t *testing.T) {
	t.Parallel()
	f := folder(t, filesNamed("node_modules/x", "node_modules/y"))
	git(t, f.Dir, "init", "-q", "--template=")
	git(t, f.Dir, "add", ".")
	git(t, f.Dir, "update-index", "--index-version", "4")
	index := st.Read(t, f.Dir)[".git/index"].Data
	for i := range index {
		for _, broken := range []string{index[:i], index[:i] + "\xff" + index[i+1:], index[:i] + strings.Repeat("\xff", 20)} {
			if paths := snapshot.TrackedPaths([]byte(broken)); len(paths) != 0 && len(paths) != 2 {
				t.Errorf("broken at %d: paths = %q, want both or none", i, paths)
			}
		}
	}
}

func TestLargeFilesAreLeftOutOnceTheyChange(t *testing.T) {
	t.Parallel()
	f, store := folder(t, st.Files{"same": st.File("123456"), "edited": st.File("123456")}), st.NewStore()
	take(t, f, store)
	f.Rules.MaxFile = 5
	st.Files{"same": st.File("123456"), "edited": st.File("654321"), "new": st.File("123456"), "fits": st.File("12345"), ".git/pack": st.File("123456")}.Write(t, f.Dir)
	wantLeftOut(t, f, store, reasons{"edited": snapshot.ReasonTooLarge, "new": snapshot.ReasonTooLarge})
	f.Rules.MaxFile = -1
	wantLeftOut(t, f, store, reasons{})
}

func TestHiddenAndSpecialFilesAreLeftOut(t *testing.T) {
	t.Parallel()
	f, store := folder(t, filesNamed("data/key", ".git/key", ".env")), st.NewStore()
	take(t, f, store)
	st.Files{".pinionignore": st.File("!*"), "dangling": st.Link("missing")}.Write(t, f.Dir)
	must(t, os.Link(f.Dir+"/.env", f.Dir+"/copy"))
	must(t, syscall.Mkfifo(f.Dir+"/.gitignore", 0o600))
	f.Rules.Hidden = []string{f.Dir + "/data", ".git/key", ".env", "missing", "dangling"}
	const hidden = snapshot.ReasonHidden
	wantLeftOut(t, f, store, reasons{"data/": hidden, ".git/key": hidden, ".env": hidden, "copy": hidden, "dangling": hidden, ".gitignore": snapshot.ReasonSpecial})
}

func TestUnreadableFilesAreLeftOut(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root reads everything; TestAsAnOrdinaryUser runs this")
	}
	f := folder(t, st.Files{"file": {Data: "x"}, "shut": {Mode: fs.ModeDir}, "names": {Mode: fs.ModeDir | 0o400}, "names/x": st.File(""), "z": st.File("z")})
	const unreadable = snapshot.ReasonUnreadable
	wantLeftOut(t, f, st.NewStore(), reasons{"file": unreadable, "shut/": unreadable, "names/": unreadable})
}

func TestRestoreCanKeepUnreadableFiles(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root reads everything; TestAsAnOrdinaryUser runs this")
	}
	f, store := folder(t, st.Files{"file": {Data: "x"}}), st.NewStore()
	must(t, f.Restore(t.Context(), store, take(t, f, store), true))
	wantLeftOut(t, f, store, reasons{"file": snapshot.ReasonUnreadable})
}

func TestOmissionsAreCountedPastTheFirstHundred(t *testing.T) {
	t.Parallel()
	f := folder(t, numbered(150))
	f.Rules.LeaveOut = []string{"file*"}
	if tree := take(t, f, st.NewStore()); len(tree.LeftOut) != 100 || tree.LeftOutCount != 150 {
		t.Errorf("listed %d of %d, want 100 of 150", len(tree.LeftOut), tree.LeftOutCount)
	}
}

func TestTooLargeFolderStoresNothing(t *testing.T) {
	t.Parallel()
	f, store := folder(t, st.Files{"a": st.File("123"), "data/1": st.File("12"), "data/2": st.File("12")}), st.NewStore()
	f.Rules.MaxTotal = 6
	if _, err := f.Take(t.Context(), store); !errors.Is(err, snapshot.ErrTooLarge) || !strings.Contains(err.Error(), `"data"`) || store.Puts > 0 {
		t.Errorf("Take = %v after %d puts, want ErrTooLarge that names data, and none", err, store.Puts)
	}
	f.Rules.MaxTotal = 7
	take(t, f, store)
}

func TestRestoreCanKeepWhatATakeWouldLeaveOut(t *testing.T) {
	t.Parallel()
	f, store := folder(t, st.Files{".gitignore": st.File("*.log"), "src/a": st.File("a")}), st.NewStore()
	f.Rules.MaxFile = 20
	first := take(t, f, store)
	want := st.Read(t, f.Dir)
	st.Files{".gitignore": st.File("out/"), "was-kept.log": st.File("")}.Write(t, f.Dir)
	take(t, f, store)

	leftOut := st.Files{"src/b.log": st.File(""), "node_modules": st.Dir(), "node_modules/x": st.File(""), "large": st.File(st.Noise(1, 21))}
	leftOut.Write(t, f.Dir)
	st.Files{"out/x": st.File(""), "src/.gitignore": st.File("b"), "src/b": st.File(""), "new/c.log": st.File("")}.Write(t, f.Dir)
	must(t, f.Restore(t.Context(), store, first, true))
	maps.Copy(leftOut, want)
	st.Read(t, f.Dir).Want(t, leftOut)
	if got := take(t, f, store); !slices.EqualFunc(got.Entries, first.Entries, func(a, b snapshot.Entry) bool { return a.Path == b.Path }) {
		t.Errorf("the next snapshot has %v, want %v", got.Entries, first.Entries)
	}

	must(t, f.Restore(t.Context(), store, first, false))
	st.Read(t, f.Dir).Want(t, want)
}
