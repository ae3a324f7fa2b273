package cli

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
)

// urlSecret is a password or a token in a URL.
var urlSecret = regexp.MustCompile(`:[^/,:]*@|//[^/,:]*@`)

// indexPath names the index of the deployment that a command is connected to, if there is a place for one.
func (a *app) indexPath(cmd *cobra.Command) string {
	if a.embeds() {
		return filepath.Join(a.data, "index.db")
	}
	cache, err := command.CacheFolder()
	if err != nil {
		return ""
	}
	// Accounts of one server have different sessions. Two that share a file all the same only lose time.
	place := []string{urlSecret.ReplaceAllString(a.nats.URL, "@")}
	for _, name := range []string{"nats-user", "creds", "nkey", "tlscert"} {
		place = append(place, cmd.Flag(name).Value.String())
	}
	return filepath.Join(cache, fmt.Sprintf("index-%.8x.db", sha256.Sum256(fmt.Appendf(nil, "%q", place))))
}
