package command

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/pinion/pinion/internal/monitor"
	"github.com/pinion/pinion/internal/words"
)

var (
	logFormats = []string{"text", "json"}
	logLevels  = []string{"debug", "info", "warn", "error"}
)

// A Lifetime runs a service until SIGTERM or Ctrl-C.
type Lifetime struct {
	drain                     time.Duration
	metrics, format, severity string
	monitor                   *monitor.Monitor
	cmd                       *cobra.Command
}

// Register adds the flags that all services have.
func (l *Lifetime) Register(flags *pflag.FlagSet) {
	flags.DurationVar(&l.drain, "drain", 0, "how long work in hand may take after SIGTERM (default as long as it needs)")
	flags.StringVar(&l.metrics, "metrics-listen", "", "`address` to serve /metrics, /healthz and /readyz on, to anyone (default none)")
	flags.StringVar(&l.format, "log-format", "text", "`format` of the log: "+words.Either(logFormats))
	flags.StringVar(&l.severity, "log-level", "info", "least `level` to log: "+words.Either(logLevels))
	Choices(flags, "log-format", logFormats...)
	Choices(flags, "log-level", logLevels...)
}

// Monitor starts what the flags and the OTEL_ variables ask for. Call it before [Lifetime.Run], and close it after.
func (l *Lifetime) Monitor(cmd *cobra.Command) (*monitor.Monitor, error) {
	for _, name := range []string{"log-level", "log-format", "metrics-listen"} {
		if err := checkMonitoring(name, cmd.Flag(name).Value.String()); err != nil {
			return nil, Usage(fmt.Errorf("--%w", err))
		}
	}
	var level slog.Level
	_ = level.UnmarshalText([]byte(l.severity)) // It has been checked.
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler = slog.NewTextHandler(cmd.ErrOrStderr(), options)
	if l.format == "json" {
		handler = slog.NewJSONHandler(cmd.ErrOrStderr(), options)
	}
	var listener net.Listener
	if l.metrics != "" {
		var err error
		if listener, err = new(net.ListenConfig).Listen(cmd.Context(), "tcp", l.metrics); err != nil {
			return nil, fmt.Errorf("%w; give each process an address of its own with --metrics-listen", err)
		}
	}
	l.cmd = cmd
	service := cmd.Root().Name()
	if service != "pinion" {
		service = "pinion-" + service
	}
	if l.monitor = monitor.New(service, slog.New(handler)); listener != nil {
		l.monitor.Serve(listener)
	}
	return l.monitor, nil
}

// checkMonitoring accepts any value of a flag that is not about the log or the metrics.
func checkMonitoring(flag, value string) error {
	switch _, _, notAddress := net.SplitHostPort(value); {
	case flag == "log-level" && !slices.Contains(logLevels, strings.ToLower(value)):
		return fmt.Errorf("log-level is %s, not %.40q", words.Either(logLevels), value)
	case flag == "log-format" && !slices.Contains(logFormats, value):
		return fmt.Errorf("log-format is %s, not %.40q", words.Either(logFormats), value)
	case flag == "metrics-listen" && value != "" && notAddress != nil:
		return fmt.Errorf("metrics-listen is HOST:PORT, such as 127.0.0.1:9464, not %.80q", value)
	}
	return nil
}

// Run starts a service, and drains it on the first signal. A second cuts the drain short.
// Until then it reads the config again when that changes, and on SIGHUP.
func (l *Lifetime) Run(ctx context.Context, log *slog.Logger, start func(context.Context) (Service, error)) error {
	stopping, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	service, err := start(stopping)
	if err != nil {
		if stopping.Err() != nil {
			return nil
		}
		return err
	}
	config := newWatcher(service, ConfigOf(l.cmd), l.cmd.Flags(), l.monitor)
	l.monitor.Started()
	log.Info("ready")
	config.run(stopping, hangups)

	draining, stop := signal.NotifyContext(ctx, syscall.SIGTERM, os.Interrupt)
	defer stop()
	if l.drain > 0 {
		draining, stop = context.WithTimeout(draining, l.drain)
		defer stop()
	}
	l.monitor.Draining()
	log.Info("draining; signal again to cancel the work in hand")
	if err := service.Shutdown(draining); err != nil {
		return fmt.Errorf("stopped before the work in hand was done: %w", err)
	}
	log.Info("stopped")
	return nil
}
