package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

func TestFieldAcceptIsHonoured(t *testing.T) {
	const json, events = "application/json", "text/event-stream"
	for _, preferJSON := range []bool{false, true} {
		either := events
		if preferJSON {
			either = json
		}
		for accept, want := range map[string]string{"": either, "*/*": either, json: json, events: events, "application/*": json, "*/*, " + events + ";q=0": json} {
			ftRun(t, fmt.Sprint(preferJSON, " ", accept), func(t *testing.T) {
				raw := ftRawClient(t, ftServer(nil), &mcp.StreamableHTTPOptions{JSONResponse: preferJSON}).open(ftLegacy)
				reply := raw.want(http.StatusOK, raw.post(ftPing, "Accept", accept), `"result":{}`)
				ftEqual(t, reply.header.Get("Content-Type"), want)
			})
		}
	}
}

func TestFieldOverlappingPOSTsWithOneID(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		s := ftServer(nil)
		ftTool(s, "slow", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			time.Sleep(time.Second)
			return string(req.Params.Arguments), ctx.Err()
		})
		raw := ftRawClient(t, s, nil).open(ftLegacy)
		var calls sync.WaitGroup
		for i := range 3 {
			calls.Go(func() {
				reply := raw.want(http.StatusOK, raw.post(ftCallText(1, "slow", fmt.Sprintf(`{"n":%d}`, i))), fmt.Sprintf(`\"n\":%d`, i))
				ftEqual(t, strings.Count(reply.body, `"result"`), 1)
			})
		}
		ftSettle()
		raw.want(http.StatusAccepted, raw.post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`))
		calls.Wait()
	})
}

func TestFieldSecondGETReplacesTheFirst(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		s := ftServer(nil)
		raw := ftRawClient(t, s, nil).open(ftLegacy)
		first, _ := raw.stream(http.MethodGet, "")
		second, _ := raw.stream(http.MethodGet, "")
		s.RemoveTools("echo")
		ftSettle()
		ftContains(t, first.String(), "(ended)")
		ftEqual(t, strings.Count(first.String(), "list_changed"), 0)
		ftEqual(t, strings.Count(second.String(), "list_changed"), 1)
	})
}

func TestFieldUnknownAndAbsentSessionIDs(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		raw := ftRawClient(t, ftServer(nil), nil)
		for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
			raw.want(http.StatusNotFound, raw.do(method, ftPing, "Mcp-Session-Id", "unknown"), "session not found")
			raw.want(http.StatusBadRequest, raw.do(method, ftPing), "Mcp-Session-Id")
		}
	})
}

func TestFieldHostsAreChecked(t *testing.T) {
	listed := mcp.StreamableHTTPOptions{AllowedHosts: []string{"mcp.example.com", "other.example.com:8443"}}
	for _, test := range []struct {
		opts mcp.StreamableHTTPOptions
		host string
		ok   bool
	}{
		{host: "localhost:80", ok: true},
		{host: "[::1]:80", ok: true},
		{host: "mcp.example.com"},
		{host: "localhost.example.com"},
		{host: "127.0.0.1.example.com"},
		{mcp.StreamableHTTPOptions{DisableLocalhostProtection: true}, "mcp.example.com", true},
		{listed, "MCP.example.com:443", true},
		{listed, "other.example.com:8443", true},
		{listed, "other.example.com:80", false},
		{listed, "localhost", true},
		{listed, "evil.example.com", false},
	} {
		ftRun(t, test.host, func(t *testing.T) {
			raw := ftRawClient(t, ftServer(nil), &test.opts)
			if reply := raw.post(ftHello(ftLegacy), "Host", test.host); test.ok {
				raw.want(http.StatusOK, reply)
			} else {
				raw.want(http.StatusForbidden, reply, "AllowedHosts", test.host)
			}
		})
	}
}

func TestFieldOriginsAreChecked(t *testing.T) {
	const app, other = "https://app.example.com", "https://other.example.com"
	ftRun(t, "streamable", func(t *testing.T) {
		raw := ftRawClient(t, ftServer(nil), &mcp.StreamableHTTPOptions{AllowedOrigins: []string{app}})
		hello := ftHello(ftLegacy)
		for _, origin := range []string{other, "null", app + ".example.net", "http://app.example.com", "http://localhost:1"} {
			for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete, http.MethodOptions} {
				reply := raw.want(http.StatusForbidden, raw.do(method, hello, "Origin", origin), "AllowedOrigins")
				ftEqual(t, reply.header.Get("Access-Control-Allow-Origin"), "")
			}
		}
		raw.want(http.StatusOK, raw.post(hello, "Origin", raw.web.URL))
		raw.want(http.StatusOK, raw.post(hello, "Origin", other, "Authorization", "Bearer token"))
		allowed := raw.want(http.StatusOK, raw.post(hello, "Origin", app))
		ftEqual(t, allowed.header.Get("Access-Control-Allow-Origin"), app)
		ftContains(t, allowed.header.Get("Access-Control-Expose-Headers"), "Mcp-Session-Id")
		preflight := raw.want(http.StatusNoContent, raw.do(http.MethodOptions, "", "Origin", app,
			"Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "content-type,mcp-session-id"))
		ftEqual(t, preflight.header.Get("Access-Control-Allow-Origin"), app)
		ftContains(t, preflight.header.Get("Access-Control-Allow-Headers"), "mcp-session-id")
	})
	ftRun(t, "outer middleware", func(t *testing.T) {
		h := ftHandler(t, ftServer(nil), nil)
		raw := &ftRaw{t: t, web: ftServe(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Access-Control-Allow-Origin", app)
			h.ServeHTTP(w, r)
		}))}
		raw.want(http.StatusOK, raw.post(ftHello(ftLegacy), "Origin", app))
		raw.want(http.StatusForbidden, raw.post(ftHello(ftLegacy), "Origin", other))
	})
	ftRun(t, "SSE", func(t *testing.T) {
		opts := new(mcp.SSEOptions)
		opts.Allow([]string{app}, nil)
		raw := &ftRaw{t: t, web: ftServe(t, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return ftServer(nil) }, opts))}
		raw.want(http.StatusForbidden, raw.do(http.MethodGet, "", "Origin", other))
		raw.want(http.StatusForbidden, raw.do(http.MethodGet, "", "Host", "evil.example.com"))
		events, _ := raw.stream(http.MethodGet, "", "Origin", app)
		ftContains(t, events.String(), "event: endpoint")
	})
}

func TestFieldHandlerSeesItsOwnRequestsContext(t *testing.T) {
	type key struct{}
	ftBubble(t, func(t *testing.T) {
		s := ftServer(nil)
		ftTool(s, "value", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			return fmt.Sprint(ctx.Value(key{}), "/", req.Extra.Header.Get("Tenant")), nil
		})
		h := ftHandler(t, s, nil)
		raw := ftRaw{t: t, web: ftServe(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			h.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), key{}, r.Header.Get("Tenant"))))
		}))}.open(ftLegacy)
		raw.want(http.StatusOK, raw.post(ftCallText(1, "value", "{}"), "Tenant", "a"), "a/a")
		raw.want(http.StatusOK, raw.post(ftCallText(2, "value", "{}"), "Tenant", "b"), "b/b")
	})
}

type ftWrappedWriter struct{ http.ResponseWriter }

func (w ftWrappedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestFieldEventsAreFlushedThroughAWrapper(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		s := ftServer(nil)
		ftTool(s, "slow", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			defer time.Sleep(time.Second)
			return "", req.Session.Notify(ctx, "example/early", nil)
		})
		h := ftHandler(t, s, nil)
		raw := ftRaw{t: t, web: ftServe(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			h.ServeHTTP(ftWrappedWriter{w}, r)
		}))}.open(ftLegacy)
		events, _ := raw.stream(http.MethodPost, ftCallText(1, "slow", "{}"))
		ftContains(t, events.String(), "example/early")
		time.Sleep(time.Second)
	})
}

func TestFieldVanishedClientsAreForgotten(t *testing.T) {
	const clients = 1000
	for name, test := range map[string]struct {
		opts mcp.StreamableHTTPOptions
		left int
	}{
		"SessionTimeout": {mcp.StreamableHTTPOptions{SessionTimeout: time.Minute}, 0},
		"MaxSessions":    {mcp.StreamableHTTPOptions{MaxSessions: 10}, 10},
	} {
		ftRun(t, name, func(t *testing.T) {
			var causes ftList[error]
			s := ftServer(nil)
			s.AddSessionObserver(mcp.SessionObserver{Closed: func(_ mcp.Session, _ time.Duration, cause error) { causes.add(cause) }})
			raw := ftRawClient(t, s, &test.opts)
			for range clients {
				raw.want(http.StatusOK, raw.post(ftHello(ftLegacy)))
			}
			time.Sleep(2 * time.Minute)
			ftEqual(t, len(slices.Collect(s.Sessions())), test.left)
			ftEqual(t, len(causes.all()), clients-test.left)
			ftIs(t, causes.all()[0], mcp.ErrSessionIdle)
		})
	}
}
