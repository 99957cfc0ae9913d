package scenario

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
	"golang.org/x/oauth2"
)

// A filter is a transport of the program's own around one of the SDK's. It takes
// the program's notifications out of the stream, and puts some in.
type filter struct {
	mcp.Connection
	r     *run
	inner mcp.Transport
}

func (f *filter) Connect(ctx context.Context) (mcp.Connection, error) {
	conn, err := f.inner.Connect(ctx)
	f.Connection = conn
	return f, err
}

func (f *filter) SessionID() string { return "filtered" }

func (f *filter) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		message, err := f.Connection.Read(ctx)
		switch m := message.(type) {
		case *jsonrpc.Request:
			f.r.see("Read "+m.Method, fields{"id": typeOf(m.ID.Raw()), "call": m.IsCall(), "params": m.Params})
			if m.Method == "acme/hello" {
				continue
			}
		case *jsonrpc.Response:
			f.r.see("Read response", outcome(m.Result, m.Error))
		}
		return message, err
	}
}

func wrappedConnection(r *run, version string) {
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	serverSide, clientSide := &filter{r: r, inner: serverEnd}, &filter{r: r, inner: clientEnd}
	s := fullServer(r)
	addFixedTool(s, "failing", nil, errCoded)
	settle()
	ss := must(s.Connect(r.ctx, serverSide, nil))
	cs := must(newClient(nil).Connect(r.ctx, clientSide, &mcp.ClientSessionOptions{ProtocolVersion: version}))
	r.returned([]string{ss.ID(), cs.ID()}, nil)
	r.step("injected")
	r.done(serverSide.Write(r.ctx, &jsonrpc.Request{Method: "acme/hello", Params: json.RawMessage(`{"a":1}`)}))
	for _, tool := range []string{"echo", "failing"} {
		r.step(tool)
		callTool(r, cs, tool, number{1})
	}
	r.step("close")
	r.done(cs.Close())
	r.done(ss.Wait())
}

// ownHandlers serves the SDK's server transports without its HTTP handlers.
func ownHandlers(r *run) {
	s := fullServer(r)
	use := func(transport mcp.Transport) {
		cs := must(newClient(nil).Connect(r.ctx, transport, nil))
		r.closeLater(cs)
		r.see("session", fields{"id": cs.ID(), "version": cs.InitializeResult().ProtocolVersion})
		callTool(r, cs, "echo", number{1})
	}

	r.step("streamable")
	streamable := &mcp.StreamableServerTransport{SessionID: "mine"}
	r.closeLater(must(s.Connect(r.ctx, streamable, nil)))
	use(&mcp.StreamableClientTransport{Endpoint: siteURL, HTTPClient: newSite(r, streamable).client})

	r.step("sse")
	sse := &mcp.SSEServerTransport{Endpoint: "/messages"}
	mux := http.NewServeMux()
	mux.Handle("POST /messages", sse)
	mux.HandleFunc("GET /", func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		sse.Response = w
		ss := must(s.Connect(req.Context(), sse, nil))
		<-req.Context().Done()
		r.see("Close", ss.Close())
	})
	use(&mcp.SSEClientTransport{Endpoint: siteURL, HTTPClient: newSite(r, mux).client})
}

// login has a token once it has been asked to authorize.
type login struct {
	r    *run
	fail error
	done atomic.Bool
}

func (l *login) TokenSource(context.Context) (oauth2.TokenSource, error) {
	if !l.done.Load() {
		return nil, nil
	}
	return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "token"}), nil
}

func (l *login) Authorize(_ context.Context, req *http.Request, resp *http.Response) error {
	l.r.see("Authorize", fields{"method": req.Method, "status": resp.StatusCode, "challenge": resp.Header.Get("WWW-Authenticate")})
	l.done.Store(l.fail == nil)
	check(resp.Body.Close())
	return l.fail
}

func clientOptions(r *run) {
	s := newServer(nil)
	addFixedTool(s, "t", text(strings.Repeat("a", 2000)), nil)
	handler := mcp.NewStreamableHTTPHandler(always(s), nil)
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodGet {
			r.see("GET", req.Header.Get("Authorization"))
		}
		handler.ServeHTTP(w, req)
	})
	mux.HandleFunc("/private", func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "Bearer token" {
			w.Header().Set("WWW-Authenticate", `Bearer scope="read"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, req)
	})
	mux.Handle("/moved", http.RedirectHandler("/", http.StatusTemporaryRedirect))
	mux.Handle("/found", http.RedirectHandler("/", http.StatusFound))
	mux.Handle("/away", http.RedirectHandler("http://127.0.0.1:1/", http.StatusTemporaryRedirect))
	mux.Handle("/missing", http.NotFoundHandler())
	site := newSite(r, mux)

	for name, transport := range map[string]*mcp.StreamableClientTransport{
		"no GET":                   {DisableStandaloneSSE: true},
		"small events":             {MaxEventSize: 1000},
		"login":                    {Endpoint: "/private", OAuthHandler: &login{r: r}},
		"failed login":             {Endpoint: "/private", OAuthHandler: &login{r: r, fail: errPlain}},
		"no login":                 {Endpoint: "/private"},
		"redirect":                 {Endpoint: "/moved"},
		"redirect to GET":          {Endpoint: "/found"},
		"redirect to other origin": {Endpoint: "/away"},
		"wrong path":               {Endpoint: "/missing"},
	} {
		r.step(name)
		transport.Endpoint, transport.HTTPClient = siteURL+transport.Endpoint, site.client
		cs, err := newClient(nil).Connect(r.within(time.Minute), transport, nil)
		if r.done(err); err == nil {
			_, err = cs.CallTool(r.ctx, &mcp.CallToolParams{Name: "t"})
			r.done(err)
			r.done(cs.Close())
		}
	}
}
