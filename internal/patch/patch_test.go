//go:build unix

package patch_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/pinion/pinion/internal/patch"
	"github.com/pinion/pinion/internal/snapshot"
	st "github.com/pinion/pinion/internal/snapshot/snapshottest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line overrides these.
	_ = flag.Set("rapid.checks", "60")
	os.Exit(m.Run())
}

type tb interface {
	st.TB
	Cleanup(func())
	Context() context.Context
}

func must(t tb, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func folder(t tb, files st.Files) string {
	dir, err := os.MkdirTemp("", "patch")
	must(t, err)
	t.Cleanup(func() { must(t, snapshot.RemoveAll(dir)) })
	files.Write(t, dir)
	return dir
}

func tree(t tb, store *st.Store, files st.Files) *snapshot.Tree {
	tree, err := (&snapshot.Folder{Dir: folder(t, files)}).Take(t.Context(), store)
	must(t, err)
	return tree
}

func diff(t tb, a, b st.Files) string {
	var out bytes.Buffer
	store := st.NewStore()
	must(t, patch.Write(t.Context(), &out, store, tree(t, store, a), tree(t, store, b)))
	return out.String()
}

func needGit(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
}

func git(t tb, dir, input string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "git", args...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(input)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("git %v: %v\n%.2000s\n%.4000s", args, err, out, input)
	}
}

// expressible returns what git can say of the files.
func expressible(files st.Files) st.Files {
	seen := st.Files{}
	for path, node := range files {
		if node.Mode.IsRegular() {
			node.Mode = 0o644 | node.Mode&0o100
		}
		if !node.Mode.IsDir() && !strings.HasPrefix(path, ".git/") {
			seen[path] = node
		}
	}
	return seen
}

// wantApplies checks that git makes b of a with the patch.
func wantApplies(t tb, text string, a, b st.Files, inRepository bool) {
	t.Helper()
	a, b = expressible(a), expressible(b)
	if maps.Equal(a, b) {
		if text != "" {
			t.Fatalf("patch = %q, want none", text)
		}
		return
	}
	dir, args := folder(t, a), []string{"apply"}
	if inRepository {
		git(t, dir, "", "init", "-q", "--template=")
		git(t, dir, "", "add", ".")
		args = append(args, "--index")
	}
	git(t, dir, text, args...)
	expressible(st.Read(t, dir)).Want(t, b)
}

func TestGitAppliesThePatchBetweenRandomTrees(t *testing.T) {
	needGit(t)
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		a := st.Files{}.Edited(t).Edited(t)
		b, dir := a.Edited(t), folder(t, a)
		for path := range expressible(b) {
			if _, err := os.Lstat(filepath.Join(dir, path)); errors.Is(err, syscall.ELOOP) {
				t.Skip("git cannot put a folder in the place of a symlink that loops")
			}
		}
		wantApplies(t, diff(t, a, b), a, b, rapid.Bool().Draw(t, "inRepository"))
	})
}

func TestGitAppliesEveryChangeOfKind(t *testing.T) {
	needGit(t)
	t.Parallel()
	kinds := []st.Files{
		{}, {"": st.File("")}, {"": {Mode: 0o755}}, {"": st.File("a\nb\n")}, {"": st.File("a\nb")}, {"": st.File("a\r\nb\r\n")}, {"": {Mode: 0o755, Data: "a\nb\n"}},
		{"": st.File("\x00a")}, {"": {Mode: 0o755, Data: "\x00b"}}, {"": st.Link("a")}, {"": st.Link("b\n")}, {"/x": st.File("x")},
	}
	a, b := st.Files{}, st.Files{}
	for i, from := range kinds {
		for j, to := range kinds {
			name := fmt.Sprintf([]string{"%d-%d", "%d to \"%d\"\n"}[(i+j)%2], i, j)
			for below, node := range from {
				a[name+below] = node
			}
			for below, node := range to {
				b[name+below] = node
			}
		}
	}
	text := diff(t, a, b)
	wantApplies(t, text, a, b, false)
	wantApplies(t, text, a, b, true)
}

func TestPatchReadsLikeGits(t *testing.T) {
	needGit(t)
	t.Parallel()
	a := st.Files{"run": st.File("1\n2\n3\n4\n5\n6\n7\n8\n9\n")}
	b := st.Files{"new": st.File("x"), "run": {Mode: 0o755, Data: "1\n2\n3\n4\nfive\n6\n7\n8\n9\n"}}
	got, dir := diff(t, a, b), folder(t, a)
	git(t, dir, "", "init", "-q", "--template=")
	git(t, dir, "", "add", ".")
	b.Write(t, dir)
	git(t, dir, "", "add", "-N", "new")
	git(t, dir, "", "diff", "--full-index", "--output=.git/patch")
	if want := st.Read(t, dir)[".git/patch"].Data; got != want {
		t.Errorf("patch:\n%s\nwant:\n%s", got, want)
	}
}

