package skills

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"
)

const (
	// These two are the specification's, and count characters.
	maxName        = 64
	maxDescription = 1024

	maxSkillFile   = 256 << 10
	maxFrontMatter = 16 << 10
)

var (
	fence = regexp.MustCompile(`(?m)^---[ \t]*$`)
	// validName takes any script, as the specification's own validator does.
	validName = regexp.MustCompile(`^[\pL\pM\pN]+(-[\pL\pM\pN]+)*$`)
)

// load adds the skill of a SKILL.md, or else a warning.
func (b *briefer) load(ctx context.Context, path string) {
	var skill Skill
	text, err := b.readText(ctx, path, maxSkillFile)
	if errors.Is(err, errTooLarge) {
		err = fmt.Errorf("%w; move the details into other files of its folder", err)
	} else if err == nil {
		skill, err = parse(text)
	}
	if first, taken := b.locations[skill.Name]; taken && err == nil {
		err = fmt.Errorf("%s has the name %s too, and comes first; rename one", first, skill.Name)
	}
	if err != nil {
		b.warn(path, "skill not loaded: %v", err)
		return
	}
	// The specification's guide for clients asks them to let this one pass.
	if folder := filepath.Base(filepath.Dir(path)); norm.NFC.String(folder) != skill.Name {
		b.warn(path, "the skill is loaded as %s, but its folder is named %.80q; give both one name", skill.Name, folder)
	}
	if skill.Location = path; skill.Name != b.wanted {
		skill.Body = ""
	}
	b.Skills, b.locations[skill.Name] = append(b.Skills, skill), path
}

func parse(text string) (Skill, error) {
	fences := fence.FindAllStringIndex(text, 2)
	switch {
	case len(fences) == 0 || strings.TrimSpace(text[:fences[0][0]]) != "":
		return Skill{}, errors.New(`it has no front matter; start it with the lines "---", "name: …", "description: …" and "---"`)
	case len(fences) == 1:
		return Skill{}, errors.New(`its front matter has no end; close it with a line of "---"`)
	case fences[1][0] > maxFrontMatter:
		return Skill{}, fmt.Errorf("its front matter is larger than %d KiB; move the details below it", maxFrontMatter>>10)
	}
	var front struct {
		Name        string `yaml:"name"`
		Description string `yaml:"description"`
		Hidden      bool   `yaml:"disable-model-invocation"`
	}
	// From the file's start, so that an error has the file's line. Text copied from a web page has no-break spaces.
	if err := yaml.Unmarshal([]byte(strings.ReplaceAll(text[:fences[1][0]], "\u00a0", " ")), &front); err != nil {
		return Skill{}, explainYAML(err)
	}
	skill := Skill{
		Name: norm.NFC.String(strings.TrimSpace(front.Name)), Description: strings.TrimSpace(front.Description),
		Hidden: front.Hidden, Body: strings.TrimSpace(text[fences[1][1]:]),
	}
	return skill, skill.check()
}

func explainYAML(err error) error {
	if wrong, ok := errors.AsType[*yaml.TypeError](err); ok {
		cause, _, _ := strings.Cut(wrong.Errors[0], " into struct")
		return fmt.Errorf(`%.200s; write "name: TEXT", "description: TEXT" and, if you need it, "disable-model-invocation: true", each once`, cause)
	}
	return fmt.Errorf(`its front matter is not YAML (%.200s); put a value that holds ": " or starts with a sign in quotes`,
		strings.TrimPrefix(err.Error(), "yaml: "))
}

func (s *Skill) check() error {
	switch name, description := utf8.RuneCountInString(s.Name), utf8.RuneCountInString(s.Description); {
	case name == 0:
		return errors.New(`it has no name; add "name:" and its folder's name to the front matter`)
	case name > maxName:
		return fmt.Errorf("its name has %d characters; shorten it to %d", name, maxName)
	case !validName.MatchString(s.Name) || s.Name != strings.ToLower(s.Name):
		return fmt.Errorf("its name is %q; use only lower-case letters and digits, with single hyphens between them", s.Name)
	case description == 0:
		return errors.New(`it has no description; add "description:" and when to use the skill to the front matter`)
	case description > maxDescription:
		return fmt.Errorf("its description has %d characters; shorten it to %d", description, maxDescription)
	}
	return nil
}
