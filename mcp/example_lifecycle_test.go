package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// A tool finishes after its caller has given up. The result is not sent, and the server is told.
func Example_lostResult() {
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	server := mcp.NewServer(&mcp.Implementation{Name: "bank", Version: "1.0.0"}, &mcp.ServerOptions{Logger: slog.New(slog.DiscardHandler)})
	mcp.AddTool(server, &mcp.Tool{Name: "transfer"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, string, error) {
		giveUp()
		<-ctx.Done()
		return nil, "transferred all the same", nil
	})
	lost := make(chan mcp.Outcome, 1)
	server.AddObserver(func(_ context.Context, o mcp.Outcome) {
		if o.ResultLost {
			lost <- o
		}
	})

	session := connectInProcess(ctx, server, nil)
	defer session.Close()
	_, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "transfer"})
	fmt.Println("the caller gave up:", errors.Is(err, context.Canceled))
	o := <-lost
	fmt.Println(o.Name, "was", o.Kind, "by the peer:", errors.Is(o.Err, mcp.ErrCancelledByPeer))
	// Output:
	// the caller gave up: true
	// transfer was cancelled by the peer: true
}

// A call that outlasts the grace period has its context ended, and is still answered.
func ExampleServer_Shutdown() {
	server, started := mcp.NewServer(&mcp.Implementation{Name: "search", Version: "1.0.0"}, nil), make(chan struct{})
	mcp.AddTool(server, &mcp.Tool{Name: "search"}, func(ctx context.Context, _ *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, string, error) {
		close(started)
		<-ctx.Done()
		return nil, "the hits so far", nil
	})
	session := connectInProcess(context.Background(), server, nil)
	defer session.Close()
	var calls sync.WaitGroup
	calls.Go(func() { printCall(context.Background(), session, "search", nil) })
	<-started

	grace, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	err := server.Shutdown(grace)
	calls.Wait()
	fmt.Println("cut short:", errors.Is(err, context.DeadlineExceeded))
	// Output:
	// "the hits so far"
	// cut short: true
}
