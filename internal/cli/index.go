package cli

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/index"
)

// urlSecret is a password or a token in a URL.
var urlSecret = regexp.MustCompile(`:[^/,:]*@|//[^/,:]*@`)

// indexOf returns the index of the deployment that a command is connected to.
func (a *app) indexOf(cmd *cobra.Command, d *deployment) *index.Index {
	x := &index.Index{Store: d.Store(), Notice: d.notice}
	if a.embeds() {
		x.Path = filepath.Join(a.data, "index.db")
	} else if cache, err := command.CacheFolder(); err == nil {
		// Accounts of one server have different sessions. Two that share a file all the same only lose time.
		place := []string{urlSecret.ReplaceAllString(a.nats.URL, "@")}
		for _, name := range []string{"nats-user", "creds", "nkey", "tlscert"} {
			place = append(place, cmd.Flag(name).Value.String())
		}
		x.Path = filepath.Join(cache, fmt.Sprintf("index-%.8x.db", sha256.Sum256(fmt.Appendf(nil, "%q", place))))
	}
	return x
}

func (a *app) listSessions(cmd *cobra.Command, d *deployment, filter index.Filter) ([]index.Summary, error) {
	return read(cmd.Context(), d, func(ctx context.Context) ([]index.Summary, error) {
		return a.indexOf(cmd, d).Sessions(ctx, filter)
	})
}

// forget erases a session that has been deleted from this machine's index.
func (a *app) forget(cmd *cobra.Command, d *deployment, id string) error {
	x := a.indexOf(cmd, d)
	_, err := read(cmd.Context(), d, func(ctx context.Context) (struct{}, error) { return struct{}{}, x.Refresh(ctx, id) })
	if err != nil {
		return fmt.Errorf("session %s is deleted, but its text may still be in %s; remove that file: %w", id, x.Path, err)
	}
	return nil
}
