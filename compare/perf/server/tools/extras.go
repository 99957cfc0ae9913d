package tools

import (
	"context"
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	fx "github.com/belay-mcp/belay/compare/perf/internal/fixture"
)

// AddExtras adds what the further workloads use.
func AddExtras(s *mcp.Server) {
	done := func(err error) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, err
	}
	raw := func(name string, h mcp.ToolHandler) {
		s.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}, h)
	}
	// The generic form is the one that enforces a schema; the arguments stay raw.
	mcp.AddTool(s, &mcp.Tool{Name: "route", InputSchema: json.RawMessage(fx.RouteSchema)},
		func(context.Context, *mcp.CallToolRequest, json.RawMessage) (*mcp.CallToolResult, any, error) {
			res, err := done(nil)
			return res, nil, err
		})
	image := fx.Image()
	raw("image", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ImageContent{Data: image, MIMEType: "image/png"}}}, nil
	})
	raw("progress", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		for i := range fx.Reports {
			report := &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: float64(i + 1), Total: fx.Reports}
			if err := req.Session.NotifyProgress(ctx, report); err != nil {
				return nil, err
			}
		}
		return done(nil)
	})
	raw("touch", func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return done(s.ResourceUpdated(ctx, &mcp.ResourceUpdatedNotificationParams{URI: fx.WatchedURI}))
	})
	for i := range fx.Templates {
		s.AddResourceTemplate(&mcp.ResourceTemplate{Name: fx.Template(i), URITemplate: fx.Template(i)},
			func(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
				return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: req.Params.URI, Text: fx.Template(i)}}}, nil
			})
	}
}
