// Gateway puts three servers behind one: a modern one, a legacy one and one that is
// down. A client lists their tools, and calls one that asks its user a question.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/mcpproxy"
)

func main() {
	if err := run(context.Background(), os.Stdout, slog.Default()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer, logger *slog.Logger) error {
	weather := serve(weatherServer(), &mcp.StreamableHTTPOptions{Stateless: true})
	defer weather.Close()
	notes := serve(notesServer(), nil)
	defer notes.Close()
	mail := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
	}))
	defer mail.Close()

	proxy, err := mcpproxy.New(&mcp.Implementation{Name: "gateway", Version: "1.0.0"}, []mcpproxy.Upstream{
		{Name: "weather", Prefix: "weather_", Transport: &mcp.StreamableClientTransport{Endpoint: weather.URL}},
		{Name: "notes", Prefix: "notes_", Transport: &mcp.StreamableClientTransport{Endpoint: notes.URL}, Allow: []string{"add"}},
		{Name: "mail", Prefix: "mail_", Transport: &mcp.StreamableClientTransport{Endpoint: mail.URL}},
	}, &mcpproxy.Options{Logger: logger})
	if err != nil {
		return err
	}
	defer proxy.Close()
	// A session holds connections to the upstreams, so one that is left open must expire.
	gateway := serve(proxy.Server(), &mcp.StreamableHTTPOptions{AllRevisions: true, SessionTimeout: 30 * time.Minute})
	defer gateway.Close()

	return use(ctx, out, gateway.URL)
}

func serve(server *mcp.Server, opts *mcp.StreamableHTTPOptions) *httptest.Server {
	return httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, opts))
}

// use is an ordinary client, which cannot tell that it has reached a gateway.
func use(ctx context.Context, out io.Writer, url string) error {
	client := mcp.NewClient(&mcp.Implementation{Name: "client", Version: "1.0.0"}, &mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			fmt.Fprintln(out, "asked:", req.Params.Message)
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"title": "Umbrella"}}, nil
		},
	})
	session, err := client.Connect(ctx, &mcp.StreamableClientTransport{Endpoint: url}, nil)
	if err != nil {
		return err
	}
	defer session.Close()

	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return err
		}
		fmt.Fprintln(out, "tool:", tool.Name)
	}
	for _, name := range []string{"weather_forecast", "notes_add", "notes_erase", "mail_send"} {
		if result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name}); err != nil {
			fmt.Fprintf(out, "%s failed: %v\n", name, err)
		} else {
			fmt.Fprintf(out, "%s: %s\n", name, result.Content[0].(*mcp.TextContent).Text)
		}
	}
	return nil
}
