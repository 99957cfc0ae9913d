package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

const ftDone = `{"content":[{"type":"text","text":"done"}]}`

// ftMockHTTP connects to a legacy server whose tool calls and GETs are scripted. A
// nil get answers 405.
func ftMockHTTP(t *testing.T, call func(http.ResponseWriter, jsonrpc.ID), get http.HandlerFunc) *mcp.ClientSession {
	t.Helper()
	web := ftServe(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		msg, _ := jsonrpc.DecodeMessage(body)
		req, _ := msg.(*jsonrpc.Request)
		w.Header().Set("Content-Type", "text/event-stream")
		switch {
		case r.Method == http.MethodGet && get != nil:
			get(w, r)
		case req == nil:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case !req.IsCall():
			w.WriteHeader(http.StatusAccepted)
		case req.Method == "initialize":
			w.Header().Set("Mcp-Session-Id", "one")
			fmt.Fprintf(w, "data: %s\n\n", ftAnswer(req.ID, ftWelcome))
		case req.Method == "ping":
			fmt.Fprintf(w, "data: %s\n\n", ftAnswer(req.ID, "{}"))
		default:
			call(w, req.ID)
		}
	}))
	return ftConnect(t, mcp.NewClient(ftImpl, nil), ftTransport(web), ftLegacy)
}

func TestFieldEventStreamsAreReadByTheStandard(t *testing.T) {
	const split = "data: {\"jsonrpc\":\"2.0\",\n: comment\ndata:\"id\":ID,\nretry: 10\ndata: \"result\":" + ftDone + "}\n\n"
	for name, stream := range map[string]string{
		"LF":              ": hello\n\n" + split,
		"CR":              strings.ReplaceAll(split, "\n", "\r"),
		"CRLF":            strings.ReplaceAll(split, "\n", "\r\n"),
		"byte-order mark": "\ufeff" + split,
		"other events":    "event: ping\ndata: 1\n\nid: 1\ndata:\n\nevent: message\n" + split,
		"5 MiB in a line": strings.Replace(split, `"result":{`, `"result":{"pad":"`+strings.Repeat("x", 5<<20)+`",`, 1),
	} {
		ftRun(t, name, func(t *testing.T) {
			cs := ftMockHTTP(t, func(w http.ResponseWriter, id jsonrpc.ID) {
				fmt.Fprint(w, strings.Replace(stream, "ID", id.String(), 1))
			}, nil)
			ftEqual(t, ftText(ftCall(t, cs, "any", "{}")), "done")
		})
	}
}

func TestFieldStreamWithNoResponseFailsAtOnce(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		cs := ftMockHTTP(t, func(w http.ResponseWriter, _ jsonrpc.ID) { fmt.Fprint(w, ": nothing\n\n") }, nil)
		start := time.Now()
		ftIs(t, ftTry(t.Context(), cs, "any"), mcp.ErrStreamLost)
		ftEqual(t, time.Since(start), 0)
		ftOK(t, cs.Ping(t.Context(), nil))
	})
}

func TestFieldEmptyResumptionsBackOffAndFail(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		var tries ftList[time.Time]
		cs := ftMockHTTP(t, func(w http.ResponseWriter, _ jsonrpc.ID) { fmt.Fprint(w, "id: e1\ndata:\n\n") }, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Last-Event-ID") != "e1" {
				w.WriteHeader(http.StatusMethodNotAllowed)
				return
			}
			tries.add(time.Now())
		})
		ftIs(t, ftTry(t.Context(), cs, "any"), mcp.ErrStreamLost)
		at := tries.all()
		ftEqual(t, len(at), 5)
		for i := 2; i < len(at); i++ {
			if at[i].Sub(at[i-1]) <= at[i-1].Sub(at[i-2]) {
				t.Errorf("the waits do not grow: %v", at)
			}
		}
		ftOK(t, cs.Ping(t.Context(), nil))
	})
}

