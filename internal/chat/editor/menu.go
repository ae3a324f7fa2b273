package editor

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/pinion/pinion/internal/chat/paint"
)

const menuLines = 8

// A menu offers completions of the word that ends at the cursor.
type menu struct {
	// word is zero if there is nothing to complete.
	word   word
	typed  string
	items  []item
	chosen int
	// closed lasts until the cursor leaves the word.
	closed bool
	// takeNext says that Tab came before the files did.
	takeNext bool
}

// An item has the text that replaces the word.
type item struct{ text, label, help string }

func (m *menu) isOpen() bool  { return len(m.items) > 0 && !m.closed }
func (m *menu) isTyped() bool { return m.items[m.chosen].text == m.typed }

func (e *Editor) menuKey(name string) bool {
	m := &e.menu
	if !m.isOpen() {
		m.takeNext = name == "tab" && m.word.mention && !m.closed
		return false
	}
	switch name {
	case "up", "ctrl+p", "shift+tab":
		m.chosen = (m.chosen + len(m.items) - 1) % len(m.items)
	case "down", "ctrl+n":
		m.chosen = (m.chosen + 1) % len(m.items)
	case "esc":
		m.closed = true
	case "tab", "enter":
		e.take()
	default:
		return false
	}
	return true
}

func (e *Editor) take() {
	text, rest := e.menu.items[e.menu.chosen].text, e.area.Value()[e.menu.word.end:]
	end := e.menu.word.end
	if inside := strings.TrimSuffix(text, `"`); strings.HasSuffix(inside, "/") {
		text = inside // A folder leads on to what is in it.
	} else if text += " "; strings.HasPrefix(rest, " ") {
		end++
	}
	e.replace(e.menu.word.start, end, text)
}

// complete brings the menu up to date with the cursor.
func (e *Editor) complete() tea.Cmd {
	before := e.beforeCursor()
	rest := e.area.Value()[len(before):]
	var last word
	for last = range wordsOf(before) {
	}
	isCommand := last.start == 0 && strings.HasPrefix(before, "/")
	if last.end != len(before) || !last.mention && !isCommand || rest != "" && !isSpace(rest[0]) {
		e.menu = menu{}
		return nil
	}
	old := e.menu
	if old.typed == before[last.start:] && old.word == last {
		return nil
	}
	continues := old.typed != "" && old.word.start == last.start && old.word.mention == last.mention
	e.menu = menu{word: last, typed: before[last.start:], closed: continues && old.closed}
	if isCommand {
		e.menu.items = commandItems(e.config.Commands, last.text[1:])
		return nil
	}
	if continues {
		// Until the search answers, the menu has those of its items that still match.
		e.menu.items = best(old.items, func(i item) string { return i.label }, last.text)
	}
	return e.files.search(last.text, !continues)
}

func commandItems(commands []Command, query string) (items []item) {
	if query != "" {
		commands = best(commands, func(c Command) string { return c.Name }, query)
	}
	for _, c := range commands {
		if survives(c.Name) {
			items = append(items, item{"/" + c.Name, "/" + c.Name, c.Help})
		}
	}
	return items
}

func (e *Editor) offerFiles(f found) {
	m := &e.menu
	if !m.word.mention || m.word.text != f.query {
		return
	}
	items := make([]item, len(f.paths))
	for i, path := range f.paths {
		items[i] = item{text: mentionOf(path), label: path}
	}
	if m.chosen > 0 {
		m.chosen = max(slices.Index(items, m.items[m.chosen]), 0)
	}
	if m.items = items; m.takeNext && m.isOpen() {
		e.take()
	}
	m.takeNext = false
}

func (m *menu) view(theme paint.Theme, width, height int) (lines []string) {
	if !m.isOpen() {
		return nil
	}
	height = min(height, menuLines, len(m.items))
	first, labels := min(max(m.chosen-height/2, 0), len(m.items)-height), 0
	for _, item := range m.items {
		labels = max(labels, ansi.StringWidth(item.label))
	}
	for i, item := range m.items[first : first+height] {
		style, label := theme.Style(paint.Normal), "  "+endOf(item.label, width-2)
		if first+i == m.chosen {
			style, label = theme.Style(paint.Accent).Bold(true), "▸"+label[1:]
		}
		line := style.Render(label)
		if room := width - labels - 4; item.help != "" && room >= paint.MinWidth {
			line += strings.Repeat(" ", labels+4-ansi.StringWidth(label)) + theme.Line(paint.Muted, item.help, room)
		}
		lines = append(lines, line)
	}
	return lines
}

// endOf shortens a path from its start, since its name says most.
func endOf(path string, width int) string {
	short := path
	for drop := ansi.StringWidth(path) - width + 1; ansi.StringWidth(short) > width; drop++ {
		short = ansi.TruncateLeft(path, drop, "…")
	}
	return short
}
