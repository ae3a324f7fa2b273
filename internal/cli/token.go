package cli

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/internal/token"
	"github.com/pinion/pinion/pkg/session"
)

// A minter holds the flags of pinion token.
type minter struct {
	*app
	key             token.KeyFile
	admin, readOnly bool
	identity        session.Identity
	agents          []string
	subject, life   string
}

func (a *app) tokenCommand() *cobra.Command {
	m := &minter{app: a}
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Make a token for the HTTP API",
		Long: `Print a signed token that expires: an admin's, a read-only one, or one that is
limited to a user's sessions and to named agents.

pinion serve on the same data folder takes it at once. The key is made on first use.
For the fronts of a fleet, give them and this command the same --token-key.`,
		Example: `  pinion token --admin
  pinion token --read-only --subject dashboard --expires 90d
  pinion token --user u-17 --agents support,billing --expires 15m`,
		Args: command.Takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			text, err := m.mint()
			if err != nil {
				return command.Usage(err)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
			return err
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&m.admin, "admin", false, "let it do everything")
	flags.BoolVar(&m.readOnly, "read-only", false, "let it read everything, and change nothing")
	identityFlags(flags, &m.identity, "limit it to the sessions of the user with this `name`", "give this label to the sessions that it starts")
	flags.StringSliceVar(&m.agents, "agents", nil, "`names` of the agents that the user may run (default none, so that it only reads)")
	flags.StringVar(&m.subject, "subject", "", "`name` that the log has as the sender of its commands (default the user, or else LOGIN@HOST)")
	flags.StringVar(&m.life, "expires", "1h", "`time` for which it holds, such as 15m or 30d, and at most a year")
	keyFlag(flags, &m.key)
	return cmd
}

func keyFlag(flags *pflag.FlagSet, key *token.KeyFile) {
	flags.StringVar((*string)(key), "token-key", "", "`file` of the private key of pinion token (default token.key in the data folder, and none with --nats)")
}

func (a *app) ownKey() (token.KeyFile, error) {
	data, err := command.DataFolder(a.data)
	return token.KeyFile(command.TokenKey(data)), err
}

func (m *minter) mint() (string, error) {
	g := token.Grant{Subject: cmp.Or(m.subject, m.identity.User, localSender()), User: m.identity.User, Labels: m.identity.Labels, Agents: m.agents}
	life, err := command.ParseAge(m.life)
	switch limited := g.User != ""; {
	case err != nil || life < time.Second:
		return "", fmt.Errorf("--expires must be a time of at least 1s, such as 15m or 30d, not %.60q", m.life)
	case !limited && len(g.Agents)+len(g.Labels) > 0:
		return "", errors.New("--agents and --label are for a limited token; name its user with --user")
	case limited && !m.admin && !m.readOnly:
		g.Role = token.Limited
	case !limited && m.admin && !m.readOnly:
		g.Role = token.Admin
	case !limited && m.readOnly && !m.admin:
		g.Role = token.ReadOnly
	default:
		return "", errors.New("say what the token may do with one of --admin, --read-only and --user")
	}
	if m.key == "" && !m.embeds() {
		return "", errors.New("a fleet has no data folder to keep a key in; name the one that its fronts have with --token-key")
	} else if m.key == "" {
		if m.key, err = m.ownKey(); err != nil {
			return "", err
		}
	}
	g.Expires = time.Now().Add(life)
	return m.key.Sign(g)
}
