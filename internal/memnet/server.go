package memnet

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// A Server is an HTTP server on a [Listener].
type Server struct {
	// URL has the form http://127.0.0.1:port. Only Client and Dial reach it.
	URL string
	// Config may be changed until the first connection is made.
	Config *http.Server

	listener  *Listener
	transport *http.Transport
	start     sync.Once
	serving   sync.WaitGroup
}

// NewServer returns a Server for h. The caller must close it.
func NewServer(h http.Handler) *Server {
	s := &Server{Config: &http.Server{Handler: h}, listener: Listen()}
	s.URL = "http://" + s.listener.Addr().String()
	s.transport = &http.Transport{
		DialContext:         func(ctx context.Context, _, _ string) (net.Conn, error) { return s.Dial(ctx) },
		MaxIdleConnsPerHost: backlog,
	}
	return s
}

// Client returns a new client that sends every request to s, whatever host its
// URL names. All such clients share one [*http.Transport].
func (s *Server) Client() *http.Client { return &http.Client{Transport: s.transport} }

// Dial opens a raw connection to s.
func (s *Server) Dial(ctx context.Context) (net.Conn, error) {
	s.start.Do(func() {
		// Serve fails only when the server or its listener is closed.
		s.serving.Go(func() { _ = s.Config.Serve(s.listener) })
	})
	return s.listener.Dial(ctx)
}

// Close refuses new connections and closes the open ones, which ends the contexts
// of their requests. It does not wait for handlers, and may be called again.
func (s *Server) Close() {
	s.start.Do(func() {})
	// Closing a Listener cannot fail, and Config reports no other errors.
	_ = s.Config.Close()
	_ = s.listener.Close()
	s.serving.Wait()
	s.transport.CloseIdleConnections()
}
