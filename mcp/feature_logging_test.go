package mcp_test

import (
	"context"
	"log/slog"
	"testing"

	"github.com/belay-mcp/belay/mcp"
)

func TestFeatureLogsFollowTheLevelAskedFor(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		s := ftServer(nil)
		ftTool(s, "talk", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			logger := slog.New(mcp.NewLoggingHandler(req.Session, &mcp.LoggingHandlerOptions{LoggerName: "app"})).With("a", 1).WithGroup("g")
			logger.DebugContext(ctx, "quiet")
			logger.WarnContext(ctx, "loud", "b", 2)
			return "", nil
		})
		var heard ftList[[]any]
		cs := l.connect(t, s, &mcp.ClientOptions{LoggingMessageHandler: func(_ context.Context, req *mcp.LoggingMessageRequest) {
			p := req.Params
			heard.add([]any{p.Level, p.Logger, ftAt(p.Data, "msg"), ftAt(p.Data, "a"), ftAt(p.Data, "g", "b")})
		}})
		for _, level := range []mcp.LoggingLevel{"", "error", "info", "debug"} {
			if level != "" {
				ftOK(t, cs.SetLoggingLevel(t.Context(), &mcp.SetLoggingLevelParams{Level: level}))
			}
			ftCall(t, cs, "talk", "{}")
		}
		ftSettle()
		ftSameJSON(t, heard.all(), `[["warning","app","loud",1,2],["debug","app","quiet",1,null],["warning","app","loud",1,2]]`)
	})
}
