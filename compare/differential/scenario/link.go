package scenario

import (
	"io"
	"net/http"

	"github.com/belay-mcp/belay/mcp"
)

// The newest revision with a handshake, and the first without.
const (
	legacy = "2025-11-25"
	modern = "2026-07-28"
)

// A link is a way for a client to reach a server.
type link struct{ transport, version string }

func (l link) String() string { return l.transport + "@" + l.version }

var links = []link{
	{"stdio", "2024-11-05"}, {"stdio", "2025-03-26"}, {"stdio", "2025-06-18"}, {"stdio", legacy}, {"stdio", modern},
	{"sse", "2024-11-05"},
	{"http", "2025-03-26"}, {"http", "2025-06-18"}, {"http", legacy}, {"http-json", legacy},
	{"stateless", legacy}, {"stateless", modern}, {"stateless-json", modern},
}

// connect joins c to s, and writes down every message that passes.
func (l link) connect(r *run, s *mcp.Server, c *mcp.Client) *mcp.ClientSession {
	t := newTap(r)
	var transport mcp.Transport
	switch l.transport {
	case "stdio":
		serverIn, clientOut := io.Pipe()
		clientIn, serverOut := io.Pipe()
		r.closeLater(must(s.Connect(r.ctx, &mcp.IOTransport{Reader: t.reader("client", serverIn), Writer: serverOut}, nil)))
		transport = &mcp.IOTransport{Reader: t.reader("server", clientIn), Writer: clientOut}
	case "sse":
		site := newSite(r, mcp.NewSSEHandler(always(s), nil))
		transport = &mcp.SSEClientTransport{Endpoint: siteURL, HTTPClient: t.client(site.client)}
	default:
		site := newSite(r, mcp.NewStreamableHTTPHandler(always(s), &mcp.StreamableHTTPOptions{
			Stateless:    l.transport == "stateless" || l.transport == "stateless-json",
			JSONResponse: l.transport == "http-json" || l.transport == "stateless-json",
		}))
		transport = &mcp.StreamableClientTransport{Endpoint: siteURL, HTTPClient: t.client(site.client)}
	}
	cs := must(c.Connect(r.ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: l.version}))
	r.closeLater(cs)
	settle()
	return cs
}

// connectInMemory joins c to s without watching the wire.
func connectInMemory(r *run, s *mcp.Server, c *mcp.Client, version string) (*mcp.ClientSession, *mcp.ServerSession) {
	serverEnd, clientEnd := mcp.NewInMemoryTransports()
	ss := must(s.Connect(r.ctx, serverEnd, nil))
	cs := must(c.Connect(r.ctx, clientEnd, &mcp.ClientSessionOptions{ProtocolVersion: version}))
	r.closeLater(cs)
	r.closeLater(ss)
	settle()
	return cs, ss
}

func always(s *mcp.Server) func(*http.Request) *mcp.Server {
	return func(*http.Request) *mcp.Server { return s }
}
