package mcp

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/belay-mcp/belay/jsonrpc"
)

// A Transport makes a connection between a client and a server.
type Transport interface {
	// Connect returns the connection. A wrapper must pass ctx, or a context derived
	// from it, to the transport that it wraps.
	Connect(ctx context.Context) (Connection, error)
}

// A Connection carries JSON-RPC messages both ways.
//
// A wrapper keeps every guarantee of the connection inside it, provided that it
// passes on contexts, errors and the Extra field of messages.
type Connection interface {
	// Read returns the next message. Close must make a blocked Read return.
	//
	// io.EOF says that the peer has sent all that it will, and may still be answered.
	// A [*jsonrpc.DecodeError] costs one message. Any other error ends the session.
	Read(context.Context) (jsonrpc.Message, error)
	// Write sends a message. It is called concurrently. An error other than its
	// context's ends the session.
	Write(context.Context, jsonrpc.Message) error
	// Close ends the connection. It may be called again, and concurrently.
	Close() error
	// SessionID returns the transport's id for the session, or "".
	SessionID() string
}

// A ProtocolVersionSupporter is a server's [Transport] that cannot carry every
// revision.
type ProtocolVersionSupporter interface {
	// SupportsProtocolVersion reports whether it can carry the given one.
	SupportsProtocolVersion(version string) bool
}

// A LoggingTransport writes each message that crosses Transport to Writer, on a line
// that begins with "read: " or "write: ".
type LoggingTransport struct {
	Transport Transport
	Writer    io.Writer
}

// Connect implements [Transport].
func (t *LoggingTransport) Connect(ctx context.Context) (Connection, error) {
	conn, err := t.Transport.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &loggingConn{Connection: conn, w: t.Writer}, nil
}

type loggingConn struct {
	Connection

	mu sync.Mutex
	w  io.Writer
}

func (c *loggingConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	msg, err := c.Connection.Read(ctx)
	if err != nil {
		c.logf("read error: %v\n", err)
	} else {
		c.logf("read: %s\n", jsonrpc.AppendMessage(nil, msg))
	}
	return msg, err
}

// Write logs first, so that a message never comes after its answer in the log.
func (c *loggingConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	c.logf("write: %s\n", jsonrpc.AppendMessage(nil, msg))
	err := c.Connection.Write(ctx, msg)
	if err != nil {
		c.logf("write error: %v\n", err)
	}
	return err
}

func (c *loggingConn) logf(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _ = fmt.Fprintf(c.w, format, args...) // A broken log must not break the session.
}
