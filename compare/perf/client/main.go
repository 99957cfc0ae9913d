// Command client is the fixture client for the official SDK and, with the
// import path replaced, for belay.
package main

import (
	"context"
	"os/exec"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay-mcp/belay/compare/perf/internal/fixture"
	"github.com/belay-mcp/belay/compare/perf/internal/probe"
)

func main() {
	f := probe.StartClient()
	ctx := context.Background()

	var t mcp.Transport = &mcp.StreamableClientTransport{Endpoint: f.URL}
	if f.URL == "" {
		t = &mcp.CommandTransport{Command: exec.Command(f.Command[0], f.Command[1:]...)}
	}
	cs, err := mcp.NewClient(&mcp.Implementation{Name: "perf", Version: "1.0.0"}, nil).Connect(ctx, t, nil)
	probe.Must(err)
	defer cs.Close()

	f.Measure(func(a int) (string, error) {
		res, err := cs.CallTool(ctx, &mcp.CallToolParams{Name: "add", Arguments: fixture.AddIn{A: a, B: fixture.Addend}})
		if err != nil {
			return "", err
		}
		return res.Content[0].(*mcp.TextContent).Text, nil
	}, func() (int, error) {
		res, err := cs.ListTools(ctx, nil)
		if err != nil {
			return 0, err
		}
		n := 0
		for _, t := range res.Tools {
			if schema, _ := t.InputSchema.(map[string]any); t.Name != "" && schema["properties"] != nil {
				n++
			}
		}
		return n, nil
	})
}
