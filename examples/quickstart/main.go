// Quickstart serves two tools on loopback, calls one, gives up on the other, and
// prints the outcome of each call as both sides saw it.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

type addInput struct {
	A int `json:"a" jsonschema:"the first number"`
	B int `json:"b" jsonschema:"the second number"`
}

type addOutput struct {
	Sum int `json:"sum"`
}

func add(_ context.Context, _ *mcp.CallToolRequest, in addInput) (*mcp.CallToolResult, addOutput, error) {
	return nil, addOutput{Sum: in.A + in.B}, nil
}

// slow works until it is told to stop.
func slow(ctx context.Context, _ *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, any, error) {
	<-ctx.Done()
	return nil, nil, context.Cause(ctx)
}

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	serverSaw, clientSaw := make(chan mcp.Outcome, 2), make(chan mcp.Outcome, 2)

	server := mcp.NewServer(&mcp.Implementation{Name: "calculator", Version: "1.0.0"}, &mcp.ServerOptions{PortableSchemas: true})
	mcp.AddTool(server, &mcp.Tool{Name: "add", Description: "Adds two numbers."}, add)
	mcp.AddTool(server, &mcp.Tool{Name: "slow", Description: "Never finishes."}, slow)
	server.AddObserver(toolCallsTo(serverSaw))
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	web := httptest.NewServer(handler)
	defer web.Close()

	client := mcp.NewClient(&mcp.Implementation{Name: "quickstart", Version: "1.0.0"}, nil)
	client.AddObserver(toolCallsTo(clientSaw))
	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: web.URL}, nil)
	if err != nil {
		return err
	}
	defer session.Close()

	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "add", Arguments: addInput{A: 2, B: 3}})
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "add(2, 3) returned", result.Content[0].(*mcp.TextContent).Text)
	show(out, "client", <-clientSaw)
	show(out, "server", <-serverSaw)

	impatient, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if _, err := session.CallTool(impatient, &mcp.CallToolParams{Name: "slow"}); !errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the slow call should have timed out: %w", err)
	}
	fmt.Fprintln(out, "slow() timed out")
	show(out, "client", <-clientSaw)
	show(out, "server", <-serverSaw)
	return nil
}

func toolCallsTo(outcomes chan<- mcp.Outcome) mcp.Observer {
	return func(_ context.Context, o mcp.Outcome) {
		if o.Method == "tools/call" {
			outcomes <- o
		}
	}
}

func show(out io.Writer, side string, o mcp.Outcome) {
	if o.Err == nil {
		fmt.Fprintf(out, "  %s: %s was %s\n", side, o.Name, o.Kind)
	} else {
		fmt.Fprintf(out, "  %s: %s was %s (%v)\n", side, o.Name, o.Kind, o.Err)
	}
}
