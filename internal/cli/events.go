package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/pinion/pinion/internal/command"
	"github.com/pinion/pinion/pkg/client"
	"github.com/pinion/pinion/pkg/session"
)

// linePatience is how long a signal waits for a reader to take the line that is being written.
const linePatience = time.Second

// A watcher is the command events. Its session is empty for all of them, and its lane for all of those.
type watcher struct {
	target
	from string
	json bool

	// cursor follows the last event that was printed.
	cursor atomic.Pointer[client.Cursor]
}

func (a *app) eventsCommand() *cobra.Command {
	var w watcher
	cmd := &cobra.Command{
		Use:   "events [SESSION]",
		Short: "Print the events of a session, or of all, as they happen",
		Long: `Print a snapshot of a session, or of each, and then every event, until Ctrl-C.
No stored event is left out or printed twice, whatever is killed meanwhile. Watching starts no run.`,
		Example: `  pinion events SESSION
  pinion events --from now
  pinion events SESSION --json --from "$(tail -n 1 seen.jsonl | jq -r .cursor)" >> seen.jsonl`,
		Args: func(cmd *cobra.Command, args []string) error { return command.Takes()(cmd, args[min(1, len(args)):]) },
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := w.choose(args); err != nil {
				return command.Usage(err)
			}
			d, err := a.connect(cmd)
			if err != nil {
				return err
			}
			return w.untilSignal(cmd, d)
		},
	}
	w.flags = cmd.Flags()
	w.flags.StringVar(&w.from, "from", "", "`cursor` to go on from, or start, or now (default a snapshot)")
	w.flags.StringVar(&w.lane, "lane", "", "`name` of the only lane to print (default all)")
	jsonFlag(cmd, &w.json, "the events, each with its cursor,")
	return cmd
}

func (w *watcher) choose(args []string) error {
	from := client.Cursor(w.from)
	if from == "start" {
		from = client.FromStart
	}
	w.cursor.Store(&from)
	if w.lane != "" {
		if err := session.CheckName("lane", w.lane); err != nil {
			return err
		}
	}
	if len(args) == 0 {
		return nil
	}
	w.session = args[0]
	return session.CheckName("session", w.session)
}

// untilSignal takes a signal or a closed pipe for the normal end, and closes d.
func (w *watcher) untilSignal(cmd *cobra.Command, d *deployment) (err error) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer d.close() // Before stop, since timeout(1) sends its signal twice.
	ended := make(chan error, 1)
	if d.folder == nil {
		go d.tellOutages(ctx) // A data folder's are always told.
	}
	go func() { ended <- w.watch(ctx, d, cmd.OutOrStdout()) }()
	select {
	case err = <-ended:
	case <-ctx.Done():
		select {
		case <-ended:
		case <-time.After(linePatience):
		}
	}
	switch cursor := *w.cursor.Load(); {
	case errors.Is(err, client.ErrBadCursor) && w.from == "":
		return command.Usage(err)
	case errors.Is(err, client.ErrBadCursor):
		return command.Usage(fmt.Errorf("--from: %w, or from start or now", err))
	case ctx.Err() == nil && !errors.Is(err, syscall.EPIPE):
		return err
	case ctx.Err() != nil && !w.json && cursor != client.FromSnapshot && cursor != client.FromNow:
		d.notice("Go on with: " + w.lineFrom(cursor))
	}
	return nil
}

func (w *watcher) lineFrom(cursor client.Cursor) string {
	verb := "events --from " + shellWord(string(cursor))
	if w.session == "" {
		return "pinion " + verb + placeOf(w.flags)
	}
	return w.line(verb)
}

// watch asks the store first, since a watch would wait in silence for one that can never answer.
func (w *watcher) watch(ctx context.Context, d *deployment, out io.Writer) error {
	if w.session != "" {
		_, err := read(ctx, d, d.Session(w.session).Lanes)
		if errors.Is(err, client.ErrNotFound) {
			d.notice("There is no session " + w.session + " yet, so this waits for it.")
		} else if err != nil {
			return err
		}
	}
	show := func(u *client.Update) error { return printWithCursor(out, u) }
	if !w.json {
		text := &eventText{out: out}
		defer text.endLine()
		show = text.show
	}
	var final error
	// Only the start of a watch can fail for a reason that passes.
	err := d.Retry(ctx, func(ctx context.Context) error {
		for u, err := range w.updates(ctx, d) {
			switch {
			case errors.Is(err, client.ErrBadCursor), errors.Is(err, session.ErrDamaged), errors.Is(err, session.ErrNewerFormat):
				final = err
			case err != nil:
				return err
			case w.lane == "" || u.Snapshot != nil || w.follows(&u.Event):
				final = show(&u)
			}
			if final != nil {
				break
			}
			w.cursor.Store(&u.Cursor)
		}
		return nil
	})
	return errors.Join(err, final)
}

func (w *watcher) updates(ctx context.Context, d *deployment) iter.Seq2[client.Update, error] {
	if w.session != "" {
		return d.Watch(ctx, w.session, *w.cursor.Load())
	}
	all := client.New(d.conn)
	all.Notice = d.notice // That of a data folder takes any notice for an outage.
	return all.WatchAll(ctx, *w.cursor.Load())
}
