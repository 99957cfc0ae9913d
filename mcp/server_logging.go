package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	"github.com/belay-mcp/belay/internal/jsonrpc2"
	"github.com/belay-mcp/belay/internal/wire"
)

// The protocol's logging levels, as levels of package slog.
const (
	LevelDebug     = slog.LevelDebug
	LevelInfo      = slog.LevelInfo
	LevelNotice    = (slog.LevelInfo + slog.LevelWarn) / 2
	LevelWarning   = slog.LevelWarn
	LevelError     = slog.LevelError
	LevelCritical  = slog.LevelError + 4
	LevelAlert     = slog.LevelError + 8
	LevelEmergency = slog.LevelError + 12
)

var severities = map[LoggingLevel]slog.Level{
	"debug": LevelDebug, "info": LevelInfo, "notice": LevelNotice, "warning": LevelWarning,
	"error": LevelError, "critical": LevelCritical, "alert": LevelAlert, "emergency": LevelEmergency,
}

func (l LoggingLevel) known() bool {
	_, ok := severities[l]
	return ok
}

// severity takes a level that it does not know for the lowest.
func (l LoggingLevel) severity() slog.Level {
	if severity, ok := severities[l]; ok {
		return severity
	}
	return LevelDebug
}

// levelOf rounds down.
func levelOf(severity slog.Level) LoggingLevel {
	best := LoggingLevel("debug")
	for level, s := range severities {
		if s <= severity && s > severities[best] {
			best = level
		}
	}
	return best
}

func (*Server) setLevel(ctx context.Context, req *ServerRequest[*SetLoggingLevelParams]) (*emptyResult, error) {
	if err := req.Session.remember(ctx, func(m *wire.Memory) { m.LogLevel = string(req.Params.Level) }); err != nil {
		return nil, err
	}
	req.Session.mu.Lock()
	defer req.Session.mu.Unlock()
	req.Session.state.LogLevel = req.Params.Level
	return new(emptyResult), nil
}

// logLevel returns the least level that the client wants in ctx, or "" for none.
func (ss *ServerSession) logLevel(ctx context.Context) LoggingLevel {
	if meta := ss.modernMeta(ctx); meta != nil {
		if in := jsonrpc2.From(ctx); in != nil && in.Request().Method == methodListen {
			return "" // A listen stream must not carry log messages.
		}
		level, _ := meta.members[MetaKeyLogLevel].(string)
		return LoggingLevel(level)
	}
	ss.mu.Lock()
	defer ss.mu.Unlock()
	if ss.state.LogLevel == "" && ss.setup != nil && ss.setup.Stateless && !ss.rev.modern() {
		return "info" // It cannot remember what its client asked for.
	}
	return ss.state.LogLevel
}

// Log sends a log message, if the client has asked for those of its level. A legacy
// client asks for its whole session. A modern one asks in each request, so ctx must
// be that request's.
func (ss *ServerSession) Log(ctx context.Context, params *LoggingMessageParams) error {
	if params == nil {
		return errNilParams
	}
	if least := ss.logLevel(ctx); least == "" || params.Level.severity() < least.severity() {
		return nil
	}
	return ss.Notify(ctx, notifyLog, params)
}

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