func TestFieldSessionWorksWithoutTheGET(t *testing.T) {
	for _, status := range []int{400, 404, 405, 406} {
		ftRun(t, fmt.Sprint(status), func(t *testing.T) {
			cs := ftMockHTTP(t, nil, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", status) })
			time.Sleep(time.Hour)
			ftOK(t, cs.Ping(t.Context(), nil))
		})
	}
}

func TestFieldOneBadPOSTFailsAlone(t *testing.T) {
	for _, status := range []int{503, 502, 429, 200} {
		ftRun(t, fmt.Sprint(status), func(t *testing.T) {
			cs := ftMockHTTP(t, func(w http.ResponseWriter, _ jsonrpc.ID) {
				w.Header().Set("Content-Type", "text/html")
				w.WriteHeader(status)
				fmt.Fprint(w, "<html>proxy says no", strings.Repeat("x", 1<<20))
			}, nil)
			err := ftTry(t.Context(), cs, "any")
			ftFails(t, err, "proxy says no")
			if refusal, ok := errors.AsType[*mcp.HTTPError](err); !ok || refusal.StatusCode != status || len(err.Error()) > 4096 {
				t.Errorf("got %.200v, want a short HTTPError with the status", err)
			}
			ftOK(t, cs.Ping(t.Context(), nil))
		})
	}
}

func TestFieldExpiredSessionIsMissing(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		cs := ftMockHTTP(t, func(w http.ResponseWriter, _ jsonrpc.ID) { http.Error(w, "gone", http.StatusNotFound) }, nil)
		ftIs(t, ftTry(t.Context(), cs, "any"), mcp.ErrSessionMissing)
		ftIs(t, cs.Wait(), mcp.ErrSessionMissing)
	})
}

func TestFieldContentTypeIsReadLoosely(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		cs := ftMockHTTP(t, func(w http.ResponseWriter, id jsonrpc.ID) {
			w.Header().Set("Content-Type", "Application/JSON; charset=utf-8")
			fmt.Fprint(w, ftAnswer(id, ftDone))
		}, nil)
		ftEqual(t, ftText(ftCall(t, cs, "any", "{}")), "done")
	})
}

func TestFieldLegacyEndpointIsResolvedAgainstItsStream(t *testing.T) {
	for endpoint, want := range map[string][]string{
		"messages?s=1":         {"/prefix/messages?s=1"},
		"/messages?s=1":        {"/messages?s=1"},
		"?s=1":                 {"/prefix/sse?s=1"},
		"http://other.test/m":  nil,
		"//other.test/message": nil,
	} {
		ftRun(t, endpoint, func(t *testing.T) {
			var posts ftList[string]
			web := ftServe(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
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
			_, err := mcp.NewClient(ftImpl, nil).Connect(t.Context(), &mcp.SSEClientTransport{Endpoint: web.URL + "/prefix/sse", HTTPClient: web.Client()}, nil)
			if want == nil {
				ftFails(t, err, "origin")
			}
			ftEqual(t, posts.all(), want)
		})
	}
}

func TestFieldLegacyHandlerWorksBehindAPrefix(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		s := ftServer(nil)
		web := ftServe(t, http.StripPrefix("/prefix", mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return s }, nil)))
		cs := ftConnect(t, mcp.NewClient(ftImpl, nil), &mcp.SSEClientTransport{Endpoint: web.URL + "/prefix/sse", HTTPClient: web.Client()}, "")
		ftOK(t, cs.Ping(t.Context(), nil))
	})
}

// ftPaged connects to a server whose lists of tools have the given next cursor,
// except for the page that the empty cursor leads to.
func ftPaged(t *testing.T, version, next string, opts *mcp.ClientOptions) *mcp.ClientSession {
	return ftConnect(t, mcp.NewClient(ftImpl, opts), ftScripted(func(req *jsonrpc.Request) string {
		switch {
		case req.Method == "initialize":
			return ftAnswer(req.ID, ftWelcome)
		case req.Method == "server/discover":
			return ftAnswer(req.ID, `{"supportedVersions":["2026-07-28"],"capabilities":{}}`)
		case strings.Contains(string(req.Params), `"cursor":""`):
			return ftAnswer(req.ID, `{"tools":[{"name":"second"}]}`)
		}
		return ftAnswer(req.ID, `{"tools":[{"name":"first"}],"nextCursor":`+next+`}`)
	}), version)
}

func TestFieldNullAndEmptyCursors(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		ftEqual(t, ftToolNames(t, ftPaged(t, ftLegacy, `null`, nil)), []string{"first"})
		ftEqual(t, ftToolNames(t, ftPaged(t, ftLegacy, `""`, nil)), []string{"first"})
		ftEqual(t, ftToolNames(t, ftPaged(t, ftModern, `null`, nil)), []string{"first"})
		ftEqual(t, ftToolNames(t, ftPaged(t, ftModern, `""`, nil)), []string{"first", "second"})
	})
}

func TestFeatureEndlessListIsGivenUp(t *testing.T) {
	ftBubble(t, func(t *testing.T) {
		cs := ftPaged(t, ftLegacy, `"again"`, &mcp.ClientOptions{Limits: mcp.Limits{MaxListPages: 3}})
		var errs []error
		for _, err := range cs.Tools(context.Background(), nil) {
			errs = append(errs, err)
		}
		ftEqual(t, len(errs), 4)
		ftIs(t, errs[3], mcp.ErrLimitExceeded)
		ftFails(t, errs[3], "MaxListPages")
	})
}
