package mcp_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/belay-mcp/belay/jsonrpc"
	"github.com/belay-mcp/belay/mcp"
)

// A linkControl stalls or cuts the client's network connections.
type linkControl struct {
	conns    journal[net.Conn]
	refusing atomic.Bool // new connections

	mu     sync.Mutex
	frozen chan struct{} // closed on thawing; nil while bytes flow
}

func (l *linkControl) control(conn net.Conn) net.Conn {
	c := &controlledConn{Conn: conn, link: l, closed: make(chan struct{})}
	l.conns.add(c)
	return c
}

// freeze stops all bytes, both ways, and closes nothing.
func (l *linkControl) freeze() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.frozen = make(chan struct{})
}

func (l *linkControl) restore() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.frozen != nil {
		close(l.frozen)
		l.frozen = nil
	}
}

// sever closes the connections made so far.
func (l *linkControl) sever() {
	for _, conn := range l.conns.all() {
		conn.Close()
	}
}

type controlledConn struct {
	net.Conn
	link   *linkControl
	once   sync.Once
	closed chan struct{}
}

// thawed reports false if the connection is closed while it is frozen.
func (c *controlledConn) thawed() bool {
	c.link.mu.Lock()
	frozen := c.link.frozen
	c.link.mu.Unlock()
	if frozen == nil {
		return true
	}
	select {
	case <-frozen:
		return true
	case <-c.closed:
		return false
	}
}

func (c *controlledConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if !c.thawed() {
		return 0, net.ErrClosed
	}
	return n, err
}

func (c *controlledConn) Write(p []byte) (int, error) {
	if !c.thawed() {
		return 0, net.ErrClosed
	}
	return c.Conn.Write(p)
}

func (c *controlledConn) Close() error {
	c.once.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// A plainConn is a Connection as a user might write one. It knows nothing of the
// engine, and ignores its contexts.
type plainConn struct {
	lines *bufio.Reader
	w     io.WriteCloser
	turn  chan struct{} // a mutex would keep virtual time from advancing
}

func newPlainConn(r io.Reader, w io.WriteCloser) *plainConn {
	return &plainConn{bufio.NewReader(r), w, make(chan struct{}, 1)}
}

func (c *plainConn) Connect(context.Context) (mcp.Connection, error) { return c, nil }
func (c *plainConn) Close() error                                    { return c.w.Close() }
func (*plainConn) SessionID() string                                 { return "" }

func (c *plainConn) Read(context.Context) (jsonrpc.Message, error) {
	line, err := c.lines.ReadBytes('\n')
	if err != nil {
		return nil, err
	}
	return jsonrpc.DecodeMessage(line)
}

func (c *plainConn) Write(_ context.Context, msg jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	_, err = c.w.Write(append(line, '\n'))
	return err
}

type wrappingTransport struct {
	inner mcp.Transport
	wrap  func(mcp.Connection) mcp.Connection
}

func (t wrappingTransport) Connect(ctx context.Context) (mcp.Connection, error) {
	conn, err := t.inner.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return t.wrap(conn), nil
}

// A derivingConn is a wrapper that passes on contexts of its own, and copies of
// messages, as one that traces or rewrites would.
type derivingConn struct{ mcp.Connection }

func (c derivingConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	msg, err := c.Connection.Read(ctx)
	return copyOfMessage(msg), err
}

func (c derivingConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return c.Connection.Write(ctx, copyOfMessage(msg))
}

func copyOfMessage(msg jsonrpc.Message) jsonrpc.Message {
	switch m := msg.(type) {
	case *jsonrpc.Request:
		return new(*m)
	case *jsonrpc.Response:
		return new(*m)
	}
	return nil
}
