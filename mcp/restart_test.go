package mcp_test

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay-mcp/belay/internal/memnet"
	"github.com/belay-mcp/belay/mcp"
)

// An empty response would leave the client unable to tell whether its call ran.
func TestCallThatRacesShutdownIsAnsweredOrRefused(t *testing.T) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	for _, stateless := range []bool{false, true} {
		server := mcp.NewServer(&mcp.Implementation{Name: "server"}, nil)
		for range 100 {
			handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: stateless})
			post := func(session, body string) *httptest.ResponseRecorder {
				req, rec := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
				req.Header.Set("Content-Type", "application/json")
				req.Header.Set("Mcp-Session-Id", session)
				handler.ServeHTTP(rec, req)
				return rec
			}
			session := post("", `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"c","version":"1"}}}`).Header().Get("Mcp-Session-Id")
			var posters sync.WaitGroup
			busy := make(chan struct{})
			isBusy := sync.OnceFunc(func() { close(busy) })
			for range 4 {
				posters.Go(func() {
					for {
						rec := post(session, call)
						isBusy()
						body := rec.Body.String()
						if strings.Contains(body, `"result"`) {
							continue
						}
						if !strings.Contains(body, "-31000") && (stateless || rec.Code != http.StatusNotFound) {
							t.Errorf("with Stateless %t: %d %q", stateless, rec.Code, body)
						}
						return
					}
				})
			}
			<-busy
			if err := handler.Shutdown(t.Context()); err != nil {
				t.Error(err)
			}
			posters.Wait()
		}
	}
}

// One call finds the session gone while the answer to another is on its way.
func TestSessionIsLostWithAnAnswerOnItsWay(t *testing.T) {
	for delay, arrives := range map[time.Duration]bool{50 * time.Millisecond: true, time.Minute: false} {
		synctest.Test(t, func(t *testing.T) {
			server := mcp.NewServer(&mcp.Implementation{Name: "server"}, nil)
			handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
			site := memnet.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				rec := httptest.NewRecorder()
				handler.ServeHTTP(rec, req)
				if strings.Contains(rec.Body.String(), `"tools":[`) {
					select {
					case <-time.After(delay):
					case <-req.Context().Done():
					}
				}
				maps.Copy(w.Header(), rec.Header())
				w.WriteHeader(rec.Code)
				_, _ = rec.Body.WriteTo(w) // The client reports what it misses.
			}))
			defer site.Close()
			transport := &mcp.StreamableClientTransport{Endpoint: site.URL, HTTPClient: site.Client(), DisableStandaloneSSE: true}
			cs, err := mcp.NewClient(&mcp.Implementation{Name: "client"}, nil).Connect(t.Context(), transport, nil)
			if err != nil {
				t.Fatal(err)
			}
			listed := make(chan error)
			go func() {
				_, err := cs.ListTools(context.Background(), nil)
				listed <- err
			}()
			synctest.Wait()
			if err := handler.Shutdown(t.Context()); err != nil {
				t.Fatal(err)
			}
			began := time.Now()
			for range 2 {
				if err := cs.Ping(t.Context(), nil); !errors.Is(err, mcp.ErrSessionMissing) || !errors.Is(err, mcp.ErrNotDelivered) {
					t.Errorf("Ping = %v, want the session to be missing", err)
				}
			}
			if err := <-listed; (err == nil) != arrives || errors.Is(err, mcp.ErrNotDelivered) {
				t.Errorf("the call that ran gave %v; ErrNotDelivered is %t", err, errors.Is(err, mcp.ErrNotDelivered))
			}
			if err := cs.Wait(); !errors.Is(err, mcp.ErrSessionMissing) || time.Since(began) != min(delay, time.Second) {
				t.Errorf("Wait = %v after %v", err, time.Since(began))
			}
		})
	}
}
