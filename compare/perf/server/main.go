// Command server is the fixture server for the official SDK and, with the
// import path replaced, for belay.
package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay-mcp/belay/compare/perf/internal/probe"
	"github.com/belay-mcp/belay/compare/perf/server/tools"
)

func main() {
	f := probe.StartServer()
	s := tools.New(f.Tools)
	if f.Extras {
		tools.AddExtras(s)
	}
	if f.Mode == "stdio" {
		var t mcp.Transport = &mcp.StdioTransport{}
		if f.Hooks {
			s.AddReceivingMiddleware(middleware)
			t = transport{t}
		}
		probe.Must(s.Run(context.Background(), t))
		return
	}
	probe.ServeHTTP(mcp.NewStreamableHTTPHandler(
		func(*http.Request) *mcp.Server {
			if f.Fresh {
				return tools.New(f.Tools)
			}
			return s
		},
		&mcp.StreamableHTTPOptions{Stateless: f.Mode == "stateless", JSONResponse: f.JSON}))
}

// middleware looks at what an authorization check or a tracer would.
func middleware(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
		call, ok := req.(*mcp.CallToolRequest)
		if !ok {
			return next(ctx, method, req)
		}
		if call.Params.Name == "" || len(call.Params.Arguments) == 0 || call.Params.Meta == nil {
			return nil, errors.New("middleware saw incomplete params")
		}
		res, err := next(ctx, method, req)
		if r, ok := res.(*mcp.CallToolResult); err == nil && (!ok || len(r.Content) == 0) {
			return nil, errors.New("middleware saw an incomplete result")
		}
		return res, err
	}
}

// transport hides the SDK's own connection, so that every message must cross
// the public Connection interface.
type transport struct{ mcp.Transport }

func (t transport) Connect(ctx context.Context) (mcp.Connection, error) {
	c, err := t.Transport.Connect(ctx)
	return connection{c}, err
}

type connection struct{ mcp.Connection }

func (c connection) Write(ctx context.Context, m jsonrpc.Message) error {
	if r, ok := m.(*jsonrpc.Response); ok && r.Error == nil && len(r.Result) == 0 {
		return errors.New("connection saw an incomplete response")
	}
	return c.Connection.Write(ctx, m)
}
