package command

import (
	"context"
	"errors"
	"log/slog"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/effect"
	"github.com/pinion/pinion/internal/monitor"
	"github.com/pinion/pinion/internal/wire"
)

// A Service runs until it is shut down.
type Service interface {
	Shutdown(ctx context.Context) error
}

// A Starter starts a service. Its ctx ends if the program is told to stop meanwhile.
type Starter func(ctx context.Context, nc *nats.Conn, mon *monitor.Monitor) (Service, error)

// ServiceCommand returns a program that waits for NATS, starts a service, and drains it
// on a signal. prepare checks the flags before anything is waited for.
func ServiceCommand(name, summary string, prepare func() (Starter, error)) *cobra.Command {
	var (
		server NATS
		life   Lifetime
	)
	cmd := &cobra.Command{Use: name, Short: summary, Args: Takes()}
	server.Register(cmd.Flags(), nats.DefaultURL)
	life.Register(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		start, err := prepare()
		if err != nil {
			return err
		}
		mon, err := life.Monitor(cmd)
		if err != nil {
			return err
		}
		defer mon.Close()
		var nc *nats.Conn
		defer func() { nc.Close() }()
		return life.Run(cmd.Context(), mon.Log, func(ctx context.Context) (Service, error) {
			if nc, err = awaitNATS(ctx, &server, name, mon.Log); err != nil {
				return nil, err
			}
			mon.Connected(nc)
			return start(ctx, nc, mon)
		})
	}
	return cmd
}

func awaitNATS(ctx context.Context, server *NATS, name string, log *slog.Logger) (*nats.Conn, error) {
	for first := true; ; first = false {
		nc, err := server.Dial(name)
		if !errors.Is(err, wire.ErrUnreachable) {
			return nc, err
		}
		if first {
			log.Warn("waiting for NATS", "error", err)
		}
		if !effect.Pause(ctx) {
			return nil, ctx.Err()
		}
	}
}
