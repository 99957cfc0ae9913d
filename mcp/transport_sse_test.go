package mcp_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/belay-mcp/belay/mcp"
)

func TestLegacyEndpointIsResolvedAgainstItsStream(t *testing.T) {
	for endpoint, want := range map[string][]string{
		"messages?s=1":         {"/prefix/messages?s=1"},
		"/messages?s=1":        {"/messages?s=1"},
		"?s=1":                 {"/prefix/sse?s=1"},
		"http://other.test/m":  nil,
		"//other.test/message": nil,
	} {
		runInBubble(t, endpoint, func(t *testing.T) {
			var posts journal[string]
			web := serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					posts.add(r.RequestURI)
					http.Error(w, "seen", http.StatusTeapot)
					return
				}
				w.Header().Set("Content-Type", "text/event-stream")
				fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", endpoint)
				w.(http.Flusher).Flush()
				<-r.Context().Done()
			}))
			_, err := mcp.NewClient(testImpl, nil).Connect(t.Context(), &mcp.SSEClientTransport{Endpoint: web.URL + "/prefix/sse", HTTPClient: web.Client()}, nil)
			if want == nil {
				wantFailure(t, err, "origin")
			}
			wantEqual(t, posts.all(), want)
		})
	}
}

func TestLegacyHandlerWorksBehindAPrefix(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := echoServer(nil)
		web := serveHTTP(t, http.StripPrefix("/prefix", newSSEHandler(s, nil)))
		cs := connect(t, mcp.NewClient(testImpl, nil), &mcp.SSEClientTransport{Endpoint: web.URL + "/prefix/sse", HTTPClient: web.Client()}, "")
		must(t, cs.Ping(t.Context(), nil))
	})
}
