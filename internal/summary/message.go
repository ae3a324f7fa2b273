package summary

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pinion/pinion/internal/tokens"
	"github.com/pinion/pinion/pkg/llm"
	"github.com/pinion/pinion/pkg/session"
)

// Compaction returns the message that gives a model a compaction's summary and files, within its share of a window, which is zero if unknown.
func Compaction(entry *session.Entry, window int64) *llm.Message {
	return message("The earlier part of this conversation no longer fits the context, and this summary stands in for it. Go on from where it ends.", entry, window)
}

// Branch is like [Compaction], for a branch summary.
func Branch(entry *session.Entry, window int64) *llm.Message {
	return message("The conversation went another way from here, and has been taken back. This is a summary of that branch; its changes to files may still be in place.", entry, window)
}

func message(preface string, entry *session.Entry, window int64) *llm.Message {
	window = cmp.Or(window, assumedWindow)
	modified := list("Files modified", entry.ModifiedFiles, window/10)
	read := list("Files read", entry.ReadFiles, window/8-tokens.Text(modified))
	return new(llm.User(preface + "\n\n<summary>\n" + shorten(entry.Summary, window/4) + "\n</summary>" + modified + read))
}

func list(title string, files []string, room int64) string {
	if len(files) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("\n\n" + title + ":")
	for i, file := range files {
		line := fmt.Sprintf("\n- %q", file)
		if room -= tokens.Text(line) + 1; room < 0 {
			fmt.Fprintf(&text, "\n- and %d more", len(files)-i)
			break
		}
		text.WriteString(line)
	}
	return text.String()
}
