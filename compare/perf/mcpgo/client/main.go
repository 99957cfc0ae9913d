// Command client is the fixture client for mcp-go.
package main

import (
	"context"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/belay-mcp/belay/compare/perf/internal/fixture"
	"github.com/belay-mcp/belay/compare/perf/internal/probe"
)

func main() {
	f := probe.StartClient()
	ctx := context.Background()

	var c *client.Client
	var err error
	if f.URL != "" {
		c, err = client.NewStreamableHttpClient(f.URL)
	} else {
		c, err = client.NewStdioMCPClient(f.Command[0], nil, f.Command[1:]...)
	}
	probe.Must(err)
	defer c.Close()
	probe.Must(c.Start(ctx))
	_, err = c.Initialize(ctx, mcp.InitializeRequest{Params: mcp.InitializeParams{
		ProtocolVersion: fixture.Modern,
		ClientInfo:      mcp.Implementation{Name: "perf", Version: "1.0.0"},
	}})
	probe.Must(err)

	f.Measure(func(a int) (string, error) {
		res, err := c.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{
			Name: "add", Arguments: fixture.AddIn{A: a, B: fixture.Addend},
		}})
		if err != nil {
			return "", err
		}
		return res.Content[0].(mcp.TextContent).Text, nil
	}, func() (int, error) {
		res, err := c.ListTools(ctx, mcp.ListToolsRequest{})
		if err != nil {
			return 0, err
		}
		n := 0
		for _, t := range res.Tools {
			if t.Name != "" && t.InputSchema.Properties != nil {
				n++
			}
		}
		return n, nil
	})
}
