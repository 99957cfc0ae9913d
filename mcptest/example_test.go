package mcptest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/mcptest"
)

func newCalculator() *mcp.Server {
	type operands struct{ A, B int }
	server := mcp.NewServer(&mcp.Implementation{Name: "calculator", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "add"}, func(_ context.Context, _ *mcp.CallToolRequest, in operands) (*mcp.CallToolResult, int, error) {
		return nil, in.A + in.B, nil
	})
	return server
}

func ExampleConnect() {
	t := new(exampleT) // in a test, its *testing.T
	defer t.end()

	server := newCalculator()
	served := mcptest.Record(t, server)
	session := mcptest.Connect(t, server, &mcptest.Options{Transport: mcptest.HTTP, ProtocolVersion: "2025-06-18"})
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "add", Arguments: map[string]int{"A": 1, "B": 2}})
	if err != nil {
		t.Fatalf("add: %v", err)
	}
	outcomes := served.Expect("tools/call", mcp.OutcomeAnswered)
	fmt.Println(outcomes[0].Name, "returned", result.Content[0].(*mcp.TextContent).Text)
	// Output: add returned 3
}

func ExampleFaults() {
	t := new(exampleT) // in a test, its *testing.T
	defer t.end()

	faults := new(mcptest.Faults)
	session := mcptest.Connect(t, newCalculator(), &mcptest.Options{Faults: faults})
	faults.Stall()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	fmt.Println("timed out:", errors.Is(session.Ping(ctx, nil), context.DeadlineExceeded))
	faults.Resume()
	fmt.Println("afterwards:", session.Ping(t.Context(), nil))
	// Output:
	// timed out: true
	// afterwards: <nil>
}

func ExamplePeer() {
	t := new(exampleT) // in a test, its *testing.T
	defer t.end()

	peer, transport := mcptest.NewPeer(t)
	if _, err := newCalculator().Connect(t.Context(), transport, nil); err != nil {
		t.Fatalf("connecting: %v", err)
	}
	peer.Send(`not JSON`)
	peer.Expect(`{"error":{"code":-32700}}`)
	peer.Send(`{"jsonrpc":"2.0","id":1,"method":"ping"}`)
	fmt.Println(string(peer.Expect(`{"id":1}`)))
	// Output: {"jsonrpc":"2.0","id":1,"result":{}}
}

// An exampleT is as much of a test as these examples need, since an example is given none.
type exampleT struct {
	testing.TB
	cleanups []func()
}

func (*exampleT) Helper()                           {}
func (*exampleT) Context() context.Context          { return context.Background() }
func (*exampleT) Logf(format string, args ...any)   { log.Printf(format, args...) }
func (*exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (t *exampleT) Cleanup(f func())                { t.cleanups = append(t.cleanups, f) }

func (t *exampleT) end() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}
