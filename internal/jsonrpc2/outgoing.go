package jsonrpc2

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
)

// A Call describes a request to the peer.
type Call struct {
	Method string
	Params json.RawMessage
	// Tag is the Traits.Tag of the notifications that report its progress.
	Tag string
	// Background marks a call that is ended at once when closing begins.
	Background bool
}

// An Outgoing is a call to the peer, and the context and ticket of its Write.
// That context ends if the call is abandoned or fails, but not when it is
// answered, so that a transport can read its stream to the end.
type Outgoing struct {
	context.Context
	cancel context.CancelCauseFunc

	conn       *Conn
	req        jsonrpc.Request
	tag        string
	background bool
	start      time.Time
	done       chan struct{} // closed once it is settled and its progress is handled

	// Guarded by conn.mu.
	kind     Kind // empty until it is settled
	result   json.RawMessage
	err      error
	progress int  // notifications that came before the response and are not handled
	writing  bool // Write has not returned
	deferred bool // the transport will report through the ticket
	sent     bool // it may have reached the peer
	owed     bool // the peer is to be told that it was given up
	// holds is the call whose response waits until the peer has been told.
	holds *Incoming
}

// Call sends a request and waits for its outcome.
func (c *Conn) Call(ctx context.Context, call Call) (json.RawMessage, error) {
	return c.Send(ctx, call).Await(ctx)
}

// Send starts a call. The caller must Await it.
func (c *Conn) Send(ctx context.Context, call Call) *Outgoing {
	out := &Outgoing{
		conn: c, req: jsonrpc.Request{Method: call.Method, Params: call.Params},
		tag: call.Tag, background: call.Background, start: time.Now(), done: make(chan struct{}),
	}
	canEnd := ctx.Done() != nil
	values := ctx
	if canEnd {
		values = context.WithoutCancel(ctx)
	}
	out.Context, out.cancel = context.WithCancelCause(values)
	switch {
	case !c.register(ctx, out):
	case canEnd:
		go out.write() // A transport's Write may ignore its context.
	default:
		out.write()
	}
	return out
}

// register gives out an id, or settles it if it cannot be sent.
func (c *Conn) register(ctx context.Context, out *Outgoing) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsettled++
	if ctx.Err() != nil {
		out.settle(Abandoned, Tag(ContextError(ctx), ErrNotSent))
		return false
	}
	if c.closing != nil {
		// A handler may need the peer to finish within its grace period.
		in := From(ctx)
		if in == nil || in.conn != c || in.phase != running || c.closing.expired || c.closing.deaf {
			out.settle(Failed, c.closing.refusal())
			return false
		}
	}
	c.yieldIfHandler(ctx)
	c.lastID++
	out.req.ID, _ = jsonrpc.MakeID(c.lastID) // An int64 is always an id.
	out.writing = true
	if c.calls == nil {
		c.calls = map[jsonrpc.ID]*Outgoing{}
	}
	c.calls[out.req.ID] = out
	if out.tag != "" {
		if c.tagged == nil {
			c.tagged = map[string]*Outgoing{}
		}
		c.tagged[out.tag] = out
	}
	return true
}

// NumberCallsFrom makes the ids of later calls follow n.
func (c *Conn) NumberCallsFrom(n int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID = n
}

func (out *Outgoing) write() {
	c := out.conn
	err := c.write(out, &out.req)
	c.mu.Lock()
	defer c.mu.Unlock()
	out.writing = false
	if !out.deferred {
		out.sent = !errors.Is(err, ErrNotSent)
	}
	if err != nil {
		out.settle(Failed, err)
	}
	out.notifyPeer()
}

// settle fixes the outcome of a call. Only the first caller has any effect.
// conn.mu is held.
func (out *Outgoing) settle(kind Kind, err error) bool {
	if out.kind != "" {
		return false
	}
	c := out.conn
	out.kind, out.err = kind, err
	delete(c.calls, out.req.ID)
	if c.tagged[out.tag] == out {
		delete(c.tagged, out.tag)
	}
	if kind != Answered {
		out.progress = 0
		out.cancel(err)
	}
	if out.progress == 0 {
		close(out.done)
	}
	c.closing.nudge()
	return true
}

// progressHandled is called with conn.mu held.
func (out *Outgoing) progressHandled() {
	if out.progress == 0 {
		return
	}
	if out.progress--; out.progress == 0 && out.kind != "" {
		close(out.done)
	}
}

// ID returns the id that the call was sent with.
func (out *Outgoing) ID() jsonrpc.ID { return out.req.ID }

// Await waits for the call's outcome and reports it. A response that has arrived
// wins over a context that has ended.
func (out *Outgoing) Await(ctx context.Context) (json.RawMessage, error) {
	c := out.conn
	defer c.paid()
	if ended := ctx.Done(); ended == nil {
		<-out.done
	} else {
		select {
		case <-out.done:
		case <-ended:
			c.mu.Lock()
			out.giveUp(Abandoned, ContextError(ctx))
			c.mu.Unlock()
		}
	}
	runHook(c, func() {
		c.owner.Report(ctx, Outcome{Request: &out.req, Kind: out.kind, Start: out.start, Err: out.err, Background: out.background})
	})
	return out.result, out.err
}

// deliver hands a response to its call. One that nobody waits for is dropped.
func (c *Conn) deliver(resp *jsonrpc.Response) {
	failure, failed := resp.Error.(*MessageError) //nolint:errorlint // a transport sets exactly this type
	if !failed {
		c.Heard()
	}
	if !resp.ID.IsValid() && resp.Error != nil {
		c.owner.Trouble(c.base, fmt.Errorf("the peer could not read a message: %w", resp.Error))
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch out := c.calls[resp.ID]; {
	case out == nil:
	case failed:
		out.settle(Failed, failure.Err)
	default:
		out.result = resp.Result
		out.settle(Answered, resp.Error)
	}
}

// Retire ends a background call that the peer says it will not answer.
func (c *Conn) Retire(id jsonrpc.ID, reason string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if out := c.calls[id]; out != nil && out.background {
		out.settle(Failed, cancelled(reason))
	}
}

func (c *Conn) awaits(id jsonrpc.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls[id] != nil
}

// failUnreadable fails the call that a bad response belongs to, or, if that is
// unknown, each call that it may belong to.
func (c *Conn) failUnreadable(bad *jsonrpc.DecodeError) {
	// Only the cause is wrapped: the code would pass for the peer's own answer.
	err := fmt.Errorf("unreadable response: %w", bad.Err)
	c.mu.Lock()
	defer c.mu.Unlock()
	if bad.ID.IsValid() {
		if out := c.calls[bad.ID]; out != nil {
			out.settle(Failed, err)
		}
		return
	}
	for _, out := range c.calls {
		if out.sent || !out.deferred {
			out.giveUp(Failed, err)
		}
	}
}
