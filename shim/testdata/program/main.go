// Command program uses a value from a library on the official SDK as Belay's own.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"example.com/library"
	belay "github.com/belay-mcp/belay/mcp"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	ctx := context.Background()
	var server *belay.Server = library.NewServer()
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	if _, err := server.Connect(ctx, serverEnd, nil); err != nil {
		log.Fatal(err)
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "program", Version: "1"}, nil).Connect(ctx, clientEnd, nil)
	if err != nil {
		log.Fatal(err)
	}
	call := &mcp.CallToolParams{Name: "greet", Arguments: map[string]any{"name": "shim"}}
	result, err := session.CallTool(ctx, call)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Content[0].(*belay.TextContent).Text)

	if err := session.Close(); err != nil {
		log.Fatal(err)
	}
	_, err = session.CallTool(ctx, call)
	fmt.Println("closed:", errors.Is(err, mcp.ErrConnectionClosed))
}
