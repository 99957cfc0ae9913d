package jsonrpc2

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/belay-mcp/belay/jsonrpc"
)

// A Notification describes a message to the peer that gets no response.
type Notification struct {
	Method string
	Params json.RawMessage
	// Bound marks a notification that is part of the call being handled in its
	// context. It is dropped if the peer cancels that call.
	Bound bool
	// Fleeting marks one that is also dropped once that call has been answered.
	Fleeting bool
	// Tag finds the call by its Traits.Tag when the context does not lead to it.
	Tag string
}

// Notify sends a notification. One that is dropped for its call's sake is not
// an error: the handler learns of a cancellation from its context.
func (c *Conn) Notify(ctx context.Context, n Notification) error {
	if ctx.Err() != nil {
		return Tag(ContextError(ctx), ErrNotSent)
	}
	c.mu.Lock()
	if c.isReleased() {
		defer c.mu.Unlock()
		return c.closing.refusal()
	}
	in, send := c.callOf(ctx, n)
	if in != nil {
		in.notified = true
		in.sending.Add(1)
	}
	c.unsettled++
	c.mu.Unlock()
	if !send {
		c.paid()
		return nil
	}

	msg := &jsonrpc.Request{Method: n.Method, Params: n.Params}
	if p, ok := c.transport.(Punctual); ok && p.Punctual() || ctx.Done() == nil {
		return c.writeNotification(ctx, msg, in)
	}
	written := make(chan error, 1)
	go func() { written <- c.writeNotification(ctx, msg, in) }() // A transport's Write may ignore its context.
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ContextError(ctx)
	}
}

func (c *Conn) writeNotification(ctx context.Context, msg *jsonrpc.Request, in *Incoming) error {
	defer c.paid()
	if in == nil {
		return c.writeWatched(ctx, msg)
	}
	defer in.sending.Done()
	return c.writeWatched(&boundContext{ctx, in, msg}, msg)
}

// callOf returns the running call that n is part of, if any, and whether n may
// still be sent. c.mu is held.
func (c *Conn) callOf(ctx context.Context, n Notification) (in *Incoming, send bool) {
	if !n.Bound {
		return nil, true
	}
	if in = From(ctx); in != nil && (in.conn != c || !in.req.IsCall()) {
		in = nil
	}
	if n.Tag != "" && (in == nil || in.traits.Tag != n.Tag) {
		if tagged := c.incomingTagged(n.Tag); tagged != nil {
			in = tagged
		} else if c.spent.has(n.Tag) {
			return nil, false
		}
	}
	switch {
	case in == nil:
		return nil, true
	case in.withdrawn != nil:
		return nil, false
	case in.phase >= ready:
		return nil, !n.Fleeting || in.outlives
	}
	return in, true
}

func (c *Conn) incomingTagged(tag string) (latest *Incoming) {
	for in := range c.inFlight.all {
		if in.traits.Tag == tag {
			latest = in
		}
	}
	return latest
}

// spentTags remembers the tags of the latest calls to end, so that progress
// which names one and has no context to go by is still held back.
type spentTags struct {
	tags [64]string
	next int
}

func (s *spentTags) has(tag string) bool { return s != nil && slices.Contains(s.tags[:], tag) }

// spend is called with c.mu held.
func (c *Conn) spend(in *Incoming) {
	const longestTag = 256
	if in.traits.Tag == "" || in.outlives || len(in.traits.Tag) > longestTag {
		return
	}
	if c.spent == nil {
		c.spent = new(spentTags)
	}
	c.spent.tags[c.spent.next] = in.traits.Tag
	c.spent.next = (c.spent.next + 1) % len(c.spent.tags)
}

// boundContext is the context and the ticket of a notification that is part of a
// call. Its sender need not wait for the wire: a failure will meet the response
// too, and be reported there.
type boundContext struct {
	context.Context
	in  *Incoming
	msg *jsonrpc.Request
}

func (b *boundContext) Value(key any) any {
	switch key.(type) {
	case incomingKey:
		return b.in
	case ticketKey:
		return b
	}
	return b.Context.Value(key)
}

func (b *boundContext) ticketFor(msg jsonrpc.Message) Ticket {
	if m, ok := msg.(*jsonrpc.Request); ok && !m.IsCall() && m.Method == b.msg.Method {
		return b
	}
	return nil
}

func (b *boundContext) Defer() (busy bool) { return true }

func (b *boundContext) Commit() bool {
	b.in.conn.mu.Lock()
	defer b.in.conn.mu.Unlock()
	return b.in.withdrawn == nil
}

func (b *boundContext) Finish(err error) {
	if err != nil {
		b.in.conn.noteWriteError(err)
	}
}
