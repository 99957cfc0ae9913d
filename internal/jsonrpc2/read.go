package jsonrpc2

import (
	"context"
	"errors"
	"io"
	"runtime"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
)

// A Reader yields a connection's incoming messages. io.EOF is a half-close, a
// [*jsonrpc.DecodeError] concerns one message, and any other error ends the
// connection. One that matches [ErrNotSent] vouches for every call still pending.
type Reader interface {
	Read(context.Context) (jsonrpc.Message, error)
}

// A Guarded reader may have a sentry. A wrapper hides it, rightly.
type Guarded interface {
	// Sentry returns nil if there is none, or if input has been read ahead.
	Sentry() Sentry
}

// A Sentry looks out for input while nobody reads.
type Sentry interface {
	// Post has alarm called on a new goroutine once there is input, or its end.
	Post(alarm func())
	// Recall undoes Post. It reports false if that is too late.
	Recall() bool
}

// Handing a lone call to another goroutine wakes a thread, which costs more than a quick
// handler does. So after a run of quick calls, the goroutine that reads runs the next
// itself, and a sentry starts another reader if anything arrives meanwhile.
const (
	quickCall = time.Millisecond
	quickRun  = 8
)

// A readLoop feeds a connection. One goroutine at a time runs it.
type readLoop struct {
	conn    *Conn
	reader  Reader
	guarded Guarded       // reader, or nil
	resume  func()        // run, bound once
	ended   chan struct{} // closed when nothing more will be read

	quick int // calls in a row that were quick; guarded by conn.mu
}

// Start reads from r until the connection ends.
func (c *Conn) Start(r Reader) {
	l := &readLoop{conn: c, reader: r, ended: make(chan struct{})}
	l.guarded, _ = r.(Guarded)
	l.resume = l.run
	c.mu.Lock()
	c.reading = l
	c.mu.Unlock()
	go l.run()
}

func (l *readLoop) run() {
	c := l.conn
	ctx := context.Context(lifetime{c})
	for {
		msg, err := l.reader.Read(ctx)
		if err == nil {
			if relieved := l.accept(msg); relieved {
				return
			}
			continue
		}
		if bad, ok := errors.AsType[*jsonrpc.DecodeError](err); ok && ctx.Err() == nil {
			c.acceptUnreadable(bad)
			continue
		}
		if errors.Is(err, io.EOF) {
			c.halfClose(err)
		} else {
			c.Abort(err)
		}
		close(l.ended)
		return
	}
}

// accept reports whether another goroutine has taken over the reading.
func (l *readLoop) accept(msg jsonrpc.Message) (relieved bool) {
	c := l.conn
	c.mu.Lock()
	crowded := c.waiting > c.opts.MaxHandlers/2
	brisk := l.quick == quickRun && c.running+c.waiting == 0
	c.mu.Unlock()
	if req, ok := msg.(*jsonrpc.Request); ok && req.IsCall() && brisk {
		if sentry := l.guarded.Sentry(); sentry != nil {
			return l.serve(req, sentry)
		}
	}
	c.Accept(msg)
	if crowded {
		runtime.Gosched() // Let handlers catch up, so that a burst is not taken for overload.
	}
	return false
}

func (l *readLoop) serve(req *jsonrpc.Request, sentry Sentry) (relieved bool) {
	in := l.conn.newIncoming(req)
	if !l.conn.admit(in, true) {
		return false
	}
	sentry.Post(l.resume)
	l.conn.work(in)
	return !sentry.Recall()
}

// notePace is told of each call that ends. l may be nil. conn.mu is held.
func (l *readLoop) notePace(in *Incoming) {
	switch {
	case l == nil || l.guarded == nil:
	case time.Since(in.start) < quickCall:
		l.quick = min(l.quick+1, quickRun)
	default:
		l.quick = 0
	}
}
