// Package library has the official SDK's types in its API.
package library

import "github.com/modelcontextprotocol/go-sdk/mcp"

// NewServer returns a server with no tools.
func NewServer() *mcp.Server {
	return mcp.NewServer(&mcp.Implementation{Name: "library", Version: "1"}, nil)
}
