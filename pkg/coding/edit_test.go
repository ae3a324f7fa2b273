package coding_test

import (
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// edits makes the arguments of edit from pairs of old and new text.
func edits(path string, pairs ...string) args {
	var list []args
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, args{"oldText": pairs[i], "newText": pairs[i+1]})
	}
	return args{"path": path, "edits": list}
}

func TestEditChangesOnlyWhatItMatched(t *testing.T) {
	type pairs = []string
	for name, c := range map[string]struct {
		file  string
		pairs pairs
		want  string
	}{
		"swap":                     {"a b", pairs{"b", "a", "a", "b"}, "b a"},
		"touching":                 {"abcd", pairs{"ab", "1", "cd", "2"}, "12"},
		"everything":               {"all\n", pairs{"all\n", ""}, ""},
		"dollar signs":             {"x", pairs{"x", `$1 $& \1`}, `$1 $& \1`},
		"CRLF":                     {"a\r\nb\r\nc\r\n", pairs{"a\nb", "1\n2\n3"}, "1\r\n2\r\n3\r\nc\r\n"},
		"CRLF, one line to two":    {"a\r\nb", pairs{"b", "b\nc"}, "a\r\nb\r\nc"},
		"CRLF, from a line's end":  {"a\r\nb\r\n", pairs{"\nb", ""}, "a\r\n"},
		"CRLF changed on purpose":  {"a\r\nb\r\n", pairs{"a\r\n", "a\n"}, "a\nb\r\n"},
		"CRLF typed for LF":        {"a\nb\n", pairs{"a\r\nb", "1\r\n2"}, "1\n2\n"},
		"CR":                       {"a\rb\r", pairs{"a\nb", "a\nx\nb"}, "a\rx\rb\r"},
		"mixed, a line deleted":    {"a\r\nb\nc\r\nd\n", pairs{"a\nb\nc\n", "a\nc\n"}, "a\r\nc\r\nd\n"},
		"byte order mark":          {"\uFEFFa\n", pairs{"a", "b"}, "\uFEFFb\n"},
		"Latin-1":                  {"caf\xe9 na\xefve \x81\n", pairs{"café", "thé à"}, "th\xe9 \xe0 na\xefve \x81\n"},
		"UTF-8 with a stray byte":  {"é é \xff x", pairs{"x", "ü"}, "é é \xff ü"},
		"UTF-16":                   {utf16(unicode.BigEndian, "😀\r\nb"), pairs{"b", "é\n😀"}, utf16(unicode.BigEndian, "😀\r\né\r\n😀")},
		"no last newline":          {"a\nb", pairs{"b\n", "b\nc\n"}, "a\nb\nc"},
		"trailing spaces":          {"a  \nb \nc \n", pairs{"a\nb", "x"}, "x \nc \n"},
		"invented trailing spaces": {"a\nb\n", pairs{"a \nb ", "x"}, "x\n"},
		"quotes and dashes":        {"“keep” it’s 1–2 — ok  \n", pairs{"it's 1-2", "done"}, "“keep” done — ok  \n"},
		"repeated lines": {
			"s = \"“a”\"  \nn = 1\nt = \"‘b’\"\nm = 1\n",
			pairs{"s = \"\"a\"\"\nn = 1\nt = \"'b'\"\nm = 1", "s = \"\"a\"\"\nn = 2\nt = \"'b'\"\nm = 2"},
			"s = \"“a”\"  \nn = 2\nt = \"‘b’\"\nm = 2\n",
		},
		"exact beats forgiven": {"it’s it's", pairs{"it's", "x"}, "it’s x"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.put("file", c.file)
			w.succeed("edit", edits("file", c.pairs...))
			if got := w.get("file"); got != c.want {
				t.Errorf("file = %q, want %q", got, c.want)
			}
		})
	}
}

