package interop

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/belay-mcp/belay/mcp"
)

// belayServers returns every way to serve Belay, for a client that can offer
// the given revisions.
func belayServers(offers ...string) []pairing {
	sessions := belayHTTP(mcp.StreamableHTTPOptions{})
	resumable := belayHTTP(mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)})
	stateless := belayHTTP(mcp.StreamableHTTPOptions{Stateless: true})
	all := slices.Concat(
		agreeing("stdio", belayStdio, revisions...),
		agreeing("http", belayHTTP(mcp.StreamableHTTPOptions{AllRevisions: true}), revisions...),
		agreeing("http-resumable", resumable, legacy),
		fallingBack("http-sessions", sessions),
		agreeing("http-stateless", stateless, modern),
		sessionless("http-stateless", stateless),
		sessionless("http-json", belayHTTP(mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})),
		agreeing("sse", belaySSE, "2024-11-05", legacy),
		fallingBack("sse", belaySSE),
	)
	return slices.DeleteFunc(all, func(p pairing) bool { return !slices.Contains(offers, p.offer) })
}

func newBelayServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "belay", Version: "1.0.0"}, nil)
	text := func(s string) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
	}
	addTool := func(name string, handler mcp.ToolHandler) {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(ctx context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			result, err := handler(ctx, req)
			return result, nil, err
		})
	}

	mcp.AddTool(server, &mcp.Tool{Name: "add"}, func(_ context.Context, _ *mcp.CallToolRequest, args addArgs) (*mcp.CallToolResult, addResult, error) {
		return nil, addResult{Sum: args.A + args.B}, nil
	})
	addTool("fail", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return nil, errOutOfRope
	})
	addTool("ask", func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if answer, ok := req.Params.InputResponses["who"].(*mcp.ElicitResult); ok {
			return text(fmt.Sprint("Hello, ", answer.Content["name"])), nil
		}
		question := &mcp.ElicitParams{Message: "Who is there?", RequestedSchema: nameForm}
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{"who": question}}, nil
	})
	watch := newCancelWatch()
	addTool("wait", func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		err := req.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: req.Params.GetProgressToken(), Progress: 1})
		if err != nil && ctx.Err() == nil {
			return nil, err
		}
		return nil, watch.block(ctx)
	})
	addTool("await_cancel", func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return text("cancelled"), watch.await(ctx)
	})

	server.AddResource(&mcp.Resource{Name: "note", URI: "test://note"}, func(_ context.Context, req *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: req.Params.URI, Text: noteText}}}, nil
	})
	server.AddPrompt(&mcp.Prompt{Name: "greet"}, func(_ context.Context, req *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		greeting := &mcp.TextContent{Text: "Hello, " + req.Params.Arguments["name"]}
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: greeting}}}, nil
	})
	return server
}

func serveBelayStdio() error {
	return newBelayServer().Run(context.Background(), &mcp.StdioTransport{})
}

func belayStdio(t *testing.T) endpoint { return stdioEndpoint(t, "belay") }

func belayHTTP(opts mcp.StreamableHTTPOptions) func(*testing.T) endpoint {
	return func(t *testing.T) endpoint {
		server := newBelayServer()
		return httpEndpoint(t, streamable, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &opts))
	}
}

func belaySSE(t *testing.T) endpoint {
	server := newBelayServer()
	return httpEndpoint(t, sse, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil))
}

type belayClient struct{ *mcp.ClientSession }

func dialBelay(t *testing.T, e endpoint, offer string, onProgress func()) client {
	t.Helper()
	return connectBelay(t, e, offer, &mcp.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { onProgress() },
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Ada"}}, nil
		},
	})
}

func connectBelay(t *testing.T, e endpoint, offer string, opts *mcp.ClientOptions) belayClient {
	t.Helper()
	// Every peer answers the probe, and one that is slow to start must not be
	// taken for an old one.
	opts.DiscoverTimeout = patience
	var via mcp.Transport
	switch e.transport {
	case stdio:
		via = &mcp.CommandTransport{Command: e.cmd(t)}
	case streamable:
		via = &mcp.StreamableClientTransport{Endpoint: e.url}
	case sse:
		via = &mcp.SSEClientTransport{Endpoint: e.url}
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "belay", Version: "1.0.0"}, opts).
		Connect(testContext(t), via, &mcp.ClientSessionOptions{ProtocolVersion: offer})
	if err != nil {
		t.Fatalf("connecting: %v", err)
	}
	t.Cleanup(func() {
		if err := session.Close(); err != nil {
			t.Errorf("closing: %v", err)
		}
	})
	return belayClient{session}
}

func (c belayClient) revision() string { return c.InitializeResult().ProtocolVersion }

func (c belayClient) toolNames(ctx context.Context) ([]string, error) {
	var names []string
	for tool, err := range c.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		names = append(names, tool.Name)
	}
	return names, nil
}

func (c belayClient) callTool(ctx context.Context, name string, args map[string]any) (toolResult, error) {
	result, err := c.CallTool(ctx, &mcp.CallToolParams{Meta: mcp.Meta{"progressToken": name}, Name: name, Arguments: args})
	if err != nil {
		return toolResult{}, err
	}
	got := toolResult{Structured: printed(result.StructuredContent), IsError: result.IsError}
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			got.Text += text.Text
		}
	}
	return got, nil
}

func (c belayClient) readNote(ctx context.Context) (string, error) {
	result, err := c.ReadResource(ctx, &mcp.ReadResourceParams{URI: "test://note"})
	if err != nil {
		return "", err
	}
	return result.Contents[0].Text, nil
}

func (c belayClient) greet(ctx context.Context, name string) (string, error) {
	result, err := c.GetPrompt(ctx, &mcp.GetPromptParams{Name: "greet", Arguments: map[string]string{"name": name}})
	if err != nil {
		return "", err
	}
	return result.Messages[0].Content.(*mcp.TextContent).Text, nil
}
