package coding

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/pinion/pinion/internal/sandbox"
)

// A boundary is what the user has opened to the tools. The file tools keep to it.
// Commands also get what programs need: the system, toolchains and a home.
type boundary struct {
	view sandbox.View
	// writable holds the workspace and each folder of AllowWrite.
	writable []string
}

func newBoundary(workspace string, s Sandbox) (boundary, error) {
	b := boundary{view: sandbox.NewView()}
	for _, path := range s.Hidden {
		// It may not exist yet.
		hidden, err := filepath.Abs(path)
		if err == nil {
			hidden, err = followLinks(hidden, new(int))
		}
		if err != nil {
			return boundary{}, fmt.Errorf("hide %s from the tools: %w", path, err)
		}
		b.view.Rules[hidden] = sandbox.Hidden
	}
	place, err := sandbox.Find(workspace)
	if err == nil && b.view.Rules[place.Path] == sandbox.Hidden {
		err = errors.New("it is the data folder, which no tool may reach; work in another, or move the data with --data")
	}
	if err != nil {
		return boundary{}, fmt.Errorf("open workspace %s: %w", workspace, err)
	}
	b.view.Allow(place, sandbox.Write)
	b.writable = append(b.writable, place.Path)
	for _, path := range s.AllowWrite {
		if err := b.allow(path, sandbox.Write); err != nil {
			return boundary{}, fmt.Errorf("allow writing to %s: %w", path, err)
		}
	}
	for _, path := range s.AllowRead {
		if err := b.allow(path, sandbox.Read); err != nil {
			return boundary{}, fmt.Errorf("allow reading %s: %w", path, err)
		}
	}
	return b, nil
}

func (b *boundary) allow(path string, access sandbox.Access) error {
	place, err := sandbox.Find(path)
	if err != nil {
		return fmt.Errorf("%w; name a folder that exists", withoutPath(err))
	}
	switch has, rule := b.view.At(place.Path); {
	case has == sandbox.Hidden:
		return fmt.Errorf("it is within %s, which no tool may reach; name a folder outside that", rule)
	case has < access && b.view.Steers(place):
		return fmt.Errorf("it leads through a link that a command could redirect; if you mean %s, name that", place.Path)
	}
	b.view.Allow(place, access)
	if access == sandbox.Write {
		b.writable = append(b.writable, place.Path)
	}
	return nil
}

// admit checks that the file tools may have that access to a canonical path. It returns
// a folder above the path that no command can move, from which to walk to it.
func (l *Local) admit(ctx context.Context, path string, want sandbox.Access) (base string, err error) {
	view := l.boundary.view
	if access, _ := view.At(path); access == sandbox.Outside {
		view = l.withSkills(ctx, view)
	}
	if want == sandbox.Write {
		view = l.guardGit(view)
	}
	switch access, rule := view.At(path); {
	case access >= want:
		if info, err := os.Lstat(rule); err == nil && !info.IsDir() {
			return filepath.Dir(rule), nil
		}
		return rule, nil
	case access == sandbox.Read:
		return "", denial{ErrPermission, view.ReadOnly(path)}
	case access == sandbox.Hidden:
		return "", denial{ErrOutside, fmt.Sprintf("%s counts as outside the workspace, and no flag opens it to the file tools.", rule)}
	}
	flag := "--allow-read"
	if want == sandbox.Write {
		flag = "--allow-write"
	}
	return "", denial{ErrOutside, fmt.Sprintf("The path leads outside the workspace, %s. Use a path inside it, or the user can allow this one with %s %s.",
		l.workspace, flag, sandbox.Opening(path))}
}

// A denial is a failure that the boundary caused, worded so as to name the cure.
type denial struct {
	code Code
	text string
}

func (d denial) Error() string { return d.text }
func (d denial) Unwrap() error { return d.code }
