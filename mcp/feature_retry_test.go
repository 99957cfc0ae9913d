package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

func ftReconnecting() *mcp.ClientOptions {
	return &mcp.ClientOptions{Reconnect: new(mcp.ReconnectOptions)}
}

// A gateway passes on the error of a call of its own. That this one never ran says
// nothing of the tool that made it.
func TestFeatureReconnectDoesNotRepeatAToolForItsOwnError(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		busy := ftServer(nil)
		busy.SetCallLimits(mcp.CallLimits{PerSecond: 1e-4})
		upstream := ftModernPipe.connect(t, busy, nil)
		ftCall(t, upstream, "echo", "{}")
		var runs atomic.Int32
		s := ftServer(nil)
		ftTool(s, "charge", func(ctx context.Context, _ *mcp.CallToolRequest) (string, error) {
			runs.Add(1)
			return "", fmt.Errorf("charged, but sending the receipt: %w", ftTry(ctx, upstream, "echo"))
		})
		ftFails(t, ftTry(t.Context(), l.connect(t, s, ftReconnecting()), "charge"), "receipt")
		ftEqual(t, runs.Load(), 1)
	})
}

func TestFeatureReconnectWaitsOutARefusal(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		s := ftServer(nil)
		s.SetCallLimits(mcp.CallLimits{PerSecond: 0.2})
		cs, start := l.connect(t, s, ftReconnecting()), time.Now()
		ftCall(t, cs, "echo", "{}")
		ftCall(t, cs, "echo", "{}")
		ftEqual(t, time.Since(start), 5*time.Second)
	})
}

// A proxy that answers 502 or 504 may have passed the call on.
func TestFeatureReconnectDoesNotRepeatAfterAProxysError(t *testing.T) {
	for _, status := range []int{500, 502, 503, 504} {
		ftRun(t, fmt.Sprint(status), func(t *testing.T) {
			var runs atomic.Int32
			h := ftHandler(t, ftServer(nil), ftModernHTTP.http)
			web := ftServe(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Mcp-Method") != "tools/call" {
					h.ServeHTTP(w, r)
					return
				}
				runs.Add(1)
				h.ServeHTTP(httptest.NewRecorder(), r)
				w.WriteHeader(status)
			}))
			ftFails(t, ftTry(t.Context(), ftConnect(t, mcp.NewClient(ftImpl, ftReconnecting()), ftTransport(web), ""), "echo"))
			ftEqual(t, runs.Load(), 1)
		})
	}
}

// The modern revision gives some JSON-RPC errors a status that otherwise means
// that a request was turned away.
func TestFeatureToolsOwnErrorCountsAsDelivered(t *testing.T) {
	ftEachLink(t, func(t *testing.T, l ftLink) {
		for _, code := range []int64{jsonrpc.CodeMethodNotFound, jsonrpc.CodeInvalidParams, mcp.CodeHeaderMismatch} {
			var runs atomic.Int32
			s := ftServer(nil)
			ftTool(s, "fails", func(context.Context, *mcp.CallToolRequest) (string, error) {
				runs.Add(1)
				return "", &jsonrpc.Error{Code: code, Message: "from upstream"}
			})
			err := ftTry(t.Context(), l.connect(t, s, ftReconnecting()), "fails")
			ftCode(t, err, code)
			ftEqual(t, errors.Is(err, mcp.ErrNotDelivered), false)
			ftEqual(t, runs.Load(), 1)
		}
	})
}

func TestFeatureReconnectOverLegacySSE(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		s := ftServer(nil)
		web := ftServe(t, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return s }, nil))
		cs := ftConnect(t, mcp.NewClient(ftImpl, ftReconnecting()), &mcp.SSEClientTransport{Endpoint: web.URL, HTTPClient: web.Client()}, "")
		for ss := range s.Sessions() {
			ftOK(t, ss.Close())
		}
		ftSettle()
		ftCall(t, cs, "echo", "{}")
	})
}

// ftFailingPipe reads like a pipe until it is cut, and then refuses writes.
type ftFailingPipe struct {
	io.WriteCloser
	cut atomic.Bool
}

func (p *ftFailingPipe) Write(b []byte) (int, error) {
	if p.cut.Load() {
		return 0, io.ErrShortWrite
	}
	return p.WriteCloser.Write(b)
}

func TestFeatureRunningCallIsNotBlamedForAnUnsentOne(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		transport := ftScripted(func(req *jsonrpc.Request) string {
			if req.Method != "initialize" {
				return ""
			}
			return ftAnswer(req.ID, ftWelcome)
		})
		pipe := &ftFailingPipe{WriteCloser: transport.Writer}
		transport.Writer = pipe
		cs, running := ftConnect(t, mcp.NewClient(ftImpl, nil), transport, ftLegacy), make(chan error)
		go func() { running <- ftTry(t.Context(), cs, "first") }()
		ftSettle()
		pipe.cut.Store(true)
		ftFails(t, ftTry(t.Context(), cs, "second"))
		err := <-running
		ftIs(t, err, mcp.ErrSessionEnded)
		ftEqual(t, errors.Is(err, mcp.ErrNotDelivered), false)
	})
}
