package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// These tests hold what programs written for the official SDK rely on beyond its
// signatures.

func TestErrorsKeepTheirPhrasesAndTypes(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := echoServer(nil)
		addTextTool(s, "elicit", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			_, err := req.Session.Elicit(ctx, nameForm)
			return "", err
		})
		addTextTool(s, "coded", func(context.Context, *mcp.CallToolRequest) (string, error) {
			return "", &jsonrpc.Error{Code: 1234, Message: "mine"}
		})
		transport := link{http: &mcp.StreamableHTTPOptions{MaxRequestBodyBytes: 1000}}.transport(t, s)
		cs := connect(t, mcp.NewClient(testImpl, nil), transport, revisionLegacy)
		wantFailure(t, tryTool(t.Context(), cs, "elicit"), "does not support", "elicitation")
		_, err := onlySession(t, s).Elicit(t.Context(), &mcp.ElicitParams{Message: "?"})
		wantFailure(t, err, "does not support", "elicitation")
		wantCode(t, tryTool(t.Context(), cs, "coded"), 1234)
		wantFailure(t, tryTool(t.Context(), cs, fmt.Sprintf("%2000s", "")), "request body exceeds 1000 bytes")
	})
}

func TestUnknownToolIsAJSONRPCError(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		wantCode(t, tryTool(t.Context(), l.connect(t, echoServer(nil), nil), "absent"), jsonrpc.CodeInvalidParams)
	})
}

func TestOversizedBodyKeepsItsPhrase(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		raw := newRawClient(t, echoServer(nil), &mcp.StreamableHTTPOptions{Stateless: true, MaxRequestBodyBytes: 10})
		raw.want(http.StatusRequestEntityTooLarge, raw.post(pingLine), "request body exceeds 10 bytes")
	})
}

func TestZeroServerSession(t *testing.T) {
	if ss := new(mcp.ServerSession); ss.ID() != "" || ss.InitializeParams() != nil {
		t.Errorf("a zero session has the id %q and the params %v", ss.ID(), ss.InitializeParams())
	}
}

func TestSessionsAreKeys(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s, calls := echoServer(nil), map[*mcp.ServerSession]int{}
		addTextTool(s, "count", func(_ context.Context, req *mcp.CallToolRequest) (string, error) {
			calls[req.Session]++
			return "", nil
		})
		cs := legacyHTTP.connect(t, s, nil)
		callTool(t, cs, "count", "{}")
		callTool(t, cs, "count", "{}")
		wantEqual(t, calls[onlySession(t, s)], 2)
	})
}

func TestTransportIsCopiedAndReused(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		original := transportTo(serveHTTP(t, newHandler(t, echoServer(nil), nil)))
		c, ids := mcp.NewClient(testImpl, nil), map[string]bool{}
		for range 2 {
			copied := *original
			for _, transport := range []mcp.Transport{original, &copied} {
				cs := connect(t, c, transport, "")
				wantEqual(t, textOf(callTool(t, cs, "echo", `{"n":1}`)), `{"n":1}`)
				ids[cs.ID()] = true
			}
		}
		wantEqual(t, len(ids), 4)
	})
}

func TestPingIsAHealthCheck(t *testing.T) {
	onLinks(t, func(t *testing.T, l link) {
		s := echoServer(&mcp.ServerOptions{SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.TTLMs = 60_000 }})
		cs := l.connect(t, s, nil)
		must(t, cs.Ping(t.Context(), nil))
		must(t, s.Shutdown(t.Context()))
		synctest.Wait()
		err := cs.Ping(t.Context(), nil)
		wantFailure(t, err)
		if l.http == nil {
			wantErrorIs(t, err, mcp.ErrConnectionClosed)
		}
	})
}