func TestFailedEditChangesNothingAndSaysWhatToDo(t *testing.T) {
	for name, c := range map[string]struct {
		file           string
		pairs, phrases []string
	}{
		"no match":          {"a b", []string{"a", "1", "z", "2"}, []string{"no edit was made", "edits[1]", "read the file again"}},
		"only in new text":  {"a", []string{"a", "b", "b", "c"}, []string{"edits[1]", "not found"}},
		"several":           {"x\ny\nx\n", []string{"x", "z"}, []string{"2 times (lines 1, 3)", "nearby lines"}},
		"overlapping self":  {"aaa", []string{"aa", "b"}, []string{"2 times"}},
		"several, forgiven": {"it’s\nit‘s\n", []string{"it's", "z"}, []string{"2 times (lines 1, 2)"}},
		"overlap":           {"abc", []string{"bc", "1", "ab", "2"}, []string{"edits[1] and edits[0] overlap", "merge"}},
		"every problem":     {"a a", []string{"a", "1", "", "2"}, []string{"edits[0]", "edits[1]: oldText is empty"}},
		"indentation":       {"if x {\n\treturn\n}\n", []string{"if x {\n  return\n}", ""}, []string{`line 2 is "\treturn"`}},
		"already made":      {"\nthe corrected line\n", []string{"the wrong line", "the corrected line"}, []string{"already at line 2"}},
		"empty file":        {"", []string{"a", "b"}, []string{"file is empty", "write"}},
		"no change":         {"a", []string{"a", "a"}, []string{"change nothing"}},
		"not in Latin-1":    {"caf\xe9", []string{"caf", "日"}, []string{"Windows-1252", "iconv"}},
		"binary":            {"a\x00", []string{"a", "b"}, []string{"binary"}},
		"too large":         {"a" + strings.Repeat("\n", 16<<20), []string{"a", "b"}, []string{"16 MiB", "sed"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t)
			w.put("file", c.file)
			w.fail("edit", edits("file", c.pairs...), c.phrases...)
			if got := w.get("file"); got != c.file {
				t.Errorf("file = %.100q, want it unchanged", got)
			}
		})
	}
}

func TestEditAcceptsTheShapesThatModelsSend(t *testing.T) {
	w := newWorkspace(t)
	for _, a := range []args{
		{"path": "file", "oldText": "a", "newText": "b"},
		{"path": "file", "edits": args{"oldText": "a", "newText": "b"}},
		{"path": "file", "edits": `[{"oldText": "a", "newText": "b"}]`},
	} {
		w.put("file", "a")
		if w.succeed("edit", a); w.get("file") != "b" {
			t.Errorf("after %v, file = %q, want b", a, w.get("file"))
		}
	}
	w.fail("edit", args{"path": "file", "edits": []args{}}, "invalid arguments")
	w.fail("edit", args{"path": "file", "edits": args{"oldText": "b"}}, "newText")
}

func TestGitAppliesTheDiff(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip(err)
	}
	w := newWorkspace(t)
	original := numbered(100, 140) + "dos\r\nend"
	w.put("file", original)
	d := detailsOf(t, w.succeed("edit", edits("file", "end", "END", "104\n105\n", "104\nx\ny\n")))
	edited := w.get("file")

	w.put("file", original)
	git := exec.CommandContext(t.Context(), "git", "apply")
	git.Dir, git.Stdin = w.dir, strings.NewReader(d.Diff)
	if output, err := git.CombinedOutput(); err != nil || w.get("file") != edited {
		t.Errorf("git apply: %v, %s; file = %q, want %q; the diff:\n%s", err, output, w.get("file"), edited, d.Diff)
	}
	if d.FirstChangedLine != 6 {
		t.Errorf("firstChangedLine = %d, want 6", d.FirstChangedLine)
	}
}

func TestLongDiffIsCutButTheEditIsWhole(t *testing.T) {
	w := newWorkspace(t)
	w.put("file", "x\n")
	long := numbered(1, 60_000)
	d := detailsOf(t, w.succeed("edit", edits("file", "x\n", long)))
	if !d.DiffTruncated || len(d.Diff) > 256<<10 || w.get("file") != long {
		t.Errorf("diff of %d bytes (truncated: %v) and file of %d; want a cut diff and %d", len(d.Diff), d.DiffTruncated, len(w.get("file")), len(long))
	}
}

func TestFileOfTooManyLinesIsEditedWithoutADiff(t *testing.T) {
	w, rest := newWorkspace(t), strings.Repeat("\n", 1_000_000)
	w.put("file", "\nold"+rest)
	d := detailsOf(t, w.succeed("edit", edits("file", "old", "new")))
	if !d.DiffTruncated || d.Diff != "--- a/file\n+++ b/file\n@@ -0,0 +0,0 @@\n" || d.FirstChangedLine != 2 || w.get("file") != "\nnew"+rest {
		t.Errorf("details = %+v and the file begins %.9q; want the edit at line 2, and only the head of a diff", d, w.get("file"))
	}
}

func TestParallelEditsAllLand(t *testing.T) {
	w := newWorkspace(t)
	w.put("file", numbered(10, 19))
	var calls sync.WaitGroup
	for n := 10; n < 20; n++ {
		path := []string{"file", "./file", w.dir + "/file"}[n%3]
		calls.Go(func() {
			if result := w.call("edit", edits(path, fmt.Sprint(n), fmt.Sprint(n+40))); result.IsError {
				t.Error(result.Text())
			}
		})
	}
	calls.Wait()
	if got, want := w.get("file"), numbered(50, 59); got != want {
		t.Errorf("file = %q, want %q", got, want)
	}
}
