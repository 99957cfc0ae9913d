package mcpproxy_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/mcpproxy"
)

// Two servers appear as one, and one tool is kept from clients.
func Example() {
	serve := func(tools ...string) *httptest.Server {
		server := mcp.NewServer(&mcp.Implementation{Name: "upstream", Version: "1.0.0"}, nil)
		for _, name := range tools {
			mcp.AddTool(server, &mcp.Tool{Name: name}, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: name + " ran"}}}, nil, nil
			})
		}
		return httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	}
	files, web := serve("read", "erase"), serve("search")
	defer files.Close()
	defer web.Close()

	proxy, err := mcpproxy.New(&mcp.Implementation{Name: "gateway", Version: "1.0.0"}, []mcpproxy.Upstream{
		{Name: "files", Prefix: "files_", Allow: []string{"read"}, Transport: &mcp.StreamableClientTransport{Endpoint: files.URL}},
		{Name: "web", Prefix: "web_", Transport: &mcp.StreamableClientTransport{Endpoint: web.URL}},
	}, nil)
	if err != nil {
		log.Panic(err)
	}
	defer proxy.Close()

	ctx := context.Background()
	near, far := mcp.NewInMemoryTransports()
	if _, err := proxy.Server().Connect(ctx, far, nil); err != nil {
		log.Panic(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1.0.0"}, nil).Connect(ctx, near, nil)
	if err != nil {
		log.Panic(err)
	}
	defer session.Close()
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			log.Panic(err)
		}
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool.Name})
		if err != nil {
			log.Panic(err)
		}
		fmt.Printf("%s: %s\n", tool.Name, result.Content[0].(*mcp.TextContent).Text)
	}
	// Output:
	// files_read: read ran
	// web_search: search ran
}
