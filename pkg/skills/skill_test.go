package skills_test

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pinion/pinion/pkg/skills"
)

func TestBadSkillGivesAWarningAndTheRestLoad(t *testing.T) {
	s := newSite(t)
	front := func(lines ...string) string { return "---\n" + strings.Join(lines, "\n") + "\n---\n" }
	named := func(name string) string { return front("name: "+name, "description: d") }
	warnings := map[string]string{}
	for folder, bad := range map[string]struct{ text, want string }{
		"empty":    {"", "it has no front matter"},
		"prose":    {"# Title\n" + named("prose"), "it has no front matter"},
		"open":     {"---\nname: open\n", "its front matter has no end"},
		"nameless": {front("description: d"), "it has no name"},
		"long":     {named(strings.Repeat("é", 65)), "its name has 65 characters; shorten it to 64"},
		"Upper":    {named("Upper"), `its name is "Upper"`},
		"a--b":     {named("a--b"), "single hyphens"},
		"-a":       {named("'-a'"), "single hyphens"},
		"a_b":      {named("a_b"), "only lower-case letters and digits"},
		"mute":     {front("name: mute", "description: ' '"), "it has no description"},
		"wordy":    {front("name: wordy", "description: "+strings.Repeat("語", 1025)), "its description has 1025 characters"},
		"colon":    {"\n" + front("name: colon", "description: Use when: asked"), "line 4: mapping values are not allowed"},
		"list":     {front("name: list", "description: [a]"), "line 3: cannot unmarshal"},
		"twice":    {front("name: twice", "name: twice"), `line 3: mapping key "name" already defined`},
		"unsure":   {front("name: unsure", "description: d", "disable-model-invocation: maybe"), "line 4"},
		"binary":   {"-\x00-\x00-\x00", "save it as UTF-8"},
		"heavy":    {front("name: heavy", "description: d", "x: "+strings.Repeat("x", 16<<10)), "larger than 16 KiB"},
		"huge":     {named("huge") + strings.Repeat("x", 256<<10), "larger than 256 KiB"},
	} {
		s.write(project+folder+"/SKILL.md", bad.text)
		warnings[project+folder+"/SKILL.md"] = bad.want
	}
	s.write(project+"small/skill.md", named("small"))
	warnings[project+"small/skill.md"] = "name the file SKILL.md"

	// These load, the first at both limits.
	longest := strings.Repeat("é", 64)
	s.write(project+longest+"/SKILL.md", front("name: "+longest, "description: "+strings.Repeat("語", 1024), "metadata: {of: another client}"))
	s.write(project+"old-name/SKILL.md", named("renamed"))
	warnings[project+"old-name/SKILL.md"] = `loaded as renamed, but its folder is named "old-name"`
	s.write(project+"ansi/SKILL.md", named("ansi")+"caf\xe9")
	warnings[project+"ansi/SKILL.md"] = "they are not UTF-8"
	s.expect("ansi renamed "+longest, warnings)
}

func TestFilesFromWindowsGiveTheSameBriefing(t *testing.T) {
	s := newSite(t)
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			must(t, err)
			return text
		}
	}
	want := &skills.Briefing{Instructions: "Use tabs.\nBe naïve.", Skills: []skills.Skill{{
		Name: "pdf", Description: "Fills forms, für 😀.", Location: s.path(project + "pdf/SKILL.md"), Hidden: true, Body: "One\n---\nTwo",
	}}}
	s.skill(project + "draft")
	for form, save := range map[string]func(string) string{
		"clean":        func(text string) string { return text },
		"BOM and CRLF": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"blank lines":  func(text string) string { return "\n\n" + strings.TrimSpace(text) },
		"from the web": func(text string) string { return strings.ReplaceAll(text, ": ", ":\u00a0") },
		"UTF-16LE":     utf16(unicode.LittleEndian),
		"UTF-16BE":     utf16(unicode.BigEndian),
	} {
		s.write("work/AGENTS.md", save("Use tabs.\nBe naïve.\n"))
		s.write(project+".gitignore", save("draft/\n*.tmp\n"))
		s.write(project+"pdf/SKILL.md", save("--- \nname: pdf\ndescription: >\n  Fills forms,\n  für 😀.\ndisable-model-invocation: true\n---\n\nOne\n---\nTwo\n"))
		if got := s.brief("pdf"); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: briefing = %+v, want %+v", form, got, want)
		}
	}
}

func TestLongInstructionsAreCutWithAWarning(t *testing.T) {
	s := newSite(t)
	const line = "Fünfzehn Bytes\n" // and the line's end
	full := strings.Repeat(line, 32<<10/len(line))
	s.write("work/AGENTS.md", strings.ReplaceAll(full, "\n", "\r\n"))
	if got := s.expect("", nil).Instructions; got != strings.TrimSpace(full) {
		t.Errorf("at the limit, the instructions have %d bytes of %d", len(got), len(full))
	}
	for text, end := range map[string]string{full + "more": "Bytes", strings.Repeat("語", 1<<20): "語"} {
		s.write("work/AGENTS.md", text)
		got := s.expect("", map[string]string{"work/AGENTS.md": "larger than 32 KiB"}).Instructions
		if kept, _, noted := strings.Cut(got, "\n\n[AGENTS.md goes on."); !noted || len(kept) > 32<<10 || len(kept) < 31<<10 || !strings.HasSuffix(kept, end) {
			t.Errorf("past the limit, %d bytes end in %q; want 32 KiB up to %q, and a note", len(got), got[max(0, len(got)-80):], end)
		}
	}
}
