package otelmcp_test

import (
	"context"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/otelmcp"
)

// A call gets a span on each side, and the server's is a child of the client's.
func Example() {
	recorder := tracetest.NewSpanRecorder()
	opts := &otelmcp.Options{TracerProvider: trace.NewTracerProvider(trace.WithSpanProcessor(recorder))}

	server := mcp.NewServer(&mcp.Implementation{Name: "library", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "search"}, func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
		return nil, nil, nil
	})
	otelmcp.InstrumentServer(server, opts)
	client := mcp.NewClient(&mcp.Implementation{Name: "agent", Version: "1.0.0"}, nil)
	otelmcp.InstrumentClient(client, opts)

	ctx := context.Background()
	near, far := mcp.NewInMemoryTransports()
	if _, err := server.Connect(ctx, far, nil); err != nil {
		log.Panic(err)
	}
	session, err := client.Connect(ctx, near, nil)
	if err != nil {
		log.Panic(err)
	}
	defer session.Close()
	recorder.Reset() // of the handshake's spans
	if _, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "search"}); err != nil {
		log.Panic(err)
	}
	if err := server.Shutdown(ctx); err != nil { // which waits for its span to end
		log.Panic(err)
	}

	spans := recorder.Started()
	for _, span := range spans {
		fmt.Println(span.SpanKind(), span.Name())
	}
	fmt.Println("joined:", spans[1].Parent().SpanID() == spans[0].SpanContext().SpanID())
	// Output:
	// client tools/call search
	// server tools/call search
	// joined: true
}
