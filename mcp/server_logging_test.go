package mcp_test

import (
	"context"
	"log/slog"
	"testing"

	"github.com/belay-mcp/belay/mcp"
)

func TestLogsFollowTheLevelAskedFor(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		s := echoServer(nil)
		addTextTool(s, "talk", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			logger := slog.New(mcp.NewLoggingHandler(req.Session, &mcp.LoggingHandlerOptions{LoggerName: "app"})).With("a", 1).WithGroup("g")
			logger.DebugContext(ctx, "quiet")
			logger.WarnContext(ctx, "loud", "b", 2)
			return "", nil
		})
		var heard journal[[]any]
		cs := l.connect(t, s, &mcp.ClientOptions{LoggingMessageHandler: func(_ context.Context, req *mcp.LoggingMessageRequest) {
			p := req.Params
			heard.add([]any{p.Level, p.Logger, jsonAt(p.Data, "msg"), jsonAt(p.Data, "a"), jsonAt(p.Data, "g", "b")})
		}})
		for _, level := range []mcp.LoggingLevel{"", "error", "info", "debug"} {
			if level != "" {
				must(t, cs.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: level}))
			}
			callTool(t, cs, "talk", "{}")
		}
		settle()
		wantJSON(t, heard.all(), `[["warning","app","loud",1,2],["debug","app","quiet",1,null],["warning","app","loud",1,2]]`)
	})
}
