package jsonrpc2

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// lastWords is how long answers may take to be written once their handlers'
// contexts have ended. The transport's Close shares it.
const lastWords = time.Second

// closing is the state of a connection that takes no more requests. It is
// guarded by Conn.mu.
type closing struct {
	cause   error         // why it began
	changed chan struct{} // wakes the goroutine that sees it through
	grace   *time.Timer
	until   time.Time // when grace fires
	deaf    bool      // no response can arrive any more
	expired bool      // the grace period is over
	over    bool      // the connection has ended
	err     error     // what the transport's Close returned
}

func (cl *closing) nudge() {
	if cl == nil || cl.changed == nil {
		return
	}
	select {
	case cl.changed <- struct{}{}:
	default:
	}
}

// ended is the cause given to what was in flight.
func (cl *closing) ended() error { return fmt.Errorf("%w: %w", ErrEnded, PerhapsSent(cl.cause)) }

// refusal is the error of a message that came too late to be sent.
func (cl *closing) refusal() error {
	if errors.Is(cl.cause, errLocalClose) {
		return Tag(ErrClosed, ErrNotSent)
	}
	return Tag(fmt.Errorf("%w: %w", ErrClosed, cl.cause), ErrNotSent)
}

// Close gives requests in flight the grace period, ends the connection, and
// returns the error of the transport's Close. Called from a handler, it starts
// all that and returns, since it cannot end before its caller does.
func (c *Conn) Close() error {
	c.beginClose(errLocalClose, c.opts.Grace)
	return c.awaitClose(context.Background())
}

// Shutdown is like Close, but the grace period lasts until ctx ends. If that
// happens, it returns ctx's error and the closing goes on without it.
func (c *Conn) Shutdown(ctx context.Context) error {
	c.Drain()
	return c.awaitClose(ctx)
}

// Drain begins a Shutdown without waiting for it.
func (c *Conn) Drain() { c.beginClose(errLocalClose, -1) }

// Expire begins a Close of a connection that is not being used, without waiting.
func (c *Conn) Expire(why string) { c.beginClose(fmt.Errorf("%w: %s", ErrIdle, why), c.opts.Grace) }

func (c *Conn) awaitClose(ctx context.Context) error {
	if c.inHook() || c.inHandler(ctx) {
		c.beginClose(errLocalClose, c.opts.Grace)
		return nil
	}
	select {
	case <-c.Done():
		return c.closing.err
	case <-ctx.Done():
		c.beginClose(errLocalClose, 0)
		return ContextError(ctx)
	}
}

// Abort ends the connection with no grace period, and does not wait. Nothing
// more is expected from the peer.
func (c *Conn) Abort(cause error) {
	c.stopHearing(cause)
	c.beginClose(cause, 0)
}

// Abandon is like Abort for a peer that is still there: it is told of the calls
// that are given up.
func (c *Conn) Abandon() { c.beginClose(errLocalClose, 0) }

// halfClose is the end of input: what was received may still be answered.
func (c *Conn) halfClose(cause error) {
	c.stopHearing(cause)
	c.beginClose(cause, c.opts.Grace)
}

func (c *Conn) stopHearing(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing == nil {
		c.closing = &closing{cause: cause}
	}
	c.closing.deaf = true
	err := fmt.Errorf("%w: %w", ErrEnded, cause)
	if !errors.Is(cause, ErrPeerSilent) && !errors.Is(cause, ErrLimit) && !errors.Is(cause, ErrStreamLost) {
		// The peer hung up, which callers know by ErrClosed.
		err = Tag(fmt.Errorf("%w: %w", ErrClosed, cause), ErrEnded)
	}
	for _, out := range c.calls {
		out.settle(Failed, err)
	}
}

// beginClose starts closing, or shortens the grace period of a closing that has
// begun. A negative grace has no end.
func (c *Conn) beginClose(cause error, grace time.Duration) {
	c.mu.Lock()
	if c.closing == nil {
		c.closing = &closing{cause: cause}
	}
	cl := c.closing
	if cl.expired {
		c.mu.Unlock()
		return
	}
	if cl.changed == nil {
		c.keepalive.stop()
		if c.reading == nil && c.quiet() && c.unsettled == 0 {
			// Nothing to wait for, and nobody else's Close to fear: no goroutine.
			cl.expired = true
			close(c.released)
			c.mu.Unlock()
			c.finish(c.transport.Close())
			return
		}
		cl.changed = make(chan struct{}, 1)
		c.endBackground()
		go c.seeCloseThrough(cl)
	}
	if until := time.Now().Add(grace); grace > 0 && (cl.grace == nil || until.Before(cl.until)) {
		if cl.grace != nil {
			cl.grace.Stop()
		}
		cl.grace, cl.until = time.AfterFunc(grace, c.expire), until
	}
	c.mu.Unlock()
	if grace == 0 {
		c.expire()
	}
}

