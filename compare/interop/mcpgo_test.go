package interop

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	mcpclient "github.com/mark3labs/mcp-go/client"
	mcptransport "github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

func TestMCPGoClient(t *testing.T) {
	pairings := belayServers(revisions...)
	for i := range pairings {
		p := &pairings[i]
		// This client sends no cancellation in a legacy HTTP session, and takes
		// no requests over SSE.
		p.noCancel = p.name != "stdio" && p.want != modern
		p.noElicit = p.noElicit || p.name == "sse"
	}
	testPairings(t, dialMCPGo, pairings)
}

func TestMCPGoServer(t *testing.T) {
	overStdio := func(t *testing.T) endpoint { return stdioEndpoint(t, "mcp-go") }
	overHTTP := func(t *testing.T) endpoint {
		return httpEndpoint(t, streamable, server.NewStreamableHTTPServer(newMCPGoServer()))
	}
	overSSE := func(t *testing.T) endpoint { return httpEndpoint(t, sse, server.NewSSEServer(newMCPGoServer())) }
	testPairings(t, dialBelay,
		agreeing("stdio", overStdio, revisions...),
		agreeing("http", overHTTP, revisions...),
		agreeing("sse", overSSE, "2024-11-05"),
	)
}

func newMCPGoServer() *server.MCPServer {
	s := server.NewMCPServer("mcp-go", "1.0.0", server.WithElicitation())
	s.AddTool(mcp.NewTool("add", mcp.WithInputSchema[addArgs]()), func(_ context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultStructuredOnly(addResult{Sum: req.GetInt("a", 0) + req.GetInt("b", 0)}), nil
	})
	s.AddTool(mcp.NewTool("fail"), func(context.Context, mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultError(errOutOfRope.Error()), nil
	})
	s.AddTool(mcp.NewTool("ask"), func(_ context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if answer := server.ElicitationResponse(req.Params.InputResponses, "who"); answer != nil {
			return mcp.NewToolResultText(fmt.Sprint("Hello, ", answer.Content.(map[string]any)["name"])), nil
		}
		question := mcp.ElicitationParams{Message: "Who is there?", RequestedSchema: nameForm}
		return server.NewInputRequestBuilder("").Elicit("who", question).ToolResult(), nil
	})
	watch := newCancelWatch()
	s.AddTool(mcp.NewTool("wait"), func(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		progress := map[string]any{"progressToken": req.Params.Meta.ProgressToken, "progress": 1}
		if err := s.SendNotificationToClient(ctx, "notifications/progress", progress); err != nil {
			return nil, err
		}
		return nil, watch.block(ctx)
	})
	s.AddTool(mcp.NewTool("await_cancel"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return mcp.NewToolResultText("cancelled"), watch.await(ctx)
	})

	s.AddResource(mcp.NewResource("test://note", "note"), func(_ context.Context, req mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
		return []mcp.ResourceContents{mcp.TextResourceContents{URI: req.Params.URI, Text: noteText}}, nil
	})
	s.AddPrompt(mcp.NewPrompt("greet"), func(_ context.Context, req mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		greeting := mcp.NewTextContent("Hello, " + req.Params.Arguments["name"])
		return mcp.NewGetPromptResult("", []mcp.PromptMessage{mcp.NewPromptMessage(mcp.RoleUser, greeting)}), nil
	})
	return s
}

func serveMCPGoStdio() error { return server.ServeStdio(newMCPGoServer()) }

type mcpGoClient struct{ *mcpclient.Client }

type answerAda struct{}

func (answerAda) Elicit(context.Context, mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	answer := mcp.ElicitationResponse{Action: mcp.ElicitationResponseActionAccept, Content: map[string]any{"name": "Ada"}}
	return &mcp.ElicitationResult{ElicitationResponse: answer}, nil
}

func dialMCPGo(t *testing.T, e endpoint, offer string, onProgress func()) client {
	t.Helper()
	var via mcptransport.Interface
	var err error
	switch e.transport {
	case stdio:
		via = mcptransport.NewStdio(e.command[0], nil, e.command[1:]...)
	case streamable:
		via, err = mcptransport.NewStreamableHTTP(e.url)
	case sse:
		via, err = mcptransport.NewSSE(e.url, mcptransport.WithHTTPClient(&http.Client{Transport: finishPosts{}}))
	}
	if err != nil {
		t.Fatal(err)
	}
	c := mcpclient.NewClient(via, mcpclient.WithProtocolVersion(offer), mcpclient.WithElicitationHandler(answerAda{}))
	c.OnNotification(func(n mcp.JSONRPCNotification) {
		if n.Method == "notifications/progress" {
			onProgress()
		}
	})
	ctx := testContext(t)
	if err := c.Start(ctx); err != nil {
		t.Fatalf("starting: %v", err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Errorf("closing: %v", err)
		}
	})
	hello := mcp.InitializeParams{ProtocolVersion: offer, ClientInfo: mcp.Implementation{Name: "mcp-go", Version: "1.0.0"}}
	if _, err := c.Initialize(ctx, mcp.InitializeRequest{Params: hello}); err != nil {
		t.Fatalf("connecting: %v", err)
	}
	return mcpGoClient{c}
}

func (c mcpGoClient) revision() string { return c.ProtocolVersion() }

func (c mcpGoClient) toolNames(ctx context.Context) ([]string, error) {
	result, err := c.ListTools(ctx, mcp.ListToolsRequest{})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, tool := range result.Tools {
		names = append(names, tool.Name)
	}
	return names, nil
}

func (c mcpGoClient) callTool(ctx context.Context, name string, args map[string]any) (toolResult, error) {
	params := mcp.CallToolParams{Name: name, Arguments: args, Meta: &mcp.Meta{ProgressToken: name}}
	result, err := c.CallTool(ctx, mcp.CallToolRequest{Params: params})
	if err != nil {
		return toolResult{}, err
	}
	return toolResult{Text: mcp.GetTextFromContent(result.Content[0]), Structured: printed(result.StructuredContent), IsError: result.IsError}, nil
}

func (c mcpGoClient) readNote(ctx context.Context) (string, error) {
	result, err := c.ReadResource(ctx, mcp.ReadResourceRequest{Params: mcp.ReadResourceParams{URI: "test://note"}})
	if err != nil {
		return "", err
	}
	return result.Contents[0].(mcp.TextResourceContents).Text, nil
}

func (c mcpGoClient) greet(ctx context.Context, name string) (string, error) {
	params := mcp.GetPromptParams{Name: "greet", Arguments: map[string]string{"name": name}}
	result, err := c.GetPrompt(ctx, mcp.GetPromptRequest{Params: params})
	if err != nil {
		return "", err
	}
	return mcp.GetTextFromContent(result.Messages[0].Content), nil
}
