// Package jsonrpc2 is the lifecycle engine: the one place that decides the fate
// of a request.
//
// A [Conn] tracks the requests in flight between a [Transport] and an [Owner].
// Transports tell it facts ("this message is on the wire", "this stream is
// gone") through a [Ticket], a [Stream] or a typed error. The owner runs
// handlers. Neither decides an outcome: every request ends in one call of
// Incoming.settle or Outgoing.settle, under the connection's one mutex.
//
// A Conn without a read loop has no goroutine while it is idle.
package jsonrpc2

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
)

// A Transport takes a connection's outgoing messages. An error from Write ends
// the connection, unless it is its context's error or a [*MessageError].
type Transport interface {
	Write(context.Context, jsonrpc.Message) error
	Close() error
}

// A Punctual transport may promise that writing a notification returns as soon as
// its context ends, which spares a goroutine. A wrapper hides the promise, rightly.
type Punctual interface {
	Punctual() bool
}

// An Owner gives messages their meaning. The engine holds no lock when it calls
// one of these methods.
type Owner interface {
	// Classify looks at a request or notification as it arrives. It must not block.
	Classify(*jsonrpc.Request) Traits
	// Handle runs the handler of a request or notification.
	Handle(*Incoming) Reply
	// Notice returns the message that tells the peer of an abandoned call, or nil.
	Notice(call *jsonrpc.Request, cause error) *jsonrpc.Request
	// Report is called once for each request, in either direction.
	Report(context.Context, Outcome)
	// Trouble takes faults that have no caller to return to.
	Trouble(context.Context, error)
	// Closed is called once, when the connection has ended.
	Closed(cause error)
}

// Options are a connection's limits. Connections may share one value.
type Options struct {
	// MaxHandlers is how many requests may run at once. As many again may wait.
	MaxHandlers int
	// Grace is how long Close lets requests in flight run. Negative is for ever.
	Grace time.Duration
	// CloseTime is how long the transport's Close may take beyond the usual bound.
	CloseTime time.Duration
	// Stall ends the connection when writes of responses or notifications have been
	// blocked for that long. It is zero for a transport that sees to this itself.
	Stall time.Duration
	// SkipNoise leaves unanswered what is neither a request nor a response.
	SkipNoise bool
}

// A Conn is one side of a JSON-RPC connection.
type Conn struct {
	// Fixed at the start.
	base      context.Context // never ends; has the values that handlers see
	transport Transport
	owner     Owner
	opts      *Options
	released  chan struct{} // closed just before the transport is

	heard atomic.Uint64 // counts the peer's signs of life
	hooks atomic.Int32  // calls of runHook in progress

	mu sync.Mutex
	// Incoming messages.
	inFlight   list      // every call that has no outcome yet
	ordered    list      // notifications, and the calls that arrived behind them
	due        list      // calls that wait for a goroutine, or for a handler to end
	recruited  bool      // a goroutine is on its way to due
	head       *Incoming // the ordered message whose handler is running
	running    int       // calls that hold one of MaxHandlers
	waiting    int       // calls in ordered and due
	background int       // calls that gave their place back to stay open
	refusing   int       // refusals being written
	backlog    int       // bytes of the notifications in ordered
	spent      *spentTags
	// Outgoing messages.
	lastID    int64
	calls     map[jsonrpc.ID]*Outgoing
	tagged    map[string]*Outgoing
	unsettled int // reports and notices that are still owed
	// Liveness and closing.
	keepalive *keepalive
	stall     *stallWatch
	reading   *readLoop     // nil without one
	closing   *closing      // nil while the connection is open
	done      chan struct{} // made by the first who waits
}

// New returns a connection that gets its messages from [Conn.Accept],
// [Conn.Serve] or [Conn.Start]. Handlers see the values of ctx.
func New(ctx context.Context, t Transport, owner Owner, opts *Options) *Conn {
	if ctx.Done() != nil {
		ctx = context.WithoutCancel(ctx)
	}
	return &Conn{
		base: ctx, transport: t, owner: owner, opts: opts,
		released: make(chan struct{}),
		inFlight: list{link: inFlightLink},
		ordered:  list{link: queueLink},
		due:      list{link: queueLink},
	}
}

