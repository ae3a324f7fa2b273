package snapshottest

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"runtime"
	"strings"

	"pgregory.net/rapid"
)

// Noise returns bytes that do not compress, the same for the same seed.
func Noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func names() *rapid.Generator[string] {
	// There are few, so that they meet; some sort on either side of "a/".
	odd := []string{
		"a", "b", "a.b", "a-", "a0", "a b", " ", "a ", "-rf", "...", "*", "#", "!a", `"q"`, `a\b`, "a\nb", "\t", "a\r", "\x1b[2J",
		"é", "日本", "a b b", "dev", "null", "a 2020-01-02 03:04:05", strings.Repeat("n", 255),
	}
	if runtime.GOOS == "linux" { // Other systems refuse these, or take them for names above.
		odd = append(odd, "A", "e\u0301", "\xff\xfe")
	}
	return rapid.OneOf(rapid.SampledFrom(odd[:2]), rapid.SampledFrom(odd))
}

func contents() *rapid.Generator[string] {
	lines := rapid.SliceOfN(rapid.SampledFrom([]string{
		"one\n", "two\n", "three\n", "\n", "one\r\n", "\r", "no end", " \t\n", "\xff\n", "\xef\xbb\xbf",
		"-- a/x\n", "++ b/x\n", "@@ -1 +1 @@\n", "\\ No newline at end of file\n", "diff --git a/x b/x\n",
	}), 0, 30)
	return rapid.Custom(func(t *rapid.T) string {
		if rapid.IntRange(0, 3).Draw(t, "kind") == 3 {
			return Noise(rapid.ByteRange(0, 2).Draw(t, "seed"), rapid.SampledFrom([]int{1, 52, 200, 5000, 70_000, 300_000}).Draw(t, "size"))
		}
		return strings.Join(lines.Draw(t, "lines"), "")
	})
}

func nodes() *rapid.Generator[Node] {
	return rapid.Custom(func(t *rapid.T) Node {
		switch rapid.IntRange(0, 4).Draw(t, "type") {
		case 3:
			return Node{Mode: fs.ModeDir | rapid.SampledFrom([]fs.FileMode{0o755, 0o700, 0o555, 0o500, 0o777}).Draw(t, "mode")}
		case 4:
			return Link(rapid.OneOf(names(), rapid.SampledFrom([]string{".", "..", "../a", "a/b", "b/", "/no/such/place"})).Draw(t, "target"))
		}
		return Node{fileModes().Draw(t, "mode"), contents().Draw(t, "content")}
	})
}

func fileModes() *rapid.Generator[fs.FileMode] {
	return rapid.SampledFrom([]fs.FileMode{0o644, 0o755, 0o600, 0o444, 0o400, 0o777, 0o500})
}

// Edited returns a copy of f after some random edits. Their owner can read all that it has.
func (f Files) Edited(t *rapid.T) Files {
	next := Files{}
	maps.Copy(next, f)
	for range rapid.IntRange(1, 12).Draw(t, "edits") {
		path := strings.Join(rapid.SliceOfN(names(), 1, 3).Draw(t, "path"), "/")
		if len(next) == 0 {
			next.put(path, nodes().Draw(t, "node"))
			continue
		}
		old := rapid.SampledFrom(next.Paths()).Draw(t, "old")
		switch node, edit := next[old], rapid.IntRange(0, 7).Draw(t, "edit"); {
		case edit <= 1 && node.Mode.IsRegular():
			start := rapid.IntRange(0, len(node.Data)).Draw(t, "start")
			end := min(len(node.Data), start+rapid.IntRange(0, 20).Draw(t, "cut"))
			next[old] = Node{node.Mode, node.Data[:start] + contents().Draw(t, "insert") + node.Data[end:]}
		case edit == 2 && node.Mode.IsRegular():
			next[old] = Node{fileModes().Draw(t, "mode"), node.Data}
		case edit == 3:
			next.remove(old)
		case edit == 4:
			next.remove(old)
			next.put(path, node)
		case edit == 5:
			next.put(old, nodes().Draw(t, "node"))
		default:
			next.put(path, nodes().Draw(t, "node"))
		}
	}
	return next
}

func (f Files) remove(path string) {
	maps.DeleteFunc(f, func(other string, _ Node) bool { return other == path || strings.HasPrefix(other, path+"/") })
}

// put sets a path, and makes folders of all above it.
func (f Files) put(path string, node Node) {
	f.remove(path)
	f[path] = node
	for i, c := range []byte(path) {
		if c == '/' && !f[path[:i]].Mode.IsDir() {
			f[path[:i]] = Dir()
		}
	}
}
