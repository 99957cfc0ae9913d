// Package tools builds the fixture server with mcp-go.
package tools

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	fx "github.com/belay-mcp/belay/compare/perf/internal/fixture"
)

// New returns a server with n typed tools. Input and output validation are off
// by default in mcp-go; both are on here, as they are in the official SDK.
func New(n int) *server.MCPServer {
	s := server.NewMCPServer("perf", "1.0.0", server.WithInputSchemaValidation(), server.WithOutputSchemaValidation())
	typed(s, "add", "Adds two integers.", fx.Add)
	typed(s, "order", "Prices an order.", fx.Order)
	s.AddTool(mcp.NewTool("echo", mcp.WithDescription("Returns its text."), mcp.WithInputSchema[fx.EchoIn]()),
		mcp.NewTypedToolHandler(func(_ context.Context, _ mcp.CallToolRequest, in fx.EchoIn) (*mcp.CallToolResult, error) {
			return mcp.NewToolResultText(in.Text), nil
		}))
	for i := range n - fx.Named {
		fillers[i/10%10](s, i)
	}
	return s
}

func typed[In, Out any](s *server.MCPServer, name, description string, f func(In) Out) {
	s.AddTool(mcp.NewTool(name, mcp.WithDescription(description), mcp.WithInputSchema[In](), mcp.WithOutputSchema[Out]()),
		mcp.NewStructuredToolHandler(func(_ context.Context, _ mcp.CallToolRequest, in In) (Out, error) {
			return f(in), nil
		}))
}

var fillers = [...]func(*server.MCPServer, int){
	row[fx.D0], row[fx.D1], row[fx.D2], row[fx.D3], row[fx.D4],
	row[fx.D5], row[fx.D6], row[fx.D7], row[fx.D8], row[fx.D9],
}

func row[A any](s *server.MCPServer, i int) {
	[...]func(*server.MCPServer, int){
		filler[A, fx.D0], filler[A, fx.D1], filler[A, fx.D2], filler[A, fx.D3], filler[A, fx.D4],
		filler[A, fx.D5], filler[A, fx.D6], filler[A, fx.D7], filler[A, fx.D8], filler[A, fx.D9],
	}[i%10](s, i)
}

func filler[A, B any](s *server.MCPServer, i int) {
	name, description := fx.Filler(i)
	typed(s, name, description, func(fx.FillerIn[A, B]) (out fx.FillerOut[A, B]) { return })
}