// Accept takes one message from the peer. It does not wait for a handler. It
// reports whether the message is a call that was refused because c is closing, since
// the transport may be closed before that refusal is written.
func (c *Conn) Accept(msg jsonrpc.Message) (tooLate bool) {
	switch m := msg.(type) {
	case *jsonrpc.Response:
		c.deliver(m)
	case *jsonrpc.Request:
		in := c.newIncoming(m)
		if c.admit(in, false) {
			go c.work(in)
		}
		return in.tooLate
	}
	return false
}

// Serve is like [Conn.Accept], but a handler that can start at once runs on the
// calling goroutine.
func (c *Conn) Serve(req *jsonrpc.Request) (tooLate bool) {
	in := c.newIncoming(req)
	if c.admit(in, true) {
		c.work(in)
	}
	return in.tooLate
}

// acceptUnreadable confines the damage of one bad message to its request.
func (c *Conn) acceptUnreadable(bad *jsonrpc.DecodeError) {
	c.Heard()
	switch {
	case bad.IsResponse || !bad.IsRequest && c.awaits(bad.ID):
		c.failUnreadable(bad)
	case !bad.IsRequest && c.opts.SkipNoise:
		c.owner.Trouble(c.base, bad)
	default:
		c.reject(bad)
	}
}

// reject answers a request that could not be read.
func (c *Conn) reject(bad *jsonrpc.DecodeError) {
	in := c.incoming(&jsonrpc.Request{ID: bad.ID}, Traits{})
	c.mu.Lock()
	if c.isReleased() {
		c.mu.Unlock()
		return
	}
	c.inFlight.push(in)
	c.refuseAndUnlock(in, bad)
}

// Heard records a sign of life from the peer that is not a message.
func (c *Conn) Heard() { c.heard.Add(1) }

// write sends msg, and ends the connection if the transport is broken.
func (c *Conn) write(ctx context.Context, msg jsonrpc.Message) error {
	err := c.transport.Write(ctx, msg)
	if err != nil && (ctx.Err() == nil || !isContextError(ctx, err)) {
		c.noteWriteError(err)
	}
	return err
}

func (c *Conn) noteWriteError(err error) {
	if _, local := errors.AsType[*MessageError](err); !local {
		// The peer may have answered before it stopped reading, so reading goes
		// on for a moment.
		c.beginClose(err, lastWords)
	}
}

func (c *Conn) isReleased() bool {
	select {
	case <-c.released:
		return true
	default:
		return false
	}
}

// lifetime is a context that ends when the connection gives up its transport.
type lifetime struct{ conn *Conn }

func (lifetime) Deadline() (time.Time, bool) { return time.Time{}, false }
func (l lifetime) Done() <-chan struct{}     { return l.conn.released }
func (l lifetime) Value(key any) any         { return l.conn.base.Value(key) }

func (l lifetime) Err() error {
	if l.conn.isReleased() {
		return context.Canceled
	}
	return nil
}

// EndsWithConn reports whether ctx is a read loop's: one that ends only as the
// transport is about to be closed.
func EndsWithConn(ctx context.Context) bool {
	_, ok := ctx.(lifetime)
	return ok
}

// Owner returns the owner that the connection was made with.
func (c *Conn) Owner() Owner { return c.owner }

// Refused records a message that the transport could not read and has refused by
// itself, with the error of writing that refusal.
func (c *Conn) Refused(bad *jsonrpc.DecodeError, writeErr error) {
	c.Heard()
	if bad.IsResponse {
		c.failUnreadable(bad)
		return
	}
	in := c.incoming(&jsonrpc.Request{ID: bad.ID}, Traits{})
	in.phase, in.rejected, in.failure = committed, true, bad
	c.mu.Lock()
	c.inFlight.push(in)
	c.mu.Unlock()
	in.settle(writeErr)
}
