package main

import (
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestGreet(t *testing.T) {
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	if _, err := newServer().Connect(t.Context(), serverEnd, nil); err != nil {
		t.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), clientEnd, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "greet", Arguments: person{"Ada"}})
	if err != nil || result.Content[0].(*mcp.TextContent).Text != "Hello, Ada" {
		t.Errorf("got %+v, %v", result, err)
	}
}
