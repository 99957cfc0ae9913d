package scenario

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

// httpFaults has something between client and server answer one POST.
func httpFaults(r *run, version string) {
	const stream, object = "text/event-stream", "application/json"
	for name, fault := range map[string]http.HandlerFunc{
		"400":              respond(400, "text/plain", "no"),
		"401":              respond(401, "text/plain", "no"),
		"404":              respond(404, "text/plain", "no"),
		"429":              respond(429, "text/plain", "no"),
		"503":              respond(503, "text/html", "<p>no"),
		"202":              respond(202, "text/plain", ""),
		"HTML":             respond(200, "text/html", "<p>no"),
		"error with 400":   respond(400, object, `{"jsonrpc":"2.0","id":%s,"error":{"code":7,"message":"boom"}}`),
		"odd Content-Type": respond(200, "Application/JSON; charset=utf-8", `{"jsonrpc":"2.0","id":%s,"result":{"content":[]}}`),
		"broken JSON":      respond(200, object, `{"jsonrpc"`),
		"empty stream":     respond(200, stream, ""),
		"broken event":     respond(200, stream, "data: {\n\n"),
		"split event":      respond(200, stream, ": hello\r\ndata: {\"jsonrpc\":\"2.0\",\r\ndata: \"id\":%s,\"result\":{\"content\":[]}}\r\n\r\n"),
		"hang-up":          func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		r.step(name)
		s := newServer(nil)
		addFixedTool(s, "t", text("served"), nil)
		handler := mcp.NewStreamableHTTPHandler(always(s), &mcp.StreamableHTTPOptions{Stateless: version == modern})
		var armed atomic.Bool
		cs := connectHTTP(r, version, newSite(r, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.Method == http.MethodPost && armed.Swap(false) {
				fault(w, req)
			} else {
				handler.ServeHTTP(w, req)
			}
		})))
		armed.Store(true)
		callTool(r, cs, "t", nil)
		r.see("next call", outcome(cs.CallTool(r.ctx, &mcp.CallToolParams{Name: "t"})))
		r.see("Close", cs.Close())
	}

	r.step("server goes down")
	s := newServer(nil)
	addTool(s, "slow", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		time.Sleep(time.Second)
		return nil, nil
	})
	site := serveHTTP(r, s, &mcp.StreamableHTTPOptions{Stateless: version == modern})
	interrupt(r, connectHTTP(r, version, site), site.Close)

	if version == legacy {
		optionalStream(r)
		resumedCall(r)
	}
}

// respond answers with body, in which %s stands for the request's id.
func respond(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		var request struct{ ID json.RawMessage }
		check(json.NewDecoder(req.Body).Decode(&request))
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		must(io.WriteString(w, strings.Replace(body, "%s", string(request.ID), 1)))
	}
}

func connectHTTP(r *run, version string, site *site) *mcp.ClientSession {
	transport := &mcp.StreamableClientTransport{Endpoint: siteURL, HTTPClient: site.client}
	cs := must(newClient(nil).Connect(r.ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: version}))
	r.closeLater(cs)
	settle()
	return cs
}

// optionalStream refuses the GET, and leaves the client to find the revision.
func optionalStream(r *run) {
	for _, status := range []int{400, 404, 405, 406, 500} {
		r.step(fmt.Sprint("GET answered ", status))
		handler := mcp.NewStreamableHTTPHandler(always(newServer(nil)), nil)
		site := newSite(r, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.Method == http.MethodGet {
				w.WriteHeader(status)
			} else {
				handler.ServeHTTP(w, req)
			}
		}))
		cs, err := newClient(nil).Connect(r.ctx, &mcp.StreamableClientTransport{Endpoint: siteURL, HTTPClient: site.client}, nil)
		if err != nil {
			r.done(err)
			continue
		}
		r.closeLater(cs)
		settle()
		r.returned(cs.InitializeResult().ProtocolVersion, cs.Ping(r.ctx, nil))
	}
}

func resumedCall(r *run) {
	r.step("resumed call")
	s := newServer(nil)
	addTool(s, "poll", func(_ context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		req.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{RetryAfter: 3 * time.Second})
		return text("polled"), nil
	})
	cs := connectHTTP(r, legacy, serveHTTP(r, s, &mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)}))
	start := time.Now()
	callTool(r, cs, "poll", nil)
	r.see("took", time.Since(start).Round(time.Second).String())
}

// drain reads until the scenario closes r.
func drain(r io.Reader) { _, _ = io.Copy(io.Discard, r) }
