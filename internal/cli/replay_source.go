package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/harness"
	"github.com/pinion/pinion/pkg/session"
	"github.com/pinion/pinion/pkg/session/memory"
)

// A logSource is where a command that only reads finds a session's log: in a deployment, or in an export.
type logSource struct {
	session.Store
	// d is nil for an export.
	d *deployment
}

// openLog makes t the session that arg names. What cannot be a session's id is the path of an export.
func (a *app) openLog(cmd *cobra.Command, t *target, arg string) (*logSource, error) {
	if err := session.CheckName("lane", t.lane); err != nil {
		return nil, command.Usage(err)
	}
	notID := session.CheckName("session", arg)
	if notID == nil && arg != "-" {
		t.session = arg
		d, err := a.connect(cmd)
		if err != nil {
			return nil, err
		}
		return &logSource{d.PatientStore(), d}, nil
	}
	file, err := openImport(cmd, arg)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG) {
		return nil, command.Usage(fmt.Errorf("there is no such file, and %w", notID))
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	store := new(memory.Store)
	if t.session, err = harness.Load(cmd.Context(), store, file); err != nil {
		if arg == "-" {
			arg = "standard input"
		}
		return nil, fmt.Errorf("%s: %w", arg, err)
	}
	return &logSource{Store: store}, nil
}

func (s *logSource) close() {
	if s.d != nil {
		s.d.close()
	}
}

// cure adds what to do if t's session is not in the deployment.
func (s *logSource) cure(cmd *cobra.Command, t *target, err error) error {
	if s.d == nil || !errors.Is(err, harness.ErrNotFound) {
		return err
	}
	if _, missing := s.d.Lane(t.session, session.MainLane).Lanes(cmd.Context()); missing == nil {
		return err // It is a lane, a run, a commit or a request that is not there.
	}
	if info, missing := os.Stat(t.session); missing == nil && !info.IsDir() {
		return fmt.Errorf("%w; for the file of that name, write ./%s", err, t.session)
	}
	return withCure(cmd, err)
}
