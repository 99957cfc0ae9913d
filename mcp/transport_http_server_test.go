package mcp_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func TestServerTransportsAreConnectedOnce(t *testing.T) {
	for name, transport := range map[string]interface {
		mcp.Transport
		http.Handler
	}{
		"streamable": &mcp.StreamableServerTransport{SessionID: "one"},
		"SSE":        &mcp.SSEServerTransport{Endpoint: "/", Response: httptest.NewRecorder()},
	} {
		runInBubble(t, name, func(t *testing.T) {
			s, raw := echoServer(nil), &rawClient{t: t, web: serveHTTP(t, transport)}
			raw.want(http.StatusInternalServerError, raw.post(pingLine), "not connected")
			ss, err := s.Connect(t.Context(), transport, nil)
			must(t, err)
			defer ss.Close()
			wantFailure(t, errorOf(s.Connect(t.Context(), transport, nil)), "already connected")
			raw.want(http.StatusBadRequest, raw.post("{nonsense"), "-32700")
		})
	}
}

// A gatekeeper answers each call of a tool itself, and the server never sees it.
type gatekeeper struct{ mcp.Connection }

func (g gatekeeper) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		msg, err := g.Connection.Read(ctx)
		req, ok := msg.(*jsonrpc.Request)
		if !ok || req.Method != "tools/call" {
			return msg, err
		}
		if err := g.Write(ctx, &jsonrpc.Response{ID: req.ID, Result: json.RawMessage(doneResult)}); err != nil {
			return nil, err
		}
	}
}

func TestWrapperMayAnswerAPOSTItself(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		transport := &mcp.StreamableServerTransport{SessionID: "one"}
		ss, err := echoServer(nil).Connect(t.Context(), wrappingTransport{transport, func(c mcp.Connection) mcp.Connection { return gatekeeper{c} }}, nil)
		must(t, err)
		defer ss.Close()
		cs := connect(t, mcp.NewClient(testImpl, nil), transportTo(serveHTTP(t, transport)), "")
		wantEqual(t, textOf(callTool(t, cs, "echo", "{}")), "done")
	})
}
