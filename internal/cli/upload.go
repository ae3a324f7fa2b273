package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/snapshot"
	"github.com/pinion/pinion/pkg/client"
)

// maxNamedFiles bounds the things that a notice names.
const maxNamedFiles = 5

func (r *runner) checkUpload(cmd *cobra.Command) error {
	if !cmd.Flags().Changed("upload") {
		return nil
	}
	switch info, err := os.Stat(r.upload); {
	case cmd.Flags().Changed("workspace"):
		return command.Usage(errors.New("--upload works on a private copy of a folder, and --workspace on the folder itself; give one of them"))
	case err != nil:
		return command.Usage(fmt.Errorf("--upload %s: %w; name a folder", r.upload, errors.Unwrap(err)))
	case !info.IsDir():
		return command.Usage(fmt.Errorf("--upload %s is not a folder", r.upload))
	}
	return nil
}

// sendUpload returns nil without --upload.
func (r *runner) sendUpload(cmd *cobra.Command, d *deployment) (*client.Upload, error) {
	if r.upload == "" {
		return nil, nil
	}
	if err := d.MakeStreams(cmd.Context()); err != nil {
		return nil, err
	}
	kept := &r.tools.Workspaces
	rules := client.UploadRules{LeaveOut: kept.LeaveOut, MaxFile: kept.MaxFile, MaxTotal: kept.MaxTotal}
	for _, path := range command.Private(cmd.Flags()) {
		if path, err := filepath.Abs(path); err == nil {
			rules.Hidden = append(rules.Hidden, path)
		}
	}
	u, err := d.Upload(cmd.Context(), r.session, r.upload, rules)
	if errors.Is(err, snapshot.ErrTooLarge) {
		return nil, command.Usage(err)
	} else if err != nil {
		return nil, err
	}
	cmd.PrintErr(asLines("Uploaded " + describeContents(&u.Contents)))
	return u, nil
}

func describeContents(c *client.Contents) string {
	things := cmp.Or(when(c.Entries == 1, "file or folder"), "files and folders")
	text := fmt.Sprintf("%s %s, %s.", humanize.Comma(int64(c.Entries)), things, humanize.Bytes(uint64(c.Bytes)))
	if c.LeftOutCount == 0 {
		return text
	}
	return text + " " + describeLeftOut(c.LeftOut, c.LeftOutCount)
}

func describeLeftOut(known []string, count int) string {
	return "Left out: " + nameSome(known, count) + "."
}

func nameSome(known []string, count int) string {
	named := known[:min(len(known), maxNamedFiles)]
	more := count - len(named)
	return oneLine(strings.Join(named, ", "), 1000) + when(more > 0, fmt.Sprintf(", and %d more", more))
}
