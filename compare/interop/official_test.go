package interop

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestOfficialClient(t *testing.T) {
	testPairings(t, dialOfficial, belayServers(revisions...))
}

func TestOfficialServer(t *testing.T) {
	sessions := officialHTTP(mcp.StreamableHTTPOptions{})
	resumable := officialHTTP(mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)})
	stateless := officialHTTP(mcp.StreamableHTTPOptions{Stateless: true, PropagateRequestCancellation: true})
	testPairings(t, dialBelay,
		agreeing("stdio", officialStdio, revisions...),
		agreeing("http", sessions, "2024-11-05", "2025-03-26", "2025-06-18", legacy),
		fallingBack("http", sessions),
		agreeing("http-resumable", resumable, legacy),
		agreeing("http-stateless", stateless, modern),
		sessionless("http-stateless", stateless),
		sessionless("http-json", officialHTTP(mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})),
		agreeing("sse", officialSSE, "2024-11-05"),
		fallingBack("sse", officialSSE),
	)
}

func newOfficialServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "official", Version: "1.0.0"}, nil)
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

func serveOfficialStdio() error {
	return newOfficialServer().Run(context.Background(), &mcp.StdioTransport{})
}

func officialStdio(t *testing.T) endpoint { return stdioEndpoint(t, "official") }

func officialHTTP(opts mcp.StreamableHTTPOptions) func(*testing.T) endpoint {
	return func(t *testing.T) endpoint {
		server := newOfficialServer()
		return httpEndpoint(t, streamable, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &opts))
	}
}

func officialSSE(t *testing.T) endpoint {
	server := newOfficialServer()
	return httpEndpoint(t, sse, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil))
}

type officialClient struct{ *mcp.ClientSession }

func dialOfficial(t *testing.T, e endpoint, offer string, onProgress func()) client {
	t.Helper()
	return connectOfficial(t, e, offer, &mcp.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { onProgress() },
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Ada"}}, nil
		},
	})
}

func connectOfficial(t *testing.T, e endpoint, offer string, opts *mcp.ClientOptions) officialClient {
	t.Helper()
	var via mcp.Transport
	switch e.transport {
	case stdio:
		via = &mcp.CommandTransport{Command: e.cmd(t)}
	case streamable:
		via = &mcp.StreamableClientTransport{Endpoint: e.url}
	case sse:
		via = &mcp.SSEClientTransport{Endpoint: e.url, HTTPClient: &http.Client{Transport: finishPosts{}}}
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "official", Version: "1.0.0"}, opts).
		Connect(testContext(t), via, &mcp.ClientSessionOptions{ProtocolVersion: offer})
	if err != nil {
		t.Fatalf("connecting: %v", err)
	}
	t.Cleanup(func() {
		if err := session.Close(); err != nil {
			t.Errorf("closing: %v", err)
		}
	})
	return officialClient{session}
}

func (c officialClient) revision() string { return c.InitializeResult().ProtocolVersion }

func (c officialClient) toolNames(ctx context.Context) ([]string, error) {
	var names []string
	for tool, err := range c.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		names = append(names, tool.Name)
	}
	return names, nil
}

func (c officialClient) callTool(ctx context.Context, name string, args map[string]any) (toolResult, error) {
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

func (c officialClient) readNote(ctx context.Context) (string, error) {
	result, err := c.ReadResource(ctx, &mcp.ReadResourceParams{URI: "test://note"})
	if err != nil {
		return "", err
	}
	return result.Contents[0].Text, nil
}

func (c officialClient) greet(ctx context.Context, name string) (string, error) {
	result, err := c.GetPrompt(ctx, &mcp.GetPromptParams{Name: "greet", Arguments: map[string]string{"name": name}})
	if err != nil {
		return "", err
	}
	return result.Messages[0].Content.(*mcp.TextContent).Text, nil
}
