package toolbox

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/pinion/pinion/internal/keeper"
	"github.com/pinion/pinion/pkg/coding"
	"github.com/pinion/pinion/pkg/skills"
	"github.com/pinion/pinion/pkg/tool"
)

// maxOpen bounds the workspaces that are remembered. To open one again costs its next command a few milliseconds.
const maxOpen = 1024

// private is the [coding.Env] of whichever private workspace a call is in. Its sandbox hides all the others.
type private struct {
	cfg coding.LocalConfig

	mu   sync.Mutex
	open map[string]*coding.Local
}

func (p *private) local(ctx context.Context) (_ *coding.Local, err error) {
	cfg := p.cfg
	if cfg.Workspace = tool.CallFrom(ctx).Folder; cfg.Workspace == "" {
		return nil, errors.New("the call has no workspace")
	}
	cfg.StateDir = keeper.StateOf(cfg.Workspace)
	p.mu.Lock()
	defer p.mu.Unlock()
	// A Local sets up the home of its commands only once.
	if _, err := os.Stat(cfg.StateDir); err == nil && p.open[cfg.Workspace] != nil {
		return p.open[cfg.Workspace], nil
	}
	if p.open == nil || len(p.open) >= maxOpen {
		p.open = map[string]*coding.Local{}
	}
	if err = os.MkdirAll(cfg.StateDir, 0o700); err == nil {
		p.open[cfg.Workspace], err = coding.OpenLocal(cfg)
	}
	return p.open[cfg.Workspace], err
}

func (p *private) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	l, err := p.local(ctx)
	if err != nil {
		return nil, err
	}
	return l.Open(ctx, path)
}

func (p *private) WriteFile(ctx context.Context, path string, data []byte) error {
	l, err := p.local(ctx)
	if err != nil {
		return err
	}
	return l.WriteFile(ctx, path, data)
}

func (p *private) Lock(ctx context.Context, path string) (unlock func(), _ error) {
	l, err := p.local(ctx)
	if err != nil {
		return nil, err
	}
	return l.Lock(ctx, path)
}

func (p *private) Exec(ctx context.Context, command string, output io.Writer) (coding.Exit, error) {
	l, err := p.local(ctx)
	if err != nil {
		return coding.Exit{}, err
	}
	return l.Exec(ctx, command, output)
}

func (p *private) CreateOutput(ctx context.Context) (string, io.WriteCloser, error) {
	l, err := p.local(ctx)
	if err != nil {
		return "", nil, err
	}
	return l.CreateOutput(ctx)
}

func (p *private) brief(ctx context.Context, q skills.Query) *skills.Briefing {
	cfg := p.cfg
	cfg.Workspace = q.Folder
	l, err := coding.OpenLocal(cfg)
	if err != nil {
		return &skills.Briefing{Warnings: []string{err.Error()}}
	}
	return l.Brief(ctx, q)
}