// quiet reports whether no handler or call is active. c.mu is held.
func (c *Conn) quiet() bool { return c.inFlight.len == 0 && c.head == nil && len(c.calls) == 0 }

// endBackground is called with c.mu held.
func (c *Conn) endBackground() {
	for in := range c.inFlight.all {
		if in.background {
			in.cancel(c.closing.ended())
		}
	}
	for _, out := range c.calls {
		if out.background {
			out.giveUp(Failed, c.closing.ended())
		}
	}
}

// expire ends the grace period.
func (c *Conn) expire() {
	c.mu.Lock()
	cl := c.closing
	if cl.expired {
		c.mu.Unlock()
		return
	}
	cl.expired = true
	if cl.grace != nil {
		cl.grace.Stop()
	}
	cause := cl.ended()
	for _, out := range c.calls {
		out.giveUp(Failed, cause)
	}
	for in := range c.ordered.all {
		if !in.req.IsCall() {
			c.dequeue(in)
			c.stepAside(in)
		}
	}
	if c.head != nil {
		c.head.cancel(cause)
	}
	for in := range c.inFlight.all {
		in.cancel(cause)
		if c.dequeue(in) {
			in.phase = running
			go in.respond(Reply{Err: errShuttingDown, Rejected: true})
		}
	}
	cl.nudge()
	c.mu.Unlock()
}

func (c *Conn) seeCloseThrough(cl *closing) {
	c.waitUntil(cl, nil, func() bool { return cl.expired || c.userWorkDone() })
	c.expire()

	deadline := time.Now().Add(lastWords)
	timer := time.NewTimer(lastWords)
	defer timer.Stop()
	c.waitUntil(cl, timer.C, func() bool { return c.quiet() && c.unsettled == 0 })

	c.mu.Lock()
	close(c.released)
	reading := c.reading
	c.mu.Unlock()
	closed := make(chan error, 1)
	go func() {
		err := c.transport.Close()
		if reading != nil {
			<-reading.ended
		}
		closed <- err
	}()
	timer.Reset(time.Until(deadline) + c.opts.CloseTime)
	select {
	case err := <-closed:
		c.finish(err)
	case <-timer.C:
		c.finish(nil)
	}
}

// userWorkDone reports whether all that is left is the SDK's own. c.mu is held.
func (c *Conn) userWorkDone() bool {
	return int(c.inFlight.len) == c.background && c.head == nil && len(c.calls) == 0
}

// waitUntil waits for cond, which it calls with c.mu held, or for timeout.
func (c *Conn) waitUntil(cl *closing, timeout <-chan time.Time, cond func() bool) {
	for {
		c.mu.Lock()
		ok := cond()
		c.mu.Unlock()
		if ok {
			return
		}
		select {
		case <-cl.changed:
		case <-timeout:
			return
		}
	}
}

// finish gives up the responses that the transport still holds, and wakes
// whoever waits. Handlers that are still running report when they return.
func (c *Conn) finish(closeErr error) {
	c.mu.Lock()
	cl := c.closing
	var stranded []*Incoming
	for in := range c.inFlight.all {
		if in.phase >= ready {
			stranded = append(stranded, in)
		}
	}
	c.stall.stop()
	c.mu.Unlock()
	for _, in := range stranded {
		in.settle(cl.ended())
	}
	cause := cl.cause
	if errors.Is(cause, errLocalClose) {
		cause = nil
	}
	runHook(c, func() { c.owner.Closed(cause) })

	c.mu.Lock()
	defer c.mu.Unlock()
	cl.over, cl.err = true, closeErr
	if c.done != nil {
		close(c.done)
	}
}

// Done returns a channel that is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.done == nil {
		c.done = make(chan struct{})
		if c.closing != nil && c.closing.over {
			close(c.done)
		}
	}
	return c.done
}

// Closing reports whether the connection has stopped taking requests.
func (c *Conn) Closing() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.closing != nil
}

// Speaking reports whether a call, notification or notice to the peer is unfinished.
func (c *Conn) Speaking() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unsettled > 0
}

// Wait waits for the connection to end. It returns the fault that ended it, or
// else the error of the transport's Close.
func (c *Conn) Wait() error {
	<-c.Done()
	cause := c.closing.cause
	for _, orderly := range []error{errLocalClose, io.EOF, ErrPeerClosed, ErrIdle} {
		if errors.Is(cause, orderly) {
			return c.closing.err
		}
	}
	return cause
}
