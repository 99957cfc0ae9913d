package otelmcp_test

import (
	"context"
	"testing"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/mcpdebug"
	"github.com/belay-mcp/belay/otelmcp"
)

// BenchmarkWatching times a call in memory, client included, with each way of
// watching its server. Spans are recorded and not exported.
func BenchmarkWatching(b *testing.B) {
	for _, way := range []struct {
		name  string
		watch func(*mcp.Server)
	}{
		{"nothing", func(*mcp.Server) {}},
		{"mcpdebug", func(s *mcp.Server) { mcpdebug.NewHandler(s, nil) }},
		{"otelmcp", func(s *mcp.Server) {
			otelmcp.InstrumentServer(s, &otelmcp.Options{
				TracerProvider: sdktrace.NewTracerProvider(),
				MeterProvider:  sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader())),
			})
		}},
	} {
		b.Run(way.name, func(b *testing.B) {
			server := mcp.NewServer(&mcp.Implementation{Name: "server"}, nil)
			mcp.AddTool(server, &mcp.Tool{Name: "echo"}, func(_ context.Context, _ *mcp.CallToolRequest, in words) (*mcp.CallToolResult, words, error) {
				return nil, in, nil
			})
			way.watch(server)
			near, far := mcp.NewInMemoryTransports()
			if _, err := server.Connect(b.Context(), far, nil); err != nil {
				b.Fatal(err)
			}
			cs, err := mcp.NewClient(&mcp.Implementation{Name: "client"}, nil).Connect(b.Context(), near, nil)
			if err != nil {
				b.Fatal(err)
			}
			defer cs.Close()
			b.ReportAllocs()
			for b.Loop() {
				if err := call(b.Context(), cs, "echo"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
