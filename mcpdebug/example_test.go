package mcpdebug_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/mcpdebug"
)

func ExampleNewHandler() {
	server := mcp.NewServer(&mcp.Implementation{Name: "library", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "search"}, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
		return nil, nil, errors.New("the index is missing")
	})
	debug := mcpdebug.NewHandler(server, nil)
	page := httptest.NewServer(debug) // A browser at page.URL shows it all, live.
	defer page.Close()

	ctx := context.Background()
	near, far := mcp.NewInMemoryTransports()
	if _, err := server.Connect(ctx, far, nil); err != nil {
		log.Panic(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1.0.0"}, nil).Connect(ctx, near, nil)
	if err != nil {
		log.Panic(err)
	}
	defer session.Close()
	if _, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "search"}); err != nil {
		log.Panic(err)
	}
	if err := server.Shutdown(ctx); err != nil { // which waits for the call to be counted
		log.Panic(err)
	}

	search := debug.Stats().Tools["search"]
	fmt.Println("calls:", search.Calls, "errors:", search.Errors)
	// Output: calls: 1 errors: 1
}
