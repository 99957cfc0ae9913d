package mcptest

import (
	"context"
	"maps"
	"net"
	"sync"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// Faults disturb the links whose [Options] name them. The zero value disturbs nothing.
// The methods may be called at any time, from any goroutine.
type Faults struct {
	mu      sync.Mutex
	resumed chan struct{} // nil unless stalled
	drop    func(jsonrpc.Message) bool
	conns   map[*controlledConn]struct{}
}

// Stall holds back every byte, in both directions, until [Faults.Resume]. A connection
// that is closed meanwhile is still seen to close.
func (f *Faults) Stall() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.resumed == nil {
		f.resumed = make(chan struct{})
	}
}

// Resume ends a stall, and delivers what was held back.
func (f *Faults) Resume() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.resumed != nil {
		close(f.resumed)
		f.resumed = nil
	}
}

// Drop loses each message, in either direction, that match accepts. Its sender believes
// it sent. A call replaces the last one's function, and nil ends the losses. match may
// be called concurrently.
func (f *Faults) Drop(match func(jsonrpc.Message) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.drop = match
}

// Disconnect cuts the connections that are open. That ends a session on [Stdio] or
// [SSE]. On streamable HTTP it breaks the streams, and later requests connect afresh.
func (f *Faults) Disconnect() {
	f.mu.Lock()
	conns := maps.Clone(f.conns)
	f.mu.Unlock()
	for conn := range conns {
		_ = conn.Close() // An in-memory connection cannot fail to close.
	}
}

func (f *Faults) drops(msg jsonrpc.Message) bool {
	f.mu.Lock()
	match := f.drop
	f.mu.Unlock()
	return match != nil && match(msg)
}

func (f *Faults) control(conn net.Conn) net.Conn {
	c := &controlledConn{Conn: conn, faults: f, closed: make(chan struct{})}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.conns == nil {
		f.conns = map[*controlledConn]struct{}{}
	}
	f.conns[c] = struct{}{}
	return c
}

// A controlledConn is the client's end of a connection that can be stalled and cut.
type controlledConn struct {
	net.Conn
	faults *Faults
	closed chan struct{}
}

// pass waits out a stall.
func (c *controlledConn) pass() error {
	c.faults.mu.Lock()
	resumed := c.faults.resumed
	c.faults.mu.Unlock()
	if resumed == nil {
		return nil
	}
	select {
	case <-resumed:
		return nil
	case <-c.closed:
		return net.ErrClosed
	}
}

// Read waits after reading, since a read is usually under way when a stall begins.
func (c *controlledConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		if err := c.pass(); err != nil {
			return 0, err
		}
	}
	return n, err
}

func (c *controlledConn) Write(p []byte) (int, error) {
	if err := c.pass(); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

func (c *controlledConn) Close() error {
	c.faults.mu.Lock()
	if _, open := c.faults.conns[c]; open {
		delete(c.faults.conns, c)
		close(c.closed)
	}
	c.faults.mu.Unlock()
	return c.Conn.Close()
}

// A lossyTransport applies [Faults.Drop] at the client's end.
type lossyTransport struct {
	mcp.Transport
	faults *Faults
}

func (t lossyTransport) Connect(ctx context.Context) (mcp.Connection, error) {
	conn, err := t.Transport.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return lossyConn{conn, t.faults}, nil
}

type lossyConn struct {
	mcp.Connection
	faults *Faults
}

func (c lossyConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	for {
		if msg, err := c.Connection.Read(ctx); err != nil || !c.faults.drops(msg) {
			return msg, err
		}
	}
}

func (c lossyConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	if c.faults.drops(msg) {
		return nil
	}
	return c.Connection.Write(ctx, msg)
}
