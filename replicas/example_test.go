package replicas_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/replicas"
	"github.com/belay-mcp/belay/store"
)

// A session outlives the replica that it began at.
func Example() {
	shared := new(store.Memory) // Separate processes share a redisstore.
	newReplica := func(name string) *replicas.Handler {
		server := mcp.NewServer(&mcp.Implementation{Name: "fleet", Version: "1.0.0"}, nil)
		mcp.AddTool(server, &mcp.Tool{Name: "who"}, func(_ context.Context, req *mcp.CallToolRequest, _ any) (*mcp.CallToolResult, string, error) {
			return nil, name + " serves " + req.Session.InitializeParams().ClientInfo.Name, nil
		})
		return replicas.NewHandler(server, shared, nil)
	}
	east, west := newReplica("east"), newReplica("west")
	var chosen atomic.Pointer[replicas.Handler]
	chosen.Store(east)
	balancer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { chosen.Load().ServeHTTP(w, req) }))
	defer balancer.Close()

	ctx := context.Background()
	client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1.0.0"}, nil)
	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: balancer.URL}, &mcp.ClientSessionOptions{ProtocolVersion: "2025-11-25"})
	if err != nil {
		log.Panic(err)
	}
	who := func() {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "who"})
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(result.Content[0].(*mcp.TextContent).Text)
	}

	who()
	chosen.Store(west)
	if err := east.Shutdown(ctx); err != nil {
		log.Panic(err)
	}
	who()
	if err := errors.Join(session.Close(), west.Shutdown(ctx)); err != nil {
		log.Panic(err)
	}
	// Output:
	// "east serves agent"
	// "west serves agent"
}
