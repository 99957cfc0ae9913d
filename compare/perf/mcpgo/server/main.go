// Command server is the fixture server for mcp-go.
package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/belay-mcp/belay/compare/perf/internal/probe"
	"github.com/belay-mcp/belay/compare/perf/mcpgo/server/tools"
)

func main() {
	f := probe.StartServer()
	s := tools.New(f.Tools)
	if f.Extras {
		tools.AddExtras(s)
	}
	if f.Hooks {
		s.Use(middleware)
	}
	switch {
	case f.Fresh:
		probe.ServeHTTP(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			server.NewStreamableHTTPServer(tools.New(f.Tools), server.WithStateLess(true)).ServeHTTP(w, r)
		}))
	case f.Mode == "stdio":
		probe.Must(server.ServeStdio(s))
	case f.Mode == "stateless":
		probe.ServeHTTP(server.NewStreamableHTTPServer(s, server.WithStateLess(true)))
	default:
		probe.ServeHTTP(server.NewStreamableHTTPServer(s, server.WithStateful(true)))
	}
}

// middleware looks at what an authorization check or a tracer would.
func middleware(next server.ToolHandlerFunc) server.ToolHandlerFunc {
	return func(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if req.Params.Name == "" || req.Params.Arguments == nil {
			return nil, errors.New("middleware saw incomplete params")
		}
		res, err := next(ctx, req)
		if err == nil && len(res.Content) == 0 {
			return nil, errors.New("middleware saw an incomplete result")
		}
		return res, err
	}
}
