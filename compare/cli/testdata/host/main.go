// Host runs a server that a dependency makes.
package main

import (
	"context"
	"log"

	"example.com/library"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func main() {
	var server *mcp.Server = library.NewServer()
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