func TestPathsThatGitRefusesAreLeftOut(t *testing.T) {
	needGit(t)
	t.Parallel()
	allowed := st.Files{".github/x": st.File("x"), ".gitattributes": st.File(""), "a.git": st.File("x"), "a/.gitmodules": st.File("x"), "gitmod~5": st.Link("x")}
	b := maps.Clone(allowed)
	for _, path := range []string{".git/config", "a/.git", "b/.GIT/x", "git~1/x", ".git. /x", ".git:x", `a\.git\x`} {
		b[path] = st.File("x")
	}
	for _, path := range []string{".gitmodules", "b/.GitModules .", "gitmod~1", "gi7eb~10"} {
		b[path] = st.Link("x")
	}
	wantApplies(t, diff(t, nil, b), nil, allowed, true)
}

func TestManyEditsStaySmall(t *testing.T) {
	needGit(t)
	t.Parallel()
	var before, after strings.Builder
	for i := range 20_000 {
		fmt.Fprintln(&before, "line", i)
		if i%20 == 0 {
			after.WriteString("edited ")
		}
		fmt.Fprintln(&after, "line", i)
	}
	a, b := st.Files{"x": st.File(before.String())}, st.Files{"x": st.File(after.String())}
	text := diff(t, a, b)
	if got := strings.Count(text, "\n-line"); got != 1000 {
		t.Errorf("the patch removes %d lines, want 1000", got)
	}
	wantApplies(t, text, a, b, false)
}

// Past its limit the search for common lines is approximate, and the patch must still be exact.
func TestGitAppliesThePatchBetweenUnrelatedTexts(t *testing.T) {
	needGit(t)
	t.Parallel()
	text := func(seed, lines, kinds int) st.Node {
		var text strings.Builder
		for _, c := range []byte(st.Noise(byte(seed), lines)) {
			fmt.Fprintln(&text, int(c)%kinds)
		}
		return st.File(text.String())
	}
	a, b := st.Files{}, st.Files{}
	for i := range 100 {
		a[fmt.Sprint(i)], b[fmt.Sprint(i)] = text(i, 20+i*7, 2+i%13*i), text(100+i, 20+i*37%500, 2+i%13*i)
	}
	wantApplies(t, diff(t, a, b), a, b, false)
}

func TestLargeTextIsStreamedAsBinaryAndCanBeReversed(t *testing.T) {
	needGit(t)
	t.Parallel()
	large := strings.Repeat("a rather long line of text in a file\n", 120_000)
	a, b := st.Files{"x": st.File(large)}, st.Files{"x": st.File("first\n" + large)}
	text, dir := diff(t, a, b), folder(t, a)
	if !strings.Contains(text, "GIT binary patch") {
		t.Errorf("patch = %.200q, want a binary one", text)
	}
	git(t, dir, text, "apply")
	expressible(st.Read(t, dir)).Want(t, b)
	git(t, dir, text, "apply", "-R")
	expressible(st.Read(t, dir)).Want(t, a)
}

func TestChanges(t *testing.T) {
	t.Parallel()
	store, x := st.NewStore(), st.File("x")
	from := tree(t, store, st.Files{"a": x, "a.b": x, "edited": x, "private": x, "run": x, "same": x, ".git/HEAD": x})
	to := tree(t, store, st.Files{"a/b": x, "a.b": x, "edited": st.File("y"), "empty": st.Dir(), "private": {Mode: 0o600, Data: "x"}, "run": {Mode: 0o755, Data: "x"}, "same": x})
	var got []string
	for _, c := range patch.Changes(from, to) {
		got = append(got, fmt.Sprint(c.Kind, " ", c.Path))
	}
	if want := []string{"removed a", "added a/b", "changed edited", "changed run"}; !slices.Equal(got, want) {
		t.Errorf("Changes = %q, want %q", got, want)
	}
}

func TestErrorsOfTheSourceAndTheWriterAreReturned(t *testing.T) {
	t.Parallel()
	store := st.NewStore()
	for _, content := range []string{"text", st.Noise(1, 200_000)} {
		to := tree(t, store, st.Files{"x": st.File(content)})
		if err := patch.Write(t.Context(), io.Discard, st.NewStore(), &snapshot.Tree{}, to); !errors.Is(err, snapshot.ErrDamaged) {
			t.Errorf("without the packs: Write = %v, want ErrDamaged", err)
		}
		r, w := io.Pipe()
		must(t, r.Close())
		if err := patch.Write(t.Context(), w, store, &snapshot.Tree{}, to); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("to a closed pipe: Write = %v, want its error", err)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	alike := strings.Repeat("\n", 1900) + "x"
	for name, c := range map[string][2]string{
		"Binary50MB":  {"", st.Noise(1, 50e6)},
		"ShortLines":  {strings.Repeat(alike, 100), strings.Repeat(alike[7:]+"y", 100)},
		"ManyChanges": {strings.Repeat("a\nb\nc\n", 60_000), strings.Repeat("a\nc\nd\n", 60_000)},
	} {
		b.Run(name, func(b *testing.B) {
			store := st.NewStore()
			from, to := tree(b, store, st.Files{"x": st.File(c[0])}), tree(b, store, st.Files{"x": st.File(c[1])})
			b.ReportAllocs()
			for b.Loop() {
				must(b, patch.Write(b.Context(), io.Discard, store, from, to))
			}
		})
	}
}
