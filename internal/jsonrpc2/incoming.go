package jsonrpc2

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/belay-mcp/belay/jsonrpc"
)

// Traits are what the engine needs to know about an incoming message.
type Traits struct {
	// Stream carried the message, or is nil.
	Stream Stream
	// Opening marks a call that later messages wait for, and that cannot be
	// cancelled.
	Opening bool
	// Tag links a call and the notifications that report its progress.
	Tag string
}

// A Reply is what a handler returned.
type Reply struct {
	Result json.RawMessage
	Err    error
	// Failure is the handler's own error, when Result only describes it.
	Failure error
	// Rejected says that Err arose before any handler was reached.
	Rejected bool
}

// A phase is a step in the life of an incoming call. It only ever advances.
type phase uint8

const (
	queued    phase = iota
	running         // its handler is
	ready           // its response is on the way to the wire
	committed       // its response can no longer be withdrawn
	settled
)

// An Incoming is a call or notification from the peer, and the context of its
// handler.
type Incoming struct {
	context.Context
	cancel context.CancelCauseFunc
	values context.Context // Context's parent, which never ends

	conn   *Conn
	req    *jsonrpc.Request
	traits Traits
	start  time.Time
	// tooLate is set as it is admitted, if closing had begun.
	tooLate bool

	// Data is the owner's. It is set before the handler starts.
	Data any

	// sending counts the notifications that must be written before the response.
	sending sync.WaitGroup

	// Guarded by conn.mu.
	links      [2]links
	phase      phase
	withdrawn  error // why the peer cancelled, if it did
	deferred   bool  // the transport will report through the ticket
	notified   bool  // sending has been added to
	holdsSlot  bool
	background bool
	outlives   bool      // its progress may follow its response
	progressOf *Outgoing // the call that this notification reports on
	after      []func(Outcome)

	// Written once, as the phase becomes ready.
	response jsonrpc.Response
	failure  error
	rejected bool
	worthy   bool // the response is work that could be lost
}

func (c *Conn) newIncoming(req *jsonrpc.Request) *Incoming {
	c.Heard()
	in := c.incoming(req, c.owner.Classify(req))
	if s := in.traits.Stream; s != nil && req.IsCall() {
		s.Admit(in)
	}
	return in
}

func (c *Conn) incoming(req *jsonrpc.Request, traits Traits) *Incoming {
	in := &Incoming{conn: c, req: req, traits: traits, start: time.Now(), values: c.base}
	if traits.Stream != nil {
		if ctx := traits.Stream.Context(); ctx != nil {
			in.values = context.WithoutCancel(ctx)
		}
	}
	in.Context, in.cancel = context.WithCancelCause(in.values)
	return in
}

// Value lets [From] find in.
func (in *Incoming) Value(key any) any {
	switch key.(type) {
	case incomingKey:
		return in
	case ticketKey:
		return nil
	}
	return in.Context.Value(key)
}

// Done implements [context.Context].
func (in *Incoming) Done() <-chan struct{} {
	in.watch()
	return in.Context.Done()
}

// Err implements [context.Context].
func (in *Incoming) Err() error {
	in.watch()
	return in.Context.Err()
}

func (in *Incoming) watch() {
	if s := in.traits.Stream; s != nil {
		s.Watch()
	}
}

// Request returns the message as it arrived.
func (in *Incoming) Request() *jsonrpc.Request { return in.req }

// Stream returns the stream that carried the message, or nil.
func (in *Incoming) Stream() Stream { return in.traits.Stream }

// Conn returns the connection that the message came on.
func (in *Incoming) Conn() *Conn { return in.conn }

// Interrupt ends the handler's context. The call is still answered.
func (in *Incoming) Interrupt(cause error) { in.cancel(cause) }

// Outlive lets progress follow the response, for work that goes on after it.
func (in *Incoming) Outlive() {
	in.conn.mu.Lock()
	defer in.conn.mu.Unlock()
	in.outlives = true
}

// AfterOutcome arranges for f to get the call's outcome. It reports false for a
// notification, and when the outcome is already fixed.
func (in *Incoming) AfterOutcome(f func(Outcome)) bool {
	in.conn.mu.Lock()
	defer in.conn.mu.Unlock()
	if !in.req.IsCall() || in.phase == settled {
		return false
	}
	in.after = append(in.after, f)
	return true
}

