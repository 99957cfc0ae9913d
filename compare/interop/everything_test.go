package interop

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay-mcp/belay/compare/internal/node"
	"github.com/belay-mcp/belay/mcp"
)

// TestEverythingServer uses the protocol's own demonstration server.
func TestEverythingServer(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		transport  transport
		mode, path string
	}{
		{stdio, "stdio", ""},
		{streamable, "streamableHttp", "/mcp"},
		{sse, "sse", "/sse"},
	} {
		t.Run(string(tc.transport), func(t *testing.T) {
			t.Parallel()
			script := node.Package(t, "@modelcontextprotocol/server-everything", "dist", "index.js")
			var progress atomic.Int32
			c := connectBelay(t, nodeEndpoint(t, tc.transport, tc.path, script, tc.mode), "", &mcp.ClientOptions{
				Capabilities:                &mcp.ClientCapabilities{},
				ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { progress.Add(1) },
				CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
					return &mcp.CreateMessageResult{Model: "test", Role: "assistant", Content: &mcp.TextContent{Text: "a figure of eight"}}, nil
				},
				ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
					return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "Ada"}}, nil
				},
			})
			checkEverythingTools(t, c)
			if got := progress.Load(); got != 3 {
				t.Errorf("got %d progress notifications, want 3", got)
			}
			checkEverythingContent(t, c)
		})
	}
}

func checkEverythingTools(t *testing.T, c belayClient) {
	ctx := testContext(t)
	names, err := c.toolNames(ctx)
	if err != nil {
		t.Fatal(err)
	}
	for _, call := range []struct {
		tool string
		args map[string]any
		want string
	}{
		{"echo", map[string]any{"message": noteText}, noteText},
		{"get-sum", map[string]any{"a": 2, "b": 3}, "is 5"},
		{"get-structured-content", map[string]any{"location": "Chicago"}, "humidity"},
		{"get-annotated-message", map[string]any{"messageType": "success", "includeImage": true}, "success"},
		{"get-resource-links", map[string]any{"count": 2}, "2 resource links"},
		{"get-resource-reference", map[string]any{"resourceType": "Blob"}, "demo://"},
		{"trigger-long-running-operation", map[string]any{"duration": 0.03, "steps": 3}, "completed"},
		{"trigger-sampling-request", map[string]any{"prompt": "Name a knot."}, "a figure of eight"},
		{"trigger-elicitation-request", map[string]any{}, "Ada"},
	} {
		if !slices.Contains(names, call.tool) {
			t.Errorf("%s is not among the tools %q", call.tool, names)
		}
		got, err := c.callTool(ctx, call.tool, call.args)
		if err != nil || got.IsError || !strings.Contains(got.Text, call.want) {
			t.Errorf("%s = %+v, %v; want text with %q", call.tool, got, err, call.want)
		}
	}
}

func checkEverythingContent(t *testing.T, c belayClient) {
	ctx := testContext(t)
	result, err := c.CallTool(ctx, &mcp.CallToolParams{Name: "get-tiny-image", Arguments: map[string]any{}})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(result.Content, func(content mcp.Content) bool {
		image, ok := content.(*mcp.ImageContent)
		return ok && strings.HasPrefix(string(image.Data), "\x89PNG")
	}) {
		t.Errorf("get-tiny-image returned no PNG: %+v", result.Content)
	}

	read := 0
	for resource, err := range c.Resources(ctx, nil) {
		if err != nil {
			t.Fatal(err)
		}
		got, err := c.ReadResource(ctx, &mcp.ReadResourceParams{URI: resource.URI})
		if err != nil || len(got.Contents) != 1 || got.Contents[0].Text == "" {
			t.Errorf("reading %s = %+v, %v; want one text", resource.URI, got, err)
		}
		read++
	}
	if read == 0 {
		t.Error("no resource is listed")
	}

	prompt, err := c.GetPrompt(ctx, &mcp.GetPromptParams{Name: "args-prompt", Arguments: map[string]string{"city": "Arco"}})
	if err != nil {
		t.Fatal(err)
	}
	if text := prompt.Messages[0].Content.(*mcp.TextContent).Text; !strings.Contains(text, "Arco") {
		t.Errorf("args-prompt = %q, want the city in it", text)
	}
}
