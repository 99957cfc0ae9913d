package tools

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"runtime"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	fx "github.com/belay-mcp/belay/compare/perf/internal/fixture"
)

// AddExtras adds what the further workloads use.
func AddExtras(s *server.MCPServer) {
	server.WithResourceCapabilities(true, false)(s)
	s.AddTool(mcp.NewToolWithRawSchema("route", "", json.RawMessage(fx.RouteSchema)),
		func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return mcp.NewToolResultText("done"), nil
		})
	image := fx.Image()
	s.AddTool(mcp.NewTool("image"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{mcp.NewImageContent(base64.StdEncoding.EncodeToString(image), "image/png")}}, nil
	})
	s.AddTool(mcp.NewTool("progress"), func(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		for i := 0; i < fx.Reports; {
			report := map[string]any{"progressToken": req.Params.Meta.ProgressToken, "progress": i + 1, "total": fx.Reports}
			switch err := s.SendNotificationToClient(ctx, "notifications/progress", report); {
			case errors.Is(err, server.ErrNotificationChannelBlocked):
				runtime.Gosched() // It refuses when its queue is full, where the others wait.
			case err != nil:
				return nil, err
			default:
				i++
			}
		}
		return mcp.NewToolResultText("done"), nil
	})
	s.AddTool(mcp.NewTool("touch"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		s.SendNotificationToAllClients(mcp.MethodNotificationResourceUpdated, map[string]any{"uri": fx.WatchedURI})
		return mcp.NewToolResultText("done"), nil
	})
	for i := range fx.Templates {
		s.AddResourceTemplate(mcp.NewResourceTemplate(fx.Template(i), fx.Template(i)),
			func(_ context.Context, req mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
				return []mcp.ResourceContents{mcp.TextResourceContents{URI: req.Params.URI, Text: fx.Template(i)}}, nil
			})
	}
}
