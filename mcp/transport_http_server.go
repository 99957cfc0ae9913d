package mcp

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/belay-mcp/belay/internal/streamable"
	"github.com/belay-mcp/belay/internal/wire"
)

// A StreamableServerTransport is the server's end of one streamable HTTP session,
// for a program that routes requests to sessions itself. Most use a
// [StreamableHTTPHandler], which also checks Origin and Host.
//
// It is connected once. A message that a handler sends with its own context goes on
// the stream of its request while that is open. Any other goes on the GET stream.
type StreamableServerTransport struct {
	// SessionID must be unique and hard to guess, or empty for no session.
	SessionID string
	// Stateless says that each POST stands alone, and allows the modern revision.
	Stateless bool
	// EventStore, if set, lets a client resume a broken stream.
	EventStore EventStore

	connected atomic.Pointer[connectedTransport]
}

type connectedTransport struct {
	session *streamable.Session
	limits  *wire.Limits
}

// Connect implements [Transport].
func (t *StreamableServerTransport) Connect(ctx context.Context) (Connection, error) {
	setup := wire.SetupFrom(ctx)
	session := streamable.NewSession(t.SessionID, &streamable.Options{
		Store: t.EventStore, KeepAlive: streamable.NewPulse(DefaultStreamKeepAlive), Trouble: setup.Trouble,
	}, &setup.Limits)
	session.Listen()
	if !t.connected.CompareAndSwap(nil, &connectedTransport{session, &setup.Limits}) {
		return nil, errors.New("transport already connected")
	}
	setup.WatchesStalls, setup.Streamable = true, true
	setup.Stateless, setup.LegacyOnly = t.Stateless, !t.Stateless
	setup.EndIdleStreams = session.EndIdleStreams
	return session, nil
}

// SupportsProtocolVersion implements [ProtocolVersionSupporter].
func (t *StreamableServerTransport) SupportsProtocolVersion(version string) bool {
	rev := parseRevision(version)
	return rev != unknownRevision && (t.Stateless || !rev.modern())
}

// ServeHTTP serves one request of the session.
func (t *StreamableServerTransport) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	c := t.connected.Load()
	if c == nil {
		http.Error(w, errNotConnected.Error(), http.StatusInternalServerError)
		return
	}
	if !admitMethod(w, req, t.Stateless) {
		return
	}
	switch req.Method {
	case http.MethodGet:
		c.session.ServeGet(w, req)
	case http.MethodDelete:
		c.session.Delete()
		w.WriteHeader(http.StatusNoContent)
	default:
		p := readPost(w, req, 0, c.limits)
		if p == nil || !p.admit(unknownRevision, nil) {
			return
		}
		if t.SessionID != "" && orZero(p.Request()).Method == methodInitialize {
			w.Header().Set(streamable.SessionHeader, t.SessionID)
		}
		p.serve(c.session, &StreamableHTTPOptions{EventStore: t.EventStore})
	}
}
