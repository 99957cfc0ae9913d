package mcp_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// echoServer returns a server with the tool echo, whose text is its raw arguments.
func echoServer(opts *mcp.ServerOptions) *mcp.Server {
	s := mcp.NewServer(testImpl, opts)
	addTextTool(s, "echo", func(_ context.Context, req *mcp.CallToolRequest) (string, error) {
		return string(req.Params.Arguments), nil
	})
	return s
}

// mirrorServer returns a server whose tool mirror returns its input.
func mirrorServer[T any](opts *mcp.ServerOptions) *mcp.Server {
	s := mcp.NewServer(testImpl, opts)
	mcp.AddTool(s, &mcp.Tool{Name: "mirror"}, func(_ context.Context, _ *mcp.CallToolRequest, in T) (*mcp.CallToolResult, T, error) {
		return nil, in, nil
	})
	return s
}

// sleepyServer returns a server whose tools sleep and nap take a minute, unless they are woken.
func sleepyServer(limits mcp.Limits) *mcp.Server {
	s := echoServer(&mcp.ServerOptions{Logger: quietLogger, Limits: limits})
	for _, name := range []string{"sleep", "nap"} {
		addTextTool(s, name, func(ctx context.Context, _ *mcp.CallToolRequest) (string, error) {
			select {
			case <-time.After(time.Minute):
				return "rested", nil
			case <-ctx.Done():
				return "woken", nil
			}
		})
	}
	return s
}

// addTextTool adds a raw tool whose result is the text that f returns.
func addTextTool(s *mcp.Server, name string, f func(context.Context, *mcp.CallToolRequest) (string, error)) {
	s.AddTool(&mcp.Tool{Name: name, InputSchema: objectSchema}, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		text, err := f(ctx, req)
		if err != nil {
			return nil, err
		}
		return textResult(text), nil
	})
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

// subscribable returns opts with handlers that accept every subscription.
func subscribable(opts mcp.ServerOptions) *mcp.ServerOptions {
	opts.SubscribeHandler = func(context.Context, *mcp.SubscribeRequest) error { return nil }
	opts.UnsubscribeHandler = func(context.Context, *mcp.UnsubscribeRequest) error { return nil }
	return &opts
}

func fixedResource(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "contents"}}}, nil
}

func emptyPrompt(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
	return new(mcp.GetPromptResult), nil
}

// onlySession returns the one session that s has.
func onlySession(t *testing.T, s *mcp.Server) *mcp.ServerSession {
	t.Helper()
	all := slices.Collect(s.Sessions())
	if len(all) != 1 {
		t.Fatalf("the server has %d sessions, want 1", len(all))
	}
	return all[0]
}

// answering returns middleware that answers one method with f, and passes on the rest.
func answering(method string, f func(context.Context, mcp.Request) (mcp.Result, error)) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, name string, req mcp.Request) (mcp.Result, error) {
			if name == method {
				return f(ctx, req)
			}
			return next(ctx, name, req)
		}
	}
}
