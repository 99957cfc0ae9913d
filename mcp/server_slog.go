package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"time"
)

// LoggingHandlerOptions configure a [LoggingHandler].
type LoggingHandlerOptions struct {
	// LoggerName goes in the Logger field of each message.
	LoggerName string
	// MinInterval drops a record that comes sooner than that after the last one sent.
	MinInterval time.Duration
}

// A LoggingHandler is a [slog.Handler] that sends each record to a client, as the
// JSON object that [slog.JSONHandler] would write, less its level.
type LoggingHandler struct {
	sink *logSink
	json slog.Handler // writes to sink.buf
}

// A logSink is shared by a handler and those derived from it.
type logSink struct {
	session *ServerSession
	opts    LoggingHandlerOptions

	mu   sync.Mutex
	buf  bytes.Buffer
	last time.Time
}

// NewLoggingHandler returns a handler that logs with [ServerSession.Log]. opts may
// be nil.
func NewLoggingHandler(ss *ServerSession, opts *LoggingHandlerOptions) *LoggingHandler {
	sink := &logSink{session: ss, opts: orZero(opts)}
	return &LoggingHandler{sink, slog.NewJSONHandler(&sink.buf, &slog.HandlerOptions{
		ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
			if len(groups) == 0 && a.Key == slog.LevelKey {
				return slog.Attr{}
			}
			return a
		},
	})}
}

// Enabled reports whether level is at least the one that the client has set.
func (h *LoggingHandler) Enabled(ctx context.Context, level slog.Level) bool {
	ss := h.sink.session
	least := ss.logLevel(ctx)
	return level >= least.severity() && (least != "" || ss.modernMeta(ctx) == nil)
}

// WithAttrs implements [slog.Handler].
func (h *LoggingHandler) WithAttrs(as []slog.Attr) slog.Handler {
	return &LoggingHandler{h.sink, h.json.WithAttrs(as)}
}

// WithGroup implements [slog.Handler].
func (h *LoggingHandler) WithGroup(name string) slog.Handler {
	return &LoggingHandler{h.sink, h.json.WithGroup(name)}
}

// Handle implements [slog.Handler].
func (h *LoggingHandler) Handle(ctx context.Context, r slog.Record) error {
	data, err := h.format(ctx, r)
	if data == nil {
		return err
	}
	return h.sink.session.Log(ctx, &LoggingMessageParams{Data: data, Level: levelOf(r.Level), Logger: h.sink.opts.LoggerName})
}

// format returns nil for a record that comes too soon.
func (h *LoggingHandler) format(ctx context.Context, r slog.Record) (json.RawMessage, error) {
	s := h.sink
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opts.MinInterval > 0 && time.Since(s.last) < s.opts.MinInterval {
		return nil, nil
	}
	s.last = time.Now()
	s.buf.Reset()
	if err := h.json.Handle(ctx, r); err != nil {
		return nil, err
	}
	return bytes.Clone(bytes.TrimSpace(s.buf.Bytes())), nil
}
