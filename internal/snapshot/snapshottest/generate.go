package snapshottest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// Generate fills dir with a tree like a project's, the same every time: so many files, twenty to a folder,
// of about that many bytes in all. Most are small and a few are large; their text shrinks to about
// half when compressed. The file at PathOf(0) is a small one.
func Generate(dir string, files int, bytes int64) error {
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 4096)
	for i := range words {
		word := make([]byte, 2+random.IntN(9))
		for j := range word {
			word[j] = byte('a' + random.IntN(26))
		}
		words[i] = string(word) + string("    (.,\n"[i%8])
	}
	var text []byte
	for i := range files {
		// Of a hundred files, ninety have half the mean size, nine have three times, and one has 28 times as much.
		size := bytes / int64(files) / 2
		if i%100 == 99 {
			size *= 56
		} else if i%10 == 9 {
			size *= 6
		}
		for text = text[:0]; int64(len(text)) < size; {
			text = append(text, words[random.IntN(1+random.IntN(1+random.IntN(len(words))))]...)
		}
		path := filepath.Join(dir, PathOf(i))
		if i%20 == 0 {
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				return err
			}
		}
		if err := os.WriteFile(path, text[:size], 0o644); err != nil {
			return err
		}
	}
	return nil
}

// PathOf returns the path of the ith file that Generate writes.
func PathOf(i int) string { return fmt.Sprintf("module%d/package%d/file%d.go", i/400, i/20%20, i%20) }
