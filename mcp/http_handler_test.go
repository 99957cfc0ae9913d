package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay-mcp/belay/mcp"
)

func TestHandlerServesTheRevisionsOfItsMode(t *testing.T) {
	for name, test := range map[string]struct {
		opts   mcp.StreamableHTTPOptions
		latest string
	}{
		"sessions":     {mcp.StreamableHTTPOptions{}, revisionLegacy},
		"Stateless":    {mcp.StreamableHTTPOptions{Stateless: true}, revisionModern},
		"AllRevisions": {mcp.StreamableHTTPOptions{AllRevisions: true}, revisionModern},
		"JSONResponse": {mcp.StreamableHTTPOptions{AllRevisions: true, JSONResponse: true}, revisionModern},
	} {
		runInBubble(t, name, func(t *testing.T) {
			s := echoServer(nil)
			addTextTool(s, "version", func(_ context.Context, req *mcp.CallToolRequest) (string, error) { return req.ProtocolVersion(), nil })
			transport := link{http: &test.opts}.transport(t, s)
			cs := connect(t, mcp.NewClient(testImpl, nil), transport, "")
			wantEqual(t, textOf(callTool(t, cs, "version", "{}")), test.latest)
			wantEqual(t, cs.ID() != "", test.latest == revisionLegacy)
			for _, version := range mcp.SupportedProtocolVersions()[1:] {
				cs := connect(t, mcp.NewClient(testImpl, nil), transport, version)
				wantEqual(t, textOf(callTool(t, cs, "version", "{}")), version)
				wantEqual(t, cs.ID() == "", test.opts.Stateless)
			}
		})
	}
}

func TestAcceptIsHonoured(t *testing.T) {
	const json, events = "application/json", "text/event-stream"
	for _, preferJSON := range []bool{false, true} {
		either := events
		if preferJSON {
			either = json
		}
		for accept, want := range map[string]string{"": either, "*/*": either, json: json, events: events, "application/*": json, "*/*, " + events + ";q=0": json} {
			runInBubble(t, fmt.Sprint(preferJSON, " ", accept), func(t *testing.T) {
				raw := newRawClient(t, echoServer(nil), &mcp.StreamableHTTPOptions{JSONResponse: preferJSON}).open(revisionLegacy)
				reply := raw.want(http.StatusOK, raw.post(pingLine, "Accept", accept), `"result":{}`)
				wantEqual(t, reply.header.Get("Content-Type"), want)
			})
		}
	}
}

func TestOverlappingPOSTsWithOneID(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := echoServer(nil)
		addTextTool(s, "slow", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			time.Sleep(time.Second)
			return string(req.Params.Arguments), ctx.Err()
		})
		raw := newRawClient(t, s, nil).open(revisionLegacy)
		var calls sync.WaitGroup
		for i := range 3 {
			calls.Go(func() {
				reply := raw.want(http.StatusOK, raw.post(callLine(1, "slow", fmt.Sprintf(`{"n":%d}`, i))), fmt.Sprintf(`\"n\":%d`, i))
				wantEqual(t, strings.Count(reply.body, `"result"`), 1)
			})
		}
		settle()
		raw.want(http.StatusAccepted, raw.post(cancelLine(1)))
		calls.Wait()
	})
}

func TestHandlerSeesItsOwnRequestsContext(t *testing.T) {
	type key struct{}
	inBubble(t, func(t *testing.T) {
		s := echoServer(nil)
		addTextTool(s, "value", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			return fmt.Sprint(ctx.Value(key{}), "/", req.Extra.Header.Get("Tenant")), nil
		})
		h := newHandler(t, s, nil)
		raw := rawClient{t: t, web: serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			h.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), key{}, r.Header.Get("Tenant"))))
		}))}.open(revisionLegacy)
		raw.want(http.StatusOK, raw.post(callLine(1, "value", "{}"), "Tenant", "a"), "a/a")
		raw.want(http.StatusOK, raw.post(callLine(2, "value", "{}"), "Tenant", "b"), "b/b")
	})
}

type wrappedWriter struct{ http.ResponseWriter }

func (w wrappedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func TestEventsAreFlushedThroughAWrapper(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		s := echoServer(nil)
		addTextTool(s, "slow", func(ctx context.Context, req *mcp.CallToolRequest) (string, error) {
			defer time.Sleep(time.Second)
			return "", req.Session.Notify(ctx, "example/early", nil)
		})
		h := newHandler(t, s, nil)
		raw := rawClient{t: t, web: serveHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			h.ServeHTTP(wrappedWriter{w}, r)
		}))}.open(revisionLegacy)
		events, _ := raw.stream(http.MethodPost, callLine(1, "slow", "{}"))
		wantContains(t, events.String(), "example/early")
		time.Sleep(time.Second)
	})
}
