package mcp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/belay-mcp/belay/internal/memnet"
	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
	"github.com/belay-mcp/belay/mcptest"
)

const (
	ftModern = "2026-07-28"
	ftLegacy = "2025-11-25"
)

var (
	ftImpl   = &mcp.Implementation{Name: "test", Version: "1"}
	ftObject = json.RawMessage(`{"type":"object"}`)
	ftQuiet  = slog.New(slog.DiscardHandler)
)

// ftBubble runs f in virtual time, and lets background clean-up finish after it.
func ftBubble(t *testing.T, f func(*testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) })
		f(t)
	})
}

func ftRun(t *testing.T, name string, f func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { ftBubble(t, f) })
}

// ftSettle lets delayed notifications arrive.
func ftSettle() {
	time.Sleep(100 * time.Millisecond)
	synctest.Wait()
}

// A ftLink is a revision and a way to carry it.
type ftLink struct {
	name, version string
	http          *mcp.StreamableHTTPOptions // nil for a pipe
}

var (
	ftModernPipe = ftLink{"modern pipe", ftModern, nil}
	ftLegacyPipe = ftLink{"legacy pipe", ftLegacy, nil}
	ftModernHTTP = ftLink{"modern HTTP", ftModern, &mcp.StreamableHTTPOptions{Stateless: true}}
	ftLegacyHTTP = ftLink{"legacy HTTP", ftLegacy, &mcp.StreamableHTTPOptions{}}
)

func ftEachLink(t *testing.T, f func(*testing.T, ftLink)) {
	t.Helper()
	for _, l := range []ftLink{ftModernPipe, ftLegacyPipe, ftModernHTTP, ftLegacyHTTP} {
		ftRun(t, l.name, func(t *testing.T) { f(t, l) })
	}
}

func (l ftLink) transport(t *testing.T, s *mcp.Server) mcp.Transport {
	t.Helper()
	if l.http != nil {
		return ftTransport(ftServe(t, ftHandler(t, s, l.http)))
	}
	near, far := mcp.NewInMemoryTransports()
	ss, err := s.Connect(t.Context(), far, nil)
	ftOK(t, err)
	t.Cleanup(func() { ss.Close() })
	return near
}

func (l ftLink) connect(t *testing.T, s *mcp.Server, opts *mcp.ClientOptions) *mcp.ClientSession {
	t.Helper()
	link := &mcptest.Options{Revision: l.version, Client: mcp.NewClient(ftImpl, opts)}
	if l.http != nil {
		if link.Transport, link.Handler = mcptest.HTTP, *l.http; l.http.Stateless {
			link.Transport = mcptest.StatelessHTTP
		}
	}
	return mcptest.Connect(t, s, link)
}

func ftConnect(t *testing.T, c *mcp.Client, transport mcp.Transport, version string) *mcp.ClientSession {
	t.Helper()
	cs, err := c.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	ftOK(t, err)
	t.Cleanup(func() { cs.Close() })
	if version != "" {
		ftEqual(t, cs.InitializeResult().ProtocolVersion, version)
	}
	return cs
}

func ftHandler(t *testing.T, s *mcp.Server, opts *mcp.StreamableHTTPOptions) *mcp.StreamableHTTPHandler {
	h := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, opts)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = h.Shutdown(ctx) // A test may leave a handler running on purpose.
	})
	return h
}

func ftServe(t *testing.T, h http.Handler) *memnet.Server {
	web := memnet.NewServer(h)
	t.Cleanup(web.Close)
	return web
}

func ftTransport(web *memnet.Server) *mcp.StreamableClientTransport {
	return &mcp.StreamableClientTransport{Endpoint: web.URL, HTTPClient: web.Client()}
}

// ftServer returns a server with the tool echo, whose text is its raw arguments.
func ftServer(opts *mcp.ServerOptions) *mcp.Server {
	s := mcp.NewServer(ftImpl, opts)
	ftTool(s, "echo", func(_ context.Context, req *mcp.CallToolRequest) (string, error) {
		return string(req.Params.Arguments), nil
	})
	return s
}

func ftTool(s *mcp.Server, name string, f func(context.Context, *mcp.CallToolRequest) (string, error)) {
	s.AddTool(&mcp.Tool{Name: name, InputSchema: ftObject}, func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		text, err := f(ctx, req)
		if err != nil {
			return nil, err
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
	})
}

func ftSubscribable(opts mcp.ServerOptions) *mcp.ServerOptions {
	opts.SubscribeHandler = func(context.Context, *mcp.SubscribeRequest) error { return nil }
	opts.UnsubscribeHandler = func(context.Context, *mcp.UnsubscribeRequest) error { return nil }
	return &opts
}

func ftRead(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
	return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{Text: "contents"}}}, nil
}

func ftPrompt(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
	return new(mcp.GetPromptResult), nil
}

func ftTry(ctx context.Context, cs *mcp.ClientSession, tool string) error {
	_, err := cs.CallTool(ctx, &mcp.CallToolParams{Name: tool})
	return err
}

// ftCall calls a tool with arguments that are JSON text.
func ftCall(t *testing.T, cs *mcp.ClientSession, tool, arguments string) *mcp.CallToolResult {
	t.Helper()
	res, err := cs.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	ftOK(t, err)
	return res
}

func ftText(res *mcp.CallToolResult) string {
	var text strings.Builder
	for _, block := range res.Content {
		if block, ok := block.(*mcp.TextContent); ok {
			text.WriteString(block.Text)
		}
	}
	return text.String()
}

func ftToolNames(t *testing.T, cs *mcp.ClientSession) []string {
	t.Helper()
	var names []string
	for tool, err := range cs.Tools(t.Context(), nil) {
		ftOK(t, err)
		names = append(names, tool.Name)
	}
	return names
}

// A ftList collects values from many goroutines.
type ftList[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *ftList[T]) add(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
}

func (l *ftList[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

// A ftBuffer collects text from many goroutines.
type ftBuffer struct{ ftList[string] }

func (b *ftBuffer) Write(p []byte) (int, error) {
	b.add(string(p))
	return len(p), nil
}

func (b *ftBuffer) String() string { return strings.Join(b.all(), "") }

func ftOK(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func ftEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func ftContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%.600q lacks %q", text, part)
		}
	}
}

func ftFails(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", parts)
	}
	ftContains(t, err.Error(), parts...)
}

func ftIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Errorf("got the error %v, want one that matches %v", err, target)
	}
}

func ftCode(t *testing.T, err error, code int64) {
	t.Helper()
	if got, ok := errors.AsType[*jsonrpc.Error](err); !ok || got.Code != code {
		t.Errorf("got the error %v, want one with the code %d", err, code)
	}
}

// ftValue decodes JSON text, and keeps its numbers exact.
func ftValue(t *testing.T, text []byte) (value any) {
	t.Helper()
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	ftOK(t, d.Decode(&value))
	return value
}

func ftSameJSON(t *testing.T, got any, want string) {
	t.Helper()
	text, err := json.Marshal(got)
	ftOK(t, err)
	ftEqual(t, ftValue(t, text), ftValue(t, []byte(want)))
}
