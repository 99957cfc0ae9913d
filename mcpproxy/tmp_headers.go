package mcpproxy

import "github.com/belay-mcp/belay/mcp"

func checkHeaders(*mcp.CallToolRequest, []byte) error { return nil }
