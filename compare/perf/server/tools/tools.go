// Package tools builds the fixture server with the official SDK's API.
package tools

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	fx "github.com/belay-mcp/belay/compare/perf/internal/fixture"
)

// New returns a server with n typed tools. Its page size holds the whole list.
func New(n int) *mcp.Server {
	s := mcp.NewServer(&mcp.Implementation{Name: "perf", Version: "1.0.0"}, &mcp.ServerOptions{
		PageSize:           fx.ListSize,
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	typed(s, "add", "Adds two integers.", fx.Add)
	typed(s, "order", "Prices an order.", fx.Order)
	mcp.AddTool(s, &mcp.Tool{Name: "echo", Description: "Returns its text."},
		func(_ context.Context, _ *mcp.CallToolRequest, in fx.EchoIn) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.Text}}}, nil, nil
		})
	for i := range n - fx.Named {
		fillers[i/10%10](s, i)
	}
	return s
}

func typed[In, Out any](s *mcp.Server, name, description string, f func(In) Out) {
	mcp.AddTool(s, &mcp.Tool{Name: name, Description: description},
		func(_ context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, Out, error) {
			return nil, f(in), nil
		})
}

var fillers = [...]func(*mcp.Server, int){
	row[fx.D0], row[fx.D1], row[fx.D2], row[fx.D3], row[fx.D4],
	row[fx.D5], row[fx.D6], row[fx.D7], row[fx.D8], row[fx.D9],
}

func row[A any](s *mcp.Server, i int) {
	[...]func(*mcp.Server, int){
		filler[A, fx.D0], filler[A, fx.D1], filler[A, fx.D2], filler[A, fx.D3], filler[A, fx.D4],
		filler[A, fx.D5], filler[A, fx.D6], filler[A, fx.D7], filler[A, fx.D8], filler[A, fx.D9],
	}[i%10](s, i)
}

func filler[A, B any](s *mcp.Server, i int) {
	name, description := fx.Filler(i)
	typed(s, name, description, func(fx.FillerIn[A, B]) (out fx.FillerOut[A, B]) { return })
}
