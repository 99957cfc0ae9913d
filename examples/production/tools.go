package main

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

const (
	scopeReports = "reports"
	scopeAdmin   = "admin"
)

// visibleTo keeps set_limits from all but administrators, in lists and calls alike.
func visibleTo(_ context.Context, req mcp.Request, f mcp.Feature) bool {
	if f.Name != "set_limits" {
		return true
	}
	extra := req.GetExtra()
	return extra != nil && extra.TokenInfo != nil && slices.Contains(extra.TokenInfo.Scopes, scopeAdmin)
}

type reportRequest struct {
	Title  string `json:"title"`
	Millis int    `json:"millis" jsonschema:"how long the work takes"`
}

type report struct {
	Title string `json:"title"`
}

type newLimits struct {
	MaxConcurrent int `json:"maxConcurrent" jsonschema:"most requests handled at once, or 0 for no limit"`
}

func addTools(server *mcp.Server, c config, logger *slog.Logger) {
	mcp.AddTool(server, &mcp.Tool{Name: "build_report", Description: "Stands in for slow work that must not be done twice."},
		func(ctx context.Context, req *mcp.CallToolRequest, in reportRequest) (*mcp.CallToolResult, report, error) {
			logger.InfoContext(ctx, "building a report", "title", in.Title, "user", req.Extra.TokenInfo.UserID)
			select {
			case <-time.After(time.Duration(in.Millis) * time.Millisecond):
				return nil, report{Title: in.Title}, nil
			case <-ctx.Done():
				return nil, report{}, context.Cause(ctx)
			}
		})

	mcp.AddTool(server, &mcp.Tool{Name: "set_limits", Description: "Changes the server's limits while it runs."},
		func(_ context.Context, _ *mcp.CallToolRequest, in newLimits) (*mcp.CallToolResult, newLimits, error) {
			changed := limits(c)
			changed.MaxConcurrent = in.MaxConcurrent
			server.SetCallLimits(changed)
			return nil, in, nil
		})
}
