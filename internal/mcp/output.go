package mcp

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"

	"golang.org/x/time/rate"

	"github.com/pinion/pinion/internal/words"
)

const (
	// A server's first outputBurst lines are logged, and then outputRate a second.
	outputBurst = 200
	outputRate  = 10
	// tailLines are repeated in the warning about a failure, for logs that show only warnings.
	tailLines   = 8
	maxTailLine = 300
)

// An outputLog passes what a server prints to the log, within bounds.
type outputLog struct {
	log     *slog.Logger
	secrets *secrets
	limit   *rate.Limiter

	mu      sync.Mutex
	skipped int
	tail    []string
}

func newOutputLog(log *slog.Logger, secrets *secrets) *outputLog {
	return &outputLog{log: log, secrets: secrets, limit: rate.NewLimiter(outputRate, outputBurst)}
}

// copy reads to the end, however much there is, so that the server never blocks.
func (o *outputLog) copy(source io.Reader) {
	lines := bufio.NewReaderSize(source, 2*maxLine)
	for inLongLine := false; ; {
		line, more, err := lines.ReadLine()
		if err != nil {
			return
		}
		if !inLongLine {
			o.print(string(line))
		}
		inLongLine = more
	}
}

func (o *outputLog) print(line string) {
	if strings.TrimSpace(line) == "" {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tail = append(o.tail[max(0, len(o.tail)+1-tailLines):], line)
	if !o.limit.Allow() {
		o.skipped++
		return
	}
	attrs := []any{"text", o.secrets.line(line)}
	if o.skipped > 0 {
		attrs, o.skipped = append(attrs, "skipped", o.skipped), 0
	}
	o.log.Info("MCP server output", attrs...)
}

// takeTail returns the last lines, once.
func (o *outputLog) takeTail() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	var lines []string
	for _, line := range o.tail {
		lines = append(lines, words.Clip(strings.TrimSpace(o.secrets.line(line)), maxTailLine))
	}
	o.tail = nil
	return strings.Join(lines, " | ")
}

// sdkLog passes on the SDK's errors, such as a tool that it left out, under the same bounds.
type sdkLog struct{ output *outputLog }

func (h sdkLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }
func (h sdkLog) WithAttrs([]slog.Attr) slog.Handler               { return h }
func (h sdkLog) WithGroup(string) slog.Handler                    { return h }

func (h sdkLog) Handle(_ context.Context, record slog.Record) error {
	text := record.Message
	record.Attrs(func(attr slog.Attr) bool {
		text += " " + attr.String()
		return true
	})
	if h.output.limit.Allow() {
		h.output.log.Warn("MCP server broke the protocol", "error", h.output.secrets.line(text))
	}
	return nil
}
