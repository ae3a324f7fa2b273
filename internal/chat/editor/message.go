package editor

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pinion/pinion/internal/picture"
	"github.com/pinion/pinion/pkg/llm"
)

var imageEndings = []string{".png", ".jpg", ".jpeg", ".gif", ".webp"}

// Message returns text as a user's message, with the images that it names. Relative paths start from folder.
// An error says what to change, and may quote the text, so it needs painting like any other.
func Message(text, folder string) (llm.Message, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return llm.Message{}, errors.New("the message is empty")
	case strings.ContainsRune(text, 0):
		return llm.Message{}, errors.New("the message has NUL bytes, as binary data and UTF-16 do; remove the paste that has them")
	case !utf8.ValidString(text):
		return llm.Message{}, errors.New("the message is not UTF-8 text; remove the paste that is not")
	}
	message := llm.User(text)
	var attached []string
	for w := range wordsOf(text) {
		name, path := imageIn(w, folder)
		if path == "" || slices.Contains(attached, path) {
			continue
		}
		if attached = append(attached, path); len(attached) > picture.MaxCount {
			return llm.Message{}, fmt.Errorf("a message can hold at most %d images; put the names of the others in backticks", picture.MaxCount)
		}
		image, err := readImage(path)
		if err != nil {
			return llm.Message{}, fmt.Errorf("cannot attach %s: %w. To only mention it, put it in backticks", name, err)
		}
		message.Content = append(message.Content, image)
	}
	return message, nil
}

// imageIn returns no path unless w names an image. Without an @, that takes a whole path at which there is something.
func imageIn(w word, folder string) (name, path string) {
	name = strings.TrimRight(w.text, `.,;:!?)"'。，`)
	if !slices.Contains(imageEndings, strings.ToLower(filepath.Ext(name))) || !w.mention && !isWholePath(name) {
		return "", ""
	}
	if address, err := url.Parse(name); err == nil && address.Scheme == "file" {
		name = address.Path
	}
	path = resolve(folder, name)
	if _, err := os.Lstat(path); err != nil && !w.mention {
		return "", ""
	}
	return name, path
}

func readImage(path string) (llm.Block, error) {
	data, err := readStart(path, picture.MaxBytes+1)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return llm.Block{}, failed.Err // The caller names the file.
	} else if err != nil {
		return llm.Block{}, err
	}
	mimeType, err := picture.Check(data)
	return llm.Image(mimeType, data), err
}
