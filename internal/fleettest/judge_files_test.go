//go:build unix

package fleettest

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pinion/pinion/internal/snapshot"
	"github.com/pinion/pinion/pkg/llm"
)

// judgeFiles compares a session's last snapshot with its history. Each call of bash has listed the workspace in a file that has its id.
func (l *load) judgeFiles(v *verdict, id string, history []llm.Message, packs snapshot.Source) {
	l.Helper()
	dir := l.checkOut(id, packs)
	found, err := os.ReadDir(dir)
	l.must(err)
	listings := map[string][]string{}
	for _, file := range found {
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		l.must(err)
		listings[file.Name()] = strings.Fields(string(data))
	}
	var before, settled []string
	unexplained := maps.Clone(listings)
	for _, message := range history {
		call := message.ToolCallID
		listing, kept := listings[call]
		delete(unexplained, call)
		switch {
		case message.Role == llm.RoleAssistant:
			before = settled
		case message.ToolName != "bash":
		case withoutNews(message.Text()) == realResult+" of "+call:
			v.Files++
			settled = append(settled, call)
			missed := slices.ContainsFunc(before, func(name string) bool { return !slices.Contains(listing, name) })
			if !kept || missed {
				l.Errorf("session %s: that the file of call %s is kept is %t; the call found %q, and had been told of %q", id, call, kept, listing, before)
			}
		case strings.Contains(message.Text(), "may be gone or partly kept"):
			v.FilesInDoubt++
		case kept && !strings.Contains(message.Text(), "The command was aborted"):
			l.Errorf("session %s has the file of call %s, whose result is %q", id, call, message.Text())
		}
	}
	if len(unexplained) > 0 {
		l.Errorf("session %s has files that none of its calls made: %q", id, unexplained)
	}
}