// Cancel withdraws the call with the given id. An id that names no call, or
// several, is ignored.
func (c *Conn) Cancel(id jsonrpc.ID, reason string) {
	c.mu.Lock()
	var match *Incoming
	matches := 0
	for in := range c.inFlight.all {
		if in.req.ID == id && in.phase < committed && in.withdrawn == nil {
			match = in
			matches++
		}
	}
	c.mu.Unlock()
	if matches == 1 && id.IsValid() && !match.traits.Opening {
		match.Withdraw(reason)
	}
}

// Withdraw records that the peer no longer wants a response.
func (in *Incoming) Withdraw(reason string) {
	c, cause := in.conn, cancelled(reason)
	c.mu.Lock()
	if in.phase >= committed || in.withdrawn != nil {
		c.mu.Unlock()
		return
	}
	in.withdrawn = cause
	// A running handler, or a Write in progress, settles the call when it returns.
	idle := in.phase == ready && in.deferred || c.dequeue(in)
	c.mu.Unlock()

	in.cancel(cause)
	if s := in.traits.Stream; s != nil {
		s.Forgo(in)
	}
	if idle {
		in.settle(cause)
	}
}

// respond sends the response of a call whose handler has returned, or that will
// never have one.
func (in *Incoming) respond(reply Reply) {
	c := in.conn
	failure := reply.Err
	if failure == nil {
		failure = reply.Failure
	}
	gaveUp := failure != nil && in.Err() != nil && isContextError(in, failure)

	c.mu.Lock()
	in.phase = max(in.phase, ready)
	in.response = jsonrpc.Response{ID: in.req.ID, Result: reply.Result, Error: reply.Err}
	in.failure, in.rejected, in.worthy = failure, reply.Rejected, !reply.Rejected && !gaveUp && !in.background
	obstacle, notified := in.obstacle(), in.notified
	c.mu.Unlock()
	if obstacle == nil && notified {
		in.sending.Wait()
		c.mu.Lock()
		obstacle = in.obstacle()
		c.mu.Unlock()
	}
	if obstacle != nil {
		in.settle(obstacle)
		return
	}

	err := c.writeWatched(responseContext{in}, &in.response)
	c.mu.Lock()
	deferred := in.deferred && err == nil
	if deferred && in.withdrawn != nil {
		deferred, err = false, in.withdrawn
	}
	c.mu.Unlock()
	if !deferred {
		in.settle(err)
	}
}

// obstacle returns why the response must not be written, or nil. conn.mu is held.
func (in *Incoming) obstacle() error {
	if in.withdrawn == nil && in.conn.isReleased() {
		return in.conn.closing.ended()
	}
	return in.withdrawn
}

// settle fixes the outcome of a call, given why its response was not written, or
// nil if it was. Only the first caller has any effect.
func (in *Incoming) settle(obstacle error) {
	c := in.conn
	c.mu.Lock()
	if in.phase == settled {
		c.mu.Unlock()
		return
	}
	in.phase = settled
	outcome := Outcome{Request: in.req, Incoming: true, Start: in.start, Background: in.background}
	switch {
	case obstacle == nil && in.rejected:
		outcome.Kind, outcome.Err = Rejected, in.failure
	case obstacle == nil:
		outcome.Kind, outcome.Err = Answered, in.failure
	case in.withdrawn != nil:
		outcome.Kind, outcome.Err, outcome.Lost = Cancelled, in.withdrawn, in.worthy
	default:
		if c.isReleased() {
			// Closing the transport fails a blocked Write, whose error does not say why.
			obstacle = Tag(c.closing.ended(), obstacle)
		}
		outcome.Kind, outcome.Err, outcome.Lost = Undeliverable, obstacle, in.worthy
	}
	if in.background {
		c.background--
	}
	c.inFlight.remove(in)
	c.spend(in)
	c.unsettled++
	c.mu.Unlock()

	defer c.paid()
	in.cancel(nil)
	runHook(c, func() {
		for _, f := range in.after {
			f(outcome)
		}
		c.owner.Report(in, outcome)
	})
}

// paid says that a report or notice which was owed has been made.
func (c *Conn) paid() {
	c.mu.Lock()
	c.unsettled--
	c.closing.nudge()
	c.mu.Unlock()
}
